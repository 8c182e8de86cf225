find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(Protobuf REQUIRED)

# For libraries whose CMake files are missing from some distributions.
function(opscope_find_header header)
  string(MAKE_C_IDENTIFIER "INCLUDE_${header}" variable)
  find_path(${variable} ${header} REQUIRED)
  include_directories(SYSTEM ${${variable}})
endfunction()

function(opscope_find_library name header)
  opscope_find_header(${header})
  find_library(LIBRARY_${name} NAMES ${ARGN} ${name} REQUIRED)
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE ${LIBRARY_${name}})
endfunction()

opscope_find_header(CLI/CLI.hpp)
opscope_find_header(protozero/varint.hpp)
opscope_find_header(rapidjson/writer.h)
opscope_find_header(tsl/robin_map.h)
opscope_find_library(isal isa-l/igzip_lib.h)
opscope_find_library(re2 re2/re2.h)
opscope_find_library(utf8proc utf8proc.h)
opscope_find_library(zstd zstd.h)

# Newer RE2 headers call into Abseil.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(RE2 QUIET re2)
  target_link_libraries(re2 INTERFACE ${RE2_LINK_LIBRARIES})
endif()

# The shared libarchive loads libxml2 and ICU at every start.
opscope_find_library(archive archive.h libarchive.a)
if(LIBRARY_archive MATCHES "\\.a$")
  foreach(name z bz2 lzma nettle)
    find_library(LIBRARY_${name} ${name} REQUIRED)
    target_link_libraries(archive INTERFACE ${LIBRARY_${name}})
  endforeach()
  target_link_libraries(archive INTERFACE zstd)
endif()
