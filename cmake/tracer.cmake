# The library that `opscope record --cuda` injects, and the programs that test it.

include(cmake/nvidia.cmake)
if(NOT OPSCOPE_NVIDIA_INCLUDE)
  return()
endif()

function(opscope_uses_nvidia target)
  target_include_directories(${target} SYSTEM PRIVATE ${OPSCOPE_NVIDIA_INCLUDE})
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

add_library(opscope-tracer MODULE tracer/activity.cc tracer/cupti.cc tracer/names.cc tracer/nvtx.cc
                                  tracer/spool.cc)
opscope_uses_nvidia(opscope-tracer)
target_include_directories(opscope-tracer PRIVATE ${PROJECT_BINARY_DIR}/include/record)
# It lives in other people's processes: it shows them two symbols, needs nothing but the C library,
# and stays loaded, because its handlers outlive any dlclose.
set_target_properties(opscope-tracer PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF
                                                LINK_DEPENDS ${PROJECT_SOURCE_DIR}/tracer/exports.map)
target_compile_options(opscope-tracer PRIVATE -fno-exceptions -fno-rtti)
target_link_options(opscope-tracer PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/tracer/exports.map,--gc-sections,--as-needed
  LINKER:-z,nodelete,-z,now)
add_dependencies(opscope opscope-tracer)
install(TARGETS opscope-tracer DESTINATION libexec/opscope)

# Built on demand, by the tests and the benchmark.
add_custom_target(tracer_programs)
function(opscope_tracer_program target folder)
  opscope_uses_nvidia(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF
    RUNTIME_OUTPUT_DIRECTORY tracer_programs/${folder}
    LIBRARY_OUTPUT_DIRECTORY tracer_programs/${folder})
  add_dependencies(tracer_programs ${target})
endfunction()

foreach(source tests/tracer/programs/nvtx_program.cc tests/tracer/programs/cuda_program.cc
               bench/nvtx_cost.cc)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  opscope_tracer_program(${name} .)
endforeach()

foreach(cuda 10 13)
  add_library(cupti_${cuda} MODULE EXCLUDE_FROM_ALL tests/tracer/stand_in/cupti.cc)
  opscope_tracer_program(cupti_${cuda} cuda-${cuda}/lib64)
  set_target_properties(cupti_${cuda} PROPERTIES OUTPUT_NAME cupti)
  target_compile_definitions(cupti_${cuda} PRIVATE STAND_IN_CUDA=${cuda})
  target_link_options(cupti_${cuda} PRIVATE LINKER:-soname,libcupti.so.${cuda})
endforeach()

add_library(cuda_driver MODULE EXCLUDE_FROM_ALL tests/tracer/stand_in/driver.cc)
opscope_tracer_program(cuda_driver .)
set_target_properties(cuda_driver PROPERTIES OUTPUT_NAME cuda)
target_link_options(cuda_driver PRIVATE LINKER:-soname,libcuda.so.1)
