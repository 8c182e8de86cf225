# The recording hooks, which the program carries inside it, and the helper for `opscope capture`.

file(GLOB hook_sources CONFIGURE_DEPENDS python/opscope/recording/*.py python/startup/*.py)
set(hook_table ${PROJECT_BINARY_DIR}/generated/record/hook_files.cc)
add_custom_command(
  OUTPUT ${hook_table}
  COMMAND ${CMAKE_COMMAND} -DPYTHON=${PROJECT_SOURCE_DIR}/python -DOUTPUT=${hook_table}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_hooks.cmake
  DEPENDS ${hook_sources} cmake/embed_hooks.cmake)
set_source_files_properties(${hook_table} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(opscope_record PRIVATE ${hook_table})

option(OPSCOPE_CAPTURE "Build opscope-grpc, if gRPC is installed" ON)
set(OPSCOPE_GRPC_PREFIX "" CACHE PATH "Where gRPC is installed, if apart from the other libraries")
function(opscope_find_grpc)
  if(OPSCOPE_GRPC_PREFIX)
    set(CMAKE_PREFIX_PATH ${OPSCOPE_GRPC_PREFIX})
  endif()
  # Debian's CMake files for gRPC insist on its code generators, which we do not use.
  pkg_check_modules(GRPC QUIET IMPORTED_TARGET grpc++)
endfunction()
if(OPSCOPE_CAPTURE AND PkgConfig_FOUND)
  opscope_find_grpc()
endif()
if(OPSCOPE_CAPTURE AND GRPC_FOUND)
  add_executable(opscope-grpc src/app/record/grpc/main.cc)
  target_link_libraries(opscope-grpc PRIVATE PkgConfig::GRPC)
  if(OPSCOPE_GRPC_PREFIX)
    set_target_properties(opscope-grpc PROPERTIES INSTALL_RPATH ${OPSCOPE_GRPC_PREFIX}/lib)
  endif()
  add_dependencies(opscope opscope-grpc)
  install(TARGETS opscope-grpc DESTINATION libexec/opscope)
elseif(OPSCOPE_CAPTURE)
  message(WARNING "gRPC was not found, so `opscope capture` will not work.")
endif()
