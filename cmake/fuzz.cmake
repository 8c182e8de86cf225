# The program `fuzzer`; see docs/fuzzing.md. Included before the folders, which it instruments.

if(OPSCOPE_FUZZ)
  # Undefined behaviour can recover, so that one run may list many faults. By default it stops.
  set(fuzz_sanitizers address,undefined,float-cast-overflow)
  add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,${fuzz_sanitizers}
                      -D_GLIBCXX_ASSERTIONS -Wno-deprecated-declarations)
  # These are half of the build and of each run. AddressSanitizer catches the pointers that do harm,
  # and the dictionaries have what the comparisons would reveal.
  add_compile_options(-fno-sanitize=null,alignment,vptr,object-size,function,pointer-overflow
                      -fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls)
  add_link_options(-fsanitize=${fuzz_sanitizers})
endif()

function(opscope_fuzzer)
  file(GLOB targets CONFIGURE_DEPENDS tests/fuzz/*.cc)
  list(FILTER targets EXCLUDE REGEX "_test\\.cc$")
  file(GLOB driver CONFIGURE_DEPENDS tests/fuzz/programs/*.cc)
  add_executable(fuzzer ${targets} ${driver})
  target_include_directories(fuzzer PRIVATE tests)
  target_link_libraries(fuzzer PRIVATE opscope_server opscope_doctor simdjson::simdjson sqlite3)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # The targets' own branches would guide the fuzzer nowhere.
  target_compile_options(fuzzer PRIVATE -O0 -fno-sanitize=fuzzer-no-link,undefined)
  set_source_files_properties(${driver} PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-O1;-fno-sanitize=all")
  # No target reaches the network, whose library takes minutes to instrument.
  set_source_files_properties(src/app/server/listener.cc PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-O0;-fno-sanitize=all")
endfunction()
