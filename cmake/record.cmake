# The recording hooks, which the program carries inside it.

file(GLOB hook_sources CONFIGURE_DEPENDS python/opscope/recording/*.py python/startup/*.py)
set(hook_table ${PROJECT_BINARY_DIR}/generated/record/hook_files.cc)
add_custom_command(
  OUTPUT ${hook_table}
  COMMAND ${CMAKE_COMMAND} -DPYTHON=${PROJECT_SOURCE_DIR}/python -DOUTPUT=${hook_table}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_hooks.cmake
  DEPENDS ${hook_sources} cmake/embed_hooks.cmake)
set_source_files_properties(${hook_table} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(opscope_record PRIVATE ${hook_table})
