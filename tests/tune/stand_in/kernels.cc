#include "tune/stand_in/kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "tune/stand_in/device.h"

namespace stand_in {
namespace {

size_t width_of(cudnnDataType_t type) { return type == CUDNN_DATA_FLOAT ? 4 : 2; }

size_t count_of(const Numbers& dimensions) {
  return std::accumulate(dimensions.begin(), dimensions.end(), size_t{1}, std::multiplies<>());
}

// Calls `visit` with each index, the last dimension changing fastest.
void each_index(const Numbers& dimensions, const auto& visit) {
  Numbers index(dimensions.size());
  for (size_t left = count_of(dimensions); left > 0; --left) {
    visit(index);
    for (size_t i = index.size(); i-- > 0 && ++index[i] == dimensions[i];) index[i] = 0;
  }
}

std::vector<char*> places_of(const DeviceTensor& tensor) {
  const size_t width = width_of(tensor.type);
  char* const first = host_bytes(tensor.address, count_of(tensor.dimensions) * width);
  if (first == nullptr) std::abort();
  std::vector<char*> places;
  each_index(tensor.dimensions, [&](const Numbers& index) {
    const std::int64_t offset =
        std::inner_product(index.begin(), index.end(), tensor.strides.begin(), std::int64_t{0});
    places.push_back(first + static_cast<size_t>(offset) * width);
  });
  return places;
}

double decode(std::uint32_t bits, cudnnDataType_t type) {
  if (type != CUDNN_DATA_HALF) return std::bit_cast<float>(bits << (32 - 8 * width_of(type)));
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const double size =
      std::ldexp((bits & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return (bits >> 15) != 0 ? -size : size;
}

std::uint32_t encode(double value, cudnnDataType_t type) {
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (type == CUDNN_DATA_FLOAT) return bits;
  if (type == CUDNN_DATA_BFLOAT16) return (bits + 0x8000) >> 16;
  const int exponent = value == 0 ? -14 : std::max(std::ilogb(value), -14);
  const auto steps = std::lround(std::ldexp(std::abs(value), 10 - exponent));
  return (bits >> 31 << 15) | static_cast<std::uint32_t>(((exponent + 14) << 10) + steps);
}

}  // namespace

std::vector<double> DeviceTensor::read() const {
  std::vector<double> values;
  for (const char* place : places_of(*this)) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, place, width_of(type));
    values.push_back(decode(bits, type));
  }
  return values;
}

void DeviceTensor::write(const std::vector<double>& values) const {
  const std::vector<char*> places = places_of(*this);
  for (size_t i = 0; i < values.size(); ++i) {
    const std::uint32_t bits = encode(values[i], type);
    std::memcpy(places[i], &bits, width_of(type));
  }
}

void copy_tensor(const DeviceTensor& from, const DeviceTensor& to) {
  const std::vector<char*> sources = places_of(from);
  const std::vector<char*> targets = places_of(to);
  for (size_t i = 0; i < sources.size(); ++i)
    std::memcpy(targets[i], sources[i], width_of(to.type));
}

std::vector<double> convolve(const std::vector<DeviceTensor>& tensors, size_t result,
                             const Window& window) {
  std::vector<std::vector<double>> values;
  for (const DeviceTensor& tensor : tensors) values.push_back(tensor.read());
  std::ranges::fill(values[result], 0);
  const Numbers& input = tensors[0].dimensions;
  const Numbers& filter = tensors[1].dimensions;
  const std::int64_t group_filters = filter[0] / (input[1] / filter[1]);
  const Numbers one_filter(filter.begin() + 1, filter.end());
  size_t y = 0;
  each_index(tensors[2].dimensions, [&](const Numbers& out) {
    size_t w = static_cast<size_t>(out[1]) * count_of(one_filter);
    each_index(one_filter, [&](const Numbers& tap) {
      std::int64_t x = out[0] * input[1] + out[1] / group_filters * filter[1] + tap[0];
      bool is_inside = true;
      for (size_t axis = 0; axis + 2 < input.size(); ++axis) {
        const std::int64_t place = out[axis + 2] * window.strides[axis] - window.padding[axis] +
                                   tap[axis + 1] * window.dilations[axis];
        is_inside = is_inside && place >= 0 && place < input[axis + 2];
        x = x * input[axis + 2] + place;
      }
      const size_t at[] = {static_cast<size_t>(x), w++, y};
      const size_t left = (result + 1) % 3;
      const size_t right = (result + 2) % 3;
      if (is_inside)
        values[result][at[result]] += values[left][at[left]] * values[right][at[right]];
    });
    ++y;
  });
  return values[result];
}

}  // namespace stand_in
