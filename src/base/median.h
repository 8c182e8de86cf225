#pragma once

#include <algorithm>
#include <vector>

// Each needs at least one value.
namespace opscope {

// Of an even number, the lesser of the middle two: always one of the values.
template <class T>
T lower_median_of(std::vector<T> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// The greater of the middle two. Of times, half of which may be garbled to zero, it is a real one.
template <class T>
T upper_median_of(std::vector<T> values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Of an even number, the mean of the middle two.
template <class T>
T median_of(std::vector<T> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace opscope
