#pragma once

#include <cudnn.h>

#include <cstdint>
#include <vector>

namespace stand_in {

using Numbers = std::vector<std::int64_t>;

struct DeviceTensor {
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  Numbers dimensions;
  Numbers strides;
  const void* address = nullptr;

  // In the order of the dimensions, whatever the strides.
  std::vector<double> read() const;
  void write(const std::vector<double>& values) const;
};

// Moves the elements and changes no bit.
void copy_tensor(const DeviceTensor& from, const DeviceTensor& to);

struct Window {
  Numbers padding, strides, dilations;
};

// Computes tensors[result] of input, filter and output from the other two, by going through every
// product that the three share.
std::vector<double> convolve(const std::vector<DeviceTensor>& tensors, size_t result,
                             const Window& window);

}  // namespace stand_in
