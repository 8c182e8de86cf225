#include "base/lanes.h"

#include <algorithm>

namespace opscope {

std::uint32_t Lanes::place(Interval interval) {
  if (earliest_end_[1] >= interval.start) double_capacity();
  size_t node = 1;
  while (node < capacity_) node = 2 * node + (earliest_end_[2 * node] < interval.start ? 0 : 1);
  const auto lane = static_cast<std::uint32_t>(node - capacity_);
  earliest_end_[node] = interval.end;
  for (node /= 2; node > 0; node /= 2) {
    earliest_end_[node] = std::min(earliest_end_[2 * node], earliest_end_[2 * node + 1]);
  }
  return lane;
}

void Lanes::double_capacity() {
  std::vector<Duration> tree(4 * capacity_, Duration::min());
  std::copy_n(&earliest_end_[capacity_], capacity_, &tree[2 * capacity_]);
  capacity_ *= 2;
  for (size_t node = capacity_ - 1; node > 0; --node) {
    tree[node] = std::min(tree[2 * node], tree[2 * node + 1]);
  }
  earliest_end_ = std::move(tree);
}

}  // namespace opscope
