cmake_minimum_required(VERSION 3.22)
project(opscope VERSION 0.1.0 LANGUAGES NONE)

option(OPSCOPE_HELPERS "Build the helpers of capture, tune and record --cuda" ON)
option(OPSCOPE_TESTS "Build the unit tests" OFF)
option(OPSCOPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(OPSCOPE_FUZZ "Build the fuzzer, with Clang" OFF)
option(OPSCOPE_WERROR "Treat compiler warnings as errors" OFF)
# Most of a file's compile time goes to the same few headers.
option(CMAKE_UNITY_BUILD "Compile several files of a folder as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24 CACHE STRING "How many; 0 is the whole folder")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/missing.cmake)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/folders.cmake)
include(cmake/fuzz.cmake)

# Each folder may include only the folders that it names here; see docs/architecture.md.
opscope_folder(base LIBRARIES archive isal utf8proc zstd Threads::Threads)
target_link_libraries(opscope_base PUBLIC fmt::fmt re2)
opscope_folder(model USES base)
opscope_folder(graph USES base)
opscope_folder(result USES base)
opscope_folder(import USES model graph LIBRARIES simdjson::simdjson protobuf::libprotobuf sqlite3)
opscope_proto(import step_stats/step_stats.proto)
opscope_proto(import graphs/graph.proto)
opscope_names()
opscope_folder(derive USES names result)
opscope_folder(simulate USES derive)
opscope_folder(features USES simulate graph)
opscope_folder(export USES model)
opscope_folder(tune USES result graph LIBRARIES sqlite3 EXCEPT "measure|onednn|cudnn")
opscope_folder(session USES import features export tune)
opscope_folder(sql USES session LIBRARIES simdjson::simdjson sqlite3)
opscope_folder(timeline USES names)
opscope_folder(app/server USES sql timeline record)
include(cmake/web.cmake)
opscope_folder(app/record USES base)
opscope_folder(app/doctor USES result)
opscope_folder(app/trial USES session record)
opscope_folder(app/cli USES server doctor trial)

# These do little work for each event, and compile a third sooner this way.
foreach(name cli doctor graph record session trial tune)
  target_compile_options(opscope_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

# This one has work for each cell of a DataFrame.
set_source_files_properties(src/app/cli/python/packed_table.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

# Beast would use up GCC's budget for inlining, which the timeline's routes need.
set_source_files_properties(src/app/server/listener.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(opscope src/app/cli/main.cc)
target_link_libraries(opscope PRIVATE opscope_cli)
include(cmake/version.cmake)
include(cmake/cluster.cmake)
include(cmake/install.cmake)
include(cmake/record.cmake)
if(OPSCOPE_HELPERS OR OPSCOPE_TESTS)
  include(cmake/capture.cmake)
  include(cmake/tracer.cmake)
  include(cmake/tune.cmake)
endif()

if(OPSCOPE_TESTS)
  include(cmake/tests.cmake)
endif()
if(OPSCOPE_FUZZ)
  opscope_fuzzer()
endif()
