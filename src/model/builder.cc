#include "model/builder.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/nearly_sorted.h"
#include "base/parallel/parallel.h"
#include "base/text/unicode.h"

namespace opscope {
namespace {

template <class T>
void reorder(std::vector<T>& column, const std::vector<EventIndex>& order) {
  if (column.empty()) return;
  std::vector<T> sorted;
  sorted.reserve(column.size());
  for (const EventIndex from : order) sorted.push_back(column[from]);
  column = std::move(sorted);
}

// Returns each event's new index, or nothing when none moved.
std::vector<EventIndex> sort_events(Track& track) {
  const auto before = [&](EventIndex a, EventIndex b) {
    return track.start[a] != track.start[b] ? track.start[a] < track.start[b]
                                            : track.duration[a] > track.duration[b];
  };
  EventIndex sorted = 1;
  while (sorted < track.size() && !before(sorted, sorted - 1)) ++sorted;
  if (sorted >= track.size()) return {};

  std::vector<EventIndex> order(track.size());
  std::iota(order.begin(), order.end(), 0);
  sort_nearly_sorted(order, before);
  reorder(track.start, order);
  reorder(track.duration, order);
  reorder(track.label, order);
  reorder(track.arguments, order);

  std::vector<EventIndex> moved_to(track.size());
  for (EventIndex i = 0; i < track.size(); ++i) moved_to[order[i]] = i;
  for (std::vector<Link>* links : {&track.causes, &track.effects}) {
    for (Link& link : *links) link.event = moved_to[link.event];
    sort_nearly_sorted(*links, [](const Link& a, const Link& b) { return a.event < b.event; });
  }
  return moved_to;
}

void sort_tracks(Profile& profile) {
  std::vector<std::vector<EventIndex>> moved_to(profile.tracks.size());
  parallel_for(profile.tracks.size(), [&](size_t track) {
    std::vector<EventIndex> moves = sort_events(profile.tracks[track]);
    if (!profile.nodes.empty()) moved_to[track] = std::move(moves);
  });
  for (Node& node : profile.nodes) {
    const std::vector<EventIndex>& moves = moved_to[node.event.track];
    if (!moves.empty()) node.event.index = moves[node.event.index];
  }
  sort_nearly_sorted(profile.allocations,
                     [](const Allocation& a, const Allocation& b) { return a.time < b.time; });
  std::ranges::stable_sort(profile.counters, {}, &CounterSample::time);
}

// Counted tracks set the span: a mirror can start long before anything was recorded.
Interval span_of(const Profile& profile) {
  std::vector<Duration> ends(profile.tracks.size());
  parallel_for(ends.size(), [&](size_t id) {
    const Track& track = profile.tracks[id];
    Duration end = Duration::min();
    for (EventIndex i = 0; i < track.size(); ++i) end = std::max(end, track.end(i));
    ends[id] = end;
  });
  Interval span{Duration::max(), Duration::min()};
  for (const bool counted : {true, false}) {
    for (TrackId id = 0; id < ends.size(); ++id) {
      const Track& track = profile.tracks[id];
      if (track.size() == 0 || (track.on_host() || track.on_device()) != counted) continue;
      span = {std::min(span.start, track.start.front()), std::max(span.end, ends[id])};
    }
    if (span.start <= span.end) return span;
  }
  if (profile.allocations.empty()) return {};
  return {profile.allocations.front().time, profile.allocations.back().time};
}

void move_origin(Profile& profile) {
  const Interval span = span_of(profile);
  profile.origin += span.start;
  profile.length = span.length();
  parallel_for(profile.tracks.size(), [&](size_t track) {
    for (Duration& start : profile.tracks[track].start) start -= span.start;
  });
  for (Allocation& allocation : profile.allocations) allocation.time -= span.start;
  for (MemoryFailure& failure : profile.memory_failures) {
    if (failure.time) *failure.time -= span.start;
  }
  for (CounterSample& sample : profile.counters) sample.time -= span.start;
  for (Mark& mark : profile.marks) mark.time -= span.start;
  for (Interval& run : profile.session_runs) run = {run.start - span.start, run.end - span.start};
}

}  // namespace

size_t ProfileBuilder::LabelHash::operator()(const Label& label) const {
  std::uint64_t hash = 0;
  const auto add = [&](auto... values) {
    ((hash = mix_bits(hash + static_cast<std::uint64_t>(values) + 1)), ...);
  };
  const WorkDetails& work = label.work;
  add(label.name, label.category, label.kind, label.op, label.instruction, label.shapes,
      label.source, label.group, work.awaited_stream.value_or(0),
      std::bit_cast<std::uint64_t>(label.cost.flops), label.step_number.value_or(0),
      work.bytes.value_or(0), work.peer, work.shape.registers, work.shape.shared_bytes,
      std::bit_cast<std::uint64_t>(work.occupancy.value_or(0)));
  for (size_t axis = 0; axis < 3; ++axis) add(work.shape.grid[axis], work.shape.block[axis]);
  return hash;
}

StringId ProfileBuilder::intern_unlocked(std::string_view text) {
  if (is_valid_utf8(text)) return profile_.strings.intern(text);
  return profile_.strings.intern(to_valid_utf8(text));
}

StringId ProfileBuilder::intern(std::string_view text) {
  const std::scoped_lock lock(interning_);
  return intern_unlocked(text);
}

OpId ProfileBuilder::op_unlocked(std::string_view name, std::string_view type) {
  if (name.empty()) return kNone;
  const Op op{.name = intern_unlocked(name), .type = intern_unlocked(type)};
  const auto [entry, is_new] = op_ids_.try_emplace(std::uint64_t{op.name} << 32 | op.type,
                                                   static_cast<OpId>(profile_.ops.size()));
  if (is_new) profile_.ops.push_back(op);
  return entry->second;
}

LabelId ProfileBuilder::label(const LabelSpec& spec) {
  const std::scoped_lock lock(interning_);
  return label_unlocked(spec);
}

LabelId ProfileBuilder::label_unlocked(const LabelSpec& spec) {
  const Label label{.name = intern_unlocked(spec.name),
                    .category = intern_unlocked(spec.category),
                    .kind = spec.kind,
                    .op = op_unlocked(spec.op_name, spec.op_type),
                    .fallback_op = op_unlocked(spec.fallback_op, spec.fallback_op),
                    .instruction = intern_unlocked(spec.instruction),
                    .step_number = spec.step_number,
                    .step_kind = spec.step_kind,
                    .step_tokens = spec.step_tokens,
                    .runs_serially = spec.runs_serially,
                    .group = intern_unlocked(spec.group),
                    .message_type = intern_unlocked(spec.message_type),
                    .work = spec.work,
                    .shapes = intern_unlocked(spec.shapes),
                    .source = intern_unlocked(spec.source),
                    .cost = spec.cost};
  const auto [entry, is_new] =
      label_ids_.try_emplace(label, static_cast<LabelId>(profile_.labels.size()));
  if (is_new) profile_.labels.push_back(label);
  return entry->second;
}

std::uint32_t ProfileBuilder::device(std::string_view name, std::string_view task) {
  const auto [entry, is_new] = device_ids_.try_emplace(
      std::string(task).append("\n").append(name), static_cast<std::uint32_t>(device_ids_.size()));
  if (is_new)
    profile_.devices.push_back({.name = to_valid_utf8(name), .task = to_valid_utf8(task)});
  return entry->second;
}

std::uint32_t ProfileBuilder::process(std::string_view name) {
  const auto [entry, is_new] =
      process_ids_.try_emplace(std::string(name), static_cast<std::uint32_t>(process_ids_.size()));
  if (is_new) profile_.processes.push_back(to_valid_utf8(name));
  return entry->second;
}

TrackId ProfileBuilder::add_track(std::uint32_t process, std::uint32_t device, std::string name,
                                  Track::Role role) {
  if (!is_valid_utf8(name)) name = to_valid_utf8(name);
  profile_.tracks.push_back(
      {.process = process, .device = device, .name = std::move(name), .role = role});
  return static_cast<TrackId>(profile_.tracks.size() - 1);
}

Profile ProfileBuilder::finish() && {
  sort_tracks(profile_);
  move_origin(profile_);
  return std::move(profile_);
}

}  // namespace opscope
