# A program for each back end of `opscope tune`. They load oneDNN and cuDNN at run time, so a build
# needs neither.
include(cmake/nvidia.cmake)

# What the back ends share. It links none of the main program's libraries.
file(GLOB measure_sources CONFIGURE_DEPENDS src/tune/measure/*.cc)
add_library(opscope_tune_measure STATIC ${measure_sources})
add_library(opscope_tune_messages STATIC
  src/base/text/text.cc src/tune/convolution.cc src/tune/measurement.cc src/tune/request.cc)
foreach(library opscope_tune_measure opscope_tune_messages)
  target_include_directories(${library} PUBLIC
    ${PROJECT_BINARY_DIR}/include/base ${PROJECT_BINARY_DIR}/include/tune)
endforeach()
target_link_libraries(opscope_tune_measure PUBLIC ${CMAKE_DL_LIBS})

# A library from conda needs the newer libstdc++ beside it, and would get ours if that were loaded.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ OPSCOPE_HAS_STATIC_LIBSTDCXX)

add_custom_target(tune_backends)
add_dependencies(opscope tune_backends)
function(opscope_tune_backend name)
  file(GLOB sources CONFIGURE_DEPENDS src/tune/${name}/*.cc)
  add_executable(opscope-${name} ${sources})
  target_link_libraries(opscope-${name} PRIVATE
    opscope_tune_measure opscope_tune_messages Threads::Threads)
  if(OPSCOPE_HAS_STATIC_LIBSTDCXX)
    target_link_options(opscope-${name} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
  add_dependencies(tune_backends opscope-${name})
  install(TARGETS opscope-${name} DESTINATION libexec/opscope)
endfunction()

opscope_tune_backend(onednn)
if(OPSCOPE_NVIDIA_INCLUDE)
  opscope_tune_backend(cudnn)
  target_include_directories(opscope-cudnn SYSTEM PRIVATE ${OPSCOPE_NVIDIA_INCLUDE})
endif()

# The tests' driver and cuDNN, which run on the CPU.
if(OPSCOPE_TESTS AND OPSCOPE_NVIDIA_INCLUDE)
  add_library(tune_stand_in_cuda SHARED tests/tune/stand_in/driver.cc)
  add_library(tune_stand_in_cudnn SHARED
    tests/tune/stand_in/cudnn.cc tests/tune/stand_in/descriptors.cc tests/tune/stand_in/kernels.cc)
  target_include_directories(tune_stand_in_cuda SYSTEM PUBLIC ${OPSCOPE_NVIDIA_INCLUDE})
  target_include_directories(tune_stand_in_cuda PUBLIC tests)
  target_link_libraries(tune_stand_in_cudnn PRIVATE tune_stand_in_cuda)
  add_library(tune_stand_in_planner SHARED tests/tune/stand_in/planner.cc)
  target_link_libraries(tune_stand_in_planner PRIVATE tune_stand_in_cuda ${CMAKE_DL_LIBS})
  # The real cuDNN links these, and a test loads it beside the stand-in.
  foreach(name cuGetErrorString cuModuleGetFunction cuModuleLoadData cuModuleUnload
               cuTensorMapEncodeIm2col cuTensorMapEncodeTiled)
    target_link_options(tune_stand_in_cuda PRIVATE LINKER:--defsym=${name}=stand_in_unsupported)
  endforeach()
  set_target_properties(tune_stand_in_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
  set_target_properties(tune_stand_in_cudnn tune_stand_in_planner PROPERTIES
    OUTPUT_NAME cudnn SOVERSION 9)
  foreach(name cuda cudnn planner)
    set_target_properties(tune_stand_in_${name} PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tune_stand_in/${name})
    target_compile_options(tune_stand_in_${name} PRIVATE -O1)
    add_dependencies(tune_backends tune_stand_in_${name})
  endforeach()
endif()
