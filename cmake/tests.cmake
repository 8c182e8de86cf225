find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*.cc)
list(FILTER test_sources EXCLUDE REGEX "/tests/.*/(programs|stand_in)/")
add_executable(unit_tests ${test_sources})
target_include_directories(unit_tests PRIVATE tests)
target_compile_definitions(unit_tests PRIVATE OPSCOPE_CHECKOUT="${PROJECT_SOURCE_DIR}")
target_link_libraries(unit_tests PRIVATE opscope_tune_measure opscope_cli GTest::gmock
  GTest::gtest_main rapidcheck simdjson::simdjson sqlite3)
# Optimising test code takes far longer than running it.
target_compile_options(unit_tests PRIVATE -O0)
target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h> <fmt/format.h> <chrono> <ranges>)

enable_testing()
add_test(NAME unit COMMAND unit_tests)

# The benchmarks build these themselves, for the machine at hand. Here they are for the linter.
foreach(floor json nsight xspace)
  add_executable(${floor}_floor EXCLUDE_FROM_ALL bench/floors/${floor}.cc)
  target_link_libraries(${floor}_floor PRIVATE simdjson::simdjson sqlite3)
  set_target_properties(${floor}_floor PROPERTIES UNITY_BUILD OFF)
endforeach()
