# Defines what base/version.h declares. Run as a script, it writes that file.
if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE sources ${SOURCE}/*.cc ${SOURCE}/*.h)
  set(digests "")
  foreach(source ${sources})
    file(SHA1 ${source} digest)
    string(APPEND digests ${digest})
  endforeach()
  string(SHA1 digest "${digests}")
  string(SUBSTRING ${digest} 0 12 digest)
  file(WRITE ${OUTPUT} "#include \"base/version.h\"

std::string_view opscope::version() { return \"${VERSION}\"; }
std::string_view opscope::source_digest() { return \"${digest}\"; }
")
  return()
endif()

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS src/*.cc src/*.h)
set(version_source ${PROJECT_BINARY_DIR}/generated/base/version.cc)
add_custom_command(
  OUTPUT ${version_source}
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/src -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${version_source} -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS ${all_sources} ${CMAKE_CURRENT_LIST_FILE})
set_source_files_properties(${version_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(opscope_base PRIVATE ${version_source})
