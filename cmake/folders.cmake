# Every file reads most of these, so they are parsed once.
file(CONFIGURE OUTPUT generated/standard_headers.cc CONTENT "")
add_library(standard_headers OBJECT ${PROJECT_BINARY_DIR}/generated/standard_headers.cc)
target_link_libraries(standard_headers PRIVATE fmt::fmt)
target_precompile_headers(standard_headers PRIVATE
  <algorithm> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory> <mutex> <numeric>
  <optional> <ranges> <set> <span> <string> <thread> <variant> <vector> <fmt/format.h>)
# Clang refuses them in a folder with other flags, and some folders optimise less or are sanitized.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

function(opscope_expose name folder scope)
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  set(link ${include_root}/${folder})
  cmake_path(GET link PARENT_PATH above_link)
  file(MAKE_DIRECTORY ${above_link})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${folder} ${link} SYMBOLIC)
  target_include_directories(opscope_${name} ${scope} ${include_root})
endfunction()

# What follows the readers may ask what a name means, and sees no more of import/ than that.
function(opscope_names)
  add_library(opscope_names INTERFACE)
  opscope_expose(names import/names INTERFACE)
  target_link_libraries(opscope_names INTERFACE opscope_model $<LINK_ONLY:opscope_import>)
endfunction()

# Makes the library opscope_<name> from the sources under src/<folder>, which may be app/<name>.
# Its include path holds links to the folders that it USES and to nothing else, so an include
# against the direction of flow does not compile.
function(opscope_folder folder)
  cmake_parse_arguments(ARG "" "EXCEPT" "USES;LIBRARIES" ${ARGN})
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  if(ARG_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "/src/${folder}/(${ARG_EXCEPT})/")
  endif()
  add_library(opscope_${name} STATIC ${sources})
  target_precompile_headers(opscope_${name} REUSE_FROM standard_headers)
  add_dependencies(opscope_${name} check_includes)

  opscope_expose(${name} ${folder} PUBLIC)

  list(TRANSFORM ARG_USES PREPEND opscope_)
  target_link_libraries(opscope_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_LIBRARIES})
endfunction()

# A path through ".." would reach any folder all the same, so the build refuses those.
file(GLOB_RECURSE cpp_files CONFIGURE_DEPENDS src/*.cc src/*.h tracer/*.cc tracer/*.h)
add_custom_command(
  OUTPUT includes.checked
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P
          ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake
  COMMAND ${CMAKE_COMMAND} -E touch includes.checked
  DEPENDS ${cpp_files} cmake/check_includes.cmake)
add_custom_target(check_includes DEPENDS includes.checked)

# The headers that a linter needs, without a build.
add_custom_target(generated_sources)

function(opscope_proto folder proto)
  cmake_path(GET proto STEM name)
  set(source ${PROJECT_SOURCE_DIR}/src/${folder}/${proto})
  # Each may import the folder's others by name.
  file(GLOB_RECURSE all_protos ${PROJECT_SOURCE_DIR}/src/${folder}/*.proto)
  list(TRANSFORM all_protos REPLACE "^(.*)/[^/]*$" "-I\\1" OUTPUT_VARIABLE import_flags)
  set(generated ${PROJECT_BINARY_DIR}/generated/${folder})
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(
    OUTPUT ${generated}/${name}.pb.cc ${generated}/${name}.pb.h
    COMMAND protobuf::protoc ${import_flags} --cpp_out ${generated} ${source}
    DEPENDS ${all_protos})
  set_source_files_properties(${generated}/${name}.pb.cc PROPERTIES COMPILE_OPTIONS -w)
  target_sources(opscope_${folder} PRIVATE ${generated}/${name}.pb.cc ${generated}/${name}.pb.h)
  add_custom_target(generate_${name} DEPENDS ${generated}/${name}.pb.h)
  add_dependencies(generated_sources generate_${name})
  add_dependencies(opscope_${folder} generate_${name})
  target_include_directories(opscope_${folder} SYSTEM PRIVATE ${generated})
endfunction()
