#pragma once

#include <cstdint>

#include "tune/measure/shared_library.h"

// The functions of dnnl.h in which oneDNN 2 and 3 differ. Every object is an opaque pointer here.
namespace opscope::tune::onednn {

using In = const void*;
using Ints = const std::int64_t*;

struct Version {
  int major, minor, patch;
  const char* hash;
  unsigned cpu_runtime, gpu_runtime;
};

struct Version2Functions {
  const SharedLibrary& file;
  int (*format_by_strides)(void*, int, Ints, int, Ints) = file["dnnl_memory_desc_init_by_strides"];
  int (*format_by_tag)(void*, int, Ints, int, int) = file["dnnl_memory_desc_init_by_tag"];
  int (*forward)(void*, int, int, In, In, In, In, Ints, Ints, Ints,
                 Ints) = file["dnnl_dilated_convolution_forward_desc_init"];
  int (*backward_data)(void*, int, In, In, In, Ints, Ints, Ints,
                       Ints) = file["dnnl_dilated_convolution_backward_data_desc_init"];
  int (*backward_filter)(void*, int, In, In, In, In, Ints, Ints, Ints,
                         Ints) = file["dnnl_dilated_convolution_backward_weights_desc_init"];
  int (*iterate)(void**, In, In, void*, In) = file["dnnl_primitive_desc_iterator_create"];
  int (*next)(void*) = file["dnnl_primitive_desc_iterator_next"];
  void* (*fetch)(In) = file["dnnl_primitive_desc_iterator_fetch"];
  int (*destroy_iterator)(void*) = file["dnnl_primitive_desc_iterator_destroy"];
};

struct Version3Functions {
  const SharedLibrary& file;
  int (*format_by_strides)(void**, int, Ints, int,
                           Ints) = file["dnnl_memory_desc_create_with_strides"];
  int (*format_by_tag)(void**, int, Ints, int, int) = file["dnnl_memory_desc_create_with_tag"];
  int (*destroy_format)(void*) = file["dnnl_memory_desc_destroy"];
  int (*forward)(void**, void*, int, int, In, In, In, In, Ints, Ints, Ints, Ints,
                 In) = file["dnnl_convolution_forward_primitive_desc_create"];
  int (*backward_data)(void**, void*, int, In, In, In, Ints, Ints, Ints, Ints, In,
                       In) = file["dnnl_convolution_backward_data_primitive_desc_create"];
  int (*backward_filter)(void**, void*, int, In, In, In, In, Ints, Ints, Ints, Ints, In,
                         In) = file["dnnl_convolution_backward_weights_primitive_desc_create"];
  int (*next)(void*) = file["dnnl_primitive_desc_next_impl"];
  int (*clone)(void**, In) = file["dnnl_primitive_desc_clone"];
};

}  // namespace opscope::tune::onednn
