cmake_minimum_required(VERSION 3.22)
project(opscope VERSION 0.1.0 LANGUAGES CXX)

option(OPSCOPE_TESTS "Build the unit tests" OFF)
option(OPSCOPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(OPSCOPE_WERROR "Treat compiler warnings as errors" OFF)
# Most of a file's compile time goes to the same few headers.
option(CMAKE_UNITY_BUILD "Compile several files of a folder as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12 CACHE STRING "How many; 0 is the whole folder")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/folders.cmake)

# Each folder may include only the folders that it names here; see docs/architecture.md.
opscope_folder(base LIBRARIES archive isal utf8proc zstd Threads::Threads)
target_link_libraries(opscope_base PUBLIC fmt::fmt)
opscope_folder(profile USES base)
opscope_folder(graph USES base)
opscope_folder(result USES base)
opscope_folder(read USES profile graph LIBRARIES re2 simdjson::simdjson protobuf::libprotobuf)
opscope_proto(read step_stats/step_stats.proto)
opscope_proto(read graphs/graph.proto)
opscope_folder(derive USES profile)
opscope_folder(analysis USES profile graph result LIBRARIES re2)
opscope_folder(advice USES analysis)
opscope_folder(export USES profile)
opscope_folder(query USES read derive advice export LIBRARIES re2 simdjson::simdjson sqlite3)
opscope_folder(timeline USES profile)
opscope_folder(server USES query timeline record)
include(cmake/web.cmake)
opscope_folder(record USES base LIBRARIES re2)
opscope_folder(doctor USES result LIBRARIES re2)
opscope_folder(cli USES query server record doctor)

add_executable(opscope src/cli/main.cc)
target_link_libraries(opscope PRIVATE opscope_cli)
set_source_files_properties(src/cli/arguments.cc PROPERTIES
  COMPILE_DEFINITIONS OPSCOPE_VERSION="${PROJECT_VERSION}")
install(TARGETS opscope)
include(cmake/record.cmake)

if(OPSCOPE_TESTS)
  include(cmake/tests.cmake)
endif()
