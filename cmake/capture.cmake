# The helper through which `opscope capture` speaks gRPC.

# Debian's CMake files for gRPC insist on its code generators, which we do not use.
find_library(LIBRARY_grpc grpc++)
if(NOT LIBRARY_grpc)
  message(WARNING "gRPC was not found, so `opscope capture` will not work.")
  return()
endif()
add_executable(opscope-grpc src/app/record/grpc/main.cc)
target_link_libraries(opscope-grpc PRIVATE ${LIBRARY_grpc})
add_dependencies(opscope opscope-grpc)
install(TARGETS opscope-grpc DESTINATION libexec/opscope)
