#include "graph/rewrite/axis_order.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "graph/layout_pass.h"
#include "graph/shape_rules.h"

namespace opscope::graph {
namespace {

// The axes that are not of size 1, as they are stored.
Numbers long_axes(const Numbers& sizes, const AxisOrder& order) {
  Numbers axes = all_axes(order, sizes.size());
  std::erase_if(axes, [&](std::int64_t axis) { return sizes[axis] == 1; });
  return axes;
}

// Neighbouring axes before a reshape, and those after it that hold the same elements.
struct AxisGroup {
  Numbers before;
  Numbers after;
};

// Moves the fewest axes from the end of `rest` that make a group, unless an unknown size is in the
// way. They come out last first.
std::optional<AxisGroup> split_off_group(AxisGroup& rest, const Numbers& before,
                                         const Numbers& after) {
  AxisGroup left = rest;
  AxisGroup group;
  std::int64_t read = 1;
  std::int64_t written = 1;
  do {
    const bool reads = read <= written;
    Numbers& axes = reads ? left.before : left.after;
    if (axes.empty()) return std::nullopt;
    std::int64_t& elements = reads ? read : written;
    elements = shape_rules::times(elements, (reads ? before : after)[axes.back()]);
    if (elements <= 0) return std::nullopt;
    (reads ? group.before : group.after).push_back(axes.back());
    axes.pop_back();
  } while (read != written);
  rest = std::move(left);
  return group;
}

// Known sizes are matched from both ends. What is left in the middle must then match too.
std::vector<AxisGroup> group_axes(const Numbers& before, const Numbers& after) {
  std::vector<AxisGroup> groups;
  AxisGroup rest{long_axes(before, {}), long_axes(after, {})};
  for (int end = 0; end < 2; ++end) {
    while (auto group = split_off_group(rest, before, after)) groups.push_back(std::move(*group));
    std::ranges::reverse(rest.before);
    std::ranges::reverse(rest.after);
  }
  if (!rest.before.empty() || !rest.after.empty()) groups.push_back(std::move(rest));
  for (AxisGroup& group : groups) {
    std::ranges::sort(group.before);
    std::ranges::sort(group.after);
  }
  return groups;
}

}  // namespace

AxisOrder usual_order(Layout target, int rank) {
  return rank == 4 || rank == 5 ? permutation_into(target, rank) : AxisOrder();
}

Numbers all_axes(const AxisOrder& order, size_t rank) {
  if (!order.empty()) return order;
  Numbers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

AxisOrder as_order(Numbers axes) {
  if (std::ranges::is_sorted(axes)) axes.clear();
  return axes;
}

Numbers places_in(const AxisOrder& order, size_t rank) {
  Numbers places(rank);
  for (std::int64_t place = 0; const std::int64_t axis : all_axes(order, rank)) {
    places[axis] = place++;
  }
  return places;
}

Numbers permutation_between(const AxisOrder& from, const AxisOrder& to, size_t rank) {
  return pick_rows(places_in(from, rank), all_axes(to, rank));
}

Numbers pick_rows(const Numbers& numbers, const Numbers& rows, size_t width) {
  Numbers picked;
  for (const std::int64_t row : rows) {
    for (size_t i = 0; i < width; ++i) picked.push_back(numbers.at(row * width + i));
  }
  return picked;
}

bool moves_no_elements(const Numbers& sizes, const AxisOrder& from, const AxisOrder& to) {
  return long_axes(sizes, from) == long_axes(sizes, to);
}

AxisOrder without_axes(const AxisOrder& order, size_t rank, const Numbers& axes) {
  Numbers kept = all_axes({}, rank);
  std::erase_if(kept, [&](std::int64_t axis) { return std::ranges::count(axes, axis) > 0; });
  Numbers stored;
  for (const std::int64_t axis : all_axes(order, rank)) {
    const auto found = std::ranges::find(kept, axis);
    if (found != kept.end()) stored.push_back(found - kept.begin());
  }
  return as_order(std::move(stored));
}

AxisOrder with_axis(const AxisOrder& order, size_t rank, std::int64_t axis,
                    const AxisOrder& preferred) {
  if (without_axes(preferred, rank + 1, {axis}) == order) return preferred;
  Numbers stored = all_axes(order, rank);
  for (std::int64_t& other : stored) other += other >= axis ? 1 : 0;
  stored.insert(axis == 0 ? stored.begin() : std::ranges::find(stored, axis - 1) + 1, axis);
  return as_order(std::move(stored));
}

std::optional<AxisOrder> order_after_reshape(const Numbers& before, const AxisOrder& order,
                                             const Numbers& after, const AxisOrder& preferred) {
  const std::vector<AxisGroup> groups = group_axes(before, after);
  const Numbers stored = long_axes(before, order);
  Numbers result;
  for (auto next = stored.begin(); next != stored.end();) {
    const auto group = std::ranges::find_if(groups, [&](const AxisGroup& each) {
      return !each.before.empty() &&
             std::ranges::mismatch(each.before, std::span(next, stored.end())).in1 ==
                 each.before.end();
    });
    if (group == groups.end()) return std::nullopt;
    result.insert(result.end(), group->after.begin(), group->after.end());
    next += std::ssize(group->before);
  }
  if (result.size() != long_axes(after, {}).size()) return std::nullopt;
  if (result == long_axes(after, preferred)) return preferred;
  for (std::int64_t axis = 0; axis < std::ssize(after); ++axis) {
    if (after[axis] == 1) result.insert(result.begin() + axis, axis);
  }
  return as_order(std::move(result));
}

}  // namespace opscope::graph
