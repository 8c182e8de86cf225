#include "features/shapes/seen_sizes.h"

#include <algorithm>

#include "base/text/text.h"
#include "derive/activity/compilations.h"
#include "features/facts.h"
#include "model/issuing_step.h"

namespace opscope {
namespace {

// A model meets its input in its first few ops.
constexpr size_t kOpsPerStep = 64;
// Two are a full batch and a short last one.
constexpr size_t kLeastSeenSizes = 3;
// No tensor is longer, and the planner's arithmetic counts on that.
constexpr std::int64_t kLargestSeenSize = std::int64_t{1} << 40;

struct ShapedOp {
  Duration start{};
  OpId op = kNone;
  StringId shapes = 0;
};

// The first ops of each step that have shapes. Those run while tracing have stand-ins for tensors.
std::vector<std::vector<ShapedOp>> first_ops_by_step(const Selection& selection) {
  const Profile& profile = selection.profile();
  const IntervalSet& compiling = selection.shared<Compilations>().time;
  const std::vector<std::vector<TrackId>> threads = threads_by_step(profile.tracks, profile.steps);
  std::vector<std::vector<ShapedOp>> steps;
  for (std::uint32_t step = 0; step < profile.steps.size(); ++step) {
    if (!selection.has_step(step)) continue;
    const Interval time = profile.steps[step].host_time;
    std::vector<ShapedOp>& ops = steps.emplace_back();
    for (const TrackId id : threads[step]) {
      const Track& track = profile.tracks[id];
      const size_t limit = ops.size() + kOpsPerStep;
      auto event = static_cast<EventIndex>(std::ranges::lower_bound(track.start, time.start) -
                                           track.start.begin());
      Duration loading_until = Duration::min();
      for (; event < track.size() && track.start[event] < time.end && ops.size() < limit; ++event) {
        const Label& label = profile.label_of(track, event);
        if (label.kind == Kind::kInputWait) loading_until = track.end(event);
        if (label.shapes == 0 || label.op == kNone || track.feeds_pipeline[event] ||
            track.start[event] < loading_until ||
            !compiling.overlapping(track.interval(event)).empty()) {
          continue;
        }
        ops.push_back({track.start[event], label.op, label.shapes});
      }
    }
    std::ranges::stable_sort(ops, {}, &ShapedOp::start);
    ops.resize(std::min(ops.size(), kOpsPerStep));
  }
  return steps;
}

// Empty when the op has no such tensor.
std::vector<std::int64_t> dimensions_of(std::string_view shapes, size_t tensor) {
  const std::vector<std::string_view> tensors = split(shapes, ";");
  if (tensor >= tensors.size()) return {};
  std::vector<std::int64_t> dimensions;
  for (const auto text : split(before_first(after_last(tensors[tensor], "["), "]"), ",")) {
    const std::int64_t size = parse_number<std::int64_t>(text).value_or(0);
    if (size <= 0 || size > kLargestSeenSize) return {};
    dimensions.push_back(size);
  }
  return dimensions;
}

// The batch counts only where nothing else varies.
std::vector<int> varying_axes(const std::vector<std::vector<std::int64_t>>& shapes) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shapes.front()); ++axis) {
    const auto differs = [&](const auto& shape) { return shape[axis] != shapes.front()[axis]; };
    if (std::ranges::any_of(shapes, differs)) axes.push_back(axis);
  }
  if (axes.size() > 1 && axes.front() == 0) axes.erase(axes.begin());
  return axes;
}

SeenSizes sizes_of_op(const Profile& profile, OpId op, const std::vector<StringId>& by_step) {
  const size_t tensors = split(profile.strings[by_step.front()], ";").size();
  for (size_t tensor = 0; tensor < tensors; ++tensor) {
    std::vector<std::vector<std::int64_t>> shapes;
    shapes.reserve(by_step.size());
    for (const StringId text : by_step)
      shapes.push_back(dimensions_of(profile.strings[text], tensor));
    const auto other_rank = [&](const auto& shape) {
      return shape.size() != shapes.front().size();
    };
    if (std::ranges::any_of(shapes, other_rank)) continue;
    const std::vector<int> axes = varying_axes(shapes);
    if (axes.empty() || axes.size() > 2) continue;
    SizeCounts sizes;
    for (const auto& shape : shapes)
      ++sizes[{shape[axes[0]], axes.size() > 1 ? shape[axes[1]] : 1}];
    if (sizes.size() < kLeastSeenSizes) continue;
    SeenSizes seen;
    seen.inputs[{std::string(profile.strings[profile.ops[op].name]), axes}] = std::move(sizes);
    return seen;
  }
  return {};
}

}  // namespace

SeenSizes SeenSizes::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  if (std::ranges::all_of(profile.labels, [](const Label& label) { return label.shapes == 0; })) {
    return {};
  }
  const std::vector<std::vector<ShapedOp>> steps = first_ops_by_step(selection);
  if (steps.size() < kLeastSeenSizes) return {};
  // The first step often does more than the others, and the last is often cut short.
  HashSet<OpId> tried;
  for (const ShapedOp& candidate : steps[steps.size() / 2]) {
    if (!tried.insert(candidate.op).second) continue;
    std::vector<StringId> by_step;
    for (const std::vector<ShapedOp>& ops : steps) {
      const auto first = std::ranges::find(ops, candidate.op, &ShapedOp::op);
      if (first != ops.end()) by_step.push_back(first->shapes);
    }
    if (std::ranges::count(by_step, candidate.shapes) == std::ssize(by_step)) continue;
    SeenSizes seen = sizes_of_op(profile, candidate.op, by_step);
    if (!seen.inputs.empty()) return seen;
  }
  return {};
}

void SeenSizes::merge(SeenSizes&& other) {
  for (auto& [input, sizes] : std::move(other).inputs)
    merge_values(inputs[input], std::move(sizes));
}

const std::pair<const SeenSizes::Input, SizeCounts>* SeenSizes::most_seen() const {
  const auto most = std::ranges::max_element(inputs, {}, [](const auto& entry) {
    std::int64_t steps = 0;
    for (const auto& [size, count] : entry.second) steps += count;
    return steps;
  });
  return most == inputs.end() ? nullptr : &*most;
}

}  // namespace opscope
