#include "analysis/placement/fallbacks.h"

#include <algorithm>

#include "analysis/activity.h"
#include "analysis/placement/dataflow.h"
#include "base/text.h"

namespace opscope {
namespace {

using namespace std::chrono_literals;

// An op that launches nothing may be a GPU op that only handles shapes or pointers. Those take
// a few microseconds, and tens under a profiler; an op this long is computing.
constexpr Duration kLongestBookkeeping = 100us;

// Ops that compute nothing, that exist only on a host, or that go wherever their variable is.
bool is_never_a_fallback(std::string_view type) {
  if (type.starts_with("aten::")) {
    type.remove_prefix(std::string_view("aten::").size());
    return starts_with_any(type, {"empty", "resize", "as_strided", "view", "reshape", "detach",
                                  "copy_", "_to_copy", "pin_memory", "_pin_memory", "is_", "set_",
                                  "_local_scalar", "record_stream", "new_empty", "lift"}) ||
           equals_any(type,
                      {"to", "item", "t", "transpose", "permute", "slice", "select", "expand",
                       "squeeze", "unsqueeze", "narrow", "alias", "unbind", "split", "flatten"});
  }
  return type.empty() || !is_upper(type.front()) || contains(type, "::") ||
         contains_any(
             type,
             {"Variable", "Var",      "Resource",    "Apply",      "Assign",   "Gather",  "Scatter",
              "Identity", "Shape",    "Call",        "Summary",    "Iterator", "Dataset", "Queue",
              "Stage",    "Optional", "TensorArray", "TensorList", "Xla",      "Assert",  "Print",
              "Save",     "Restore",  "Collective",  "Eager",      "Backward"}) ||
         equals_any(type, {"NoOp",         "Const",   "HostConst",      "Reshape",  "Squeeze",
                           "ExpandDims",   "Size",    "Rank",           "Switch",   "Merge",
                           "Enter",        "Exit",    "NextIteration",  "LoopCond", "If",
                           "StatelessIf",  "While",   "StatelessWhile", "Case",     "StatelessCase",
                           "StopGradient", "Bitcast", "Placeholder",    "Unstage",  "RecvTensor"});
}

// By label.
std::vector<bool> computing_labels(const Profile& profile) {
  const bool is_pytorch = profile.framework == Framework::kPyTorch;
  std::vector<bool> computes;
  computes.reserve(profile.labels.size());
  for (const Label& label : profile.labels) {
    const bool is_op = label.kind == Kind::kOp && label.op != kNone && label.instruction == 0;
    const std::string_view type = is_op ? profile.strings[profile.ops[label.op].type] : "";
    // PyTorch's other ranges are the user's Python, which has no device.
    computes.push_back(type.starts_with("aten::") == is_pytorch && !is_never_a_fallback(type));
  }
  return computes;
}

// By op: whether it is on a CPU and reads, perhaps through other such ops, what a GPU made.
std::vector<bool> fed_by_gpu(const Profile& profile, const Dataflow& flow) {
  std::vector<std::vector<OpId>> cpu_readers(profile.ops.size());
  std::vector<OpId> open;
  for (const auto& [name, node] : flow.producers) {
    if (profile.devices[node.device].is_gpu()) open.push_back(node.op);
    if (!profile.devices[node.device].is_cpu()) continue;
    for (const StringId input : node.node->inputs) {
      const Dataflow::Producer* const producer = flow.producer_of(profile.strings[input]);
      if (producer != nullptr &&
          profile.devices[producer->device].task == profile.devices[node.device].task) {
        cpu_readers[producer->op].push_back(node.op);
      }
    }
  }
  std::vector<bool> fed(profile.ops.size());
  while (!open.empty()) {
    const OpId op = open.back();
    open.pop_back();
    for (const OpId reader : cpu_readers[op]) {
      if (!fed[reader]) open.push_back(reader);
      fed[reader] = true;
    }
  }
  return fed;
}

void add_recorded(const Selection& selection, std::vector<EventRef>& executions) {
  const Profile& profile = selection.profile();
  const std::vector<bool> computes = computing_labels(profile);
  const std::vector<bool> fed = fed_by_gpu(profile, selection.shared<Dataflow>());
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host() || !profile.devices[track.device].is_cpu()) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (computes[track.label[event]] && fed[profile.label_of(track, event).op]) {
        executions.push_back({id, event});
      }
    }
  }
}

// What the GPU's side of a trace tells.
struct GpuUse {
  std::vector<bool> by_op;
  Interval traced{Duration::max(), Duration::min()};  // From its first launch to its last work.
};

GpuUse gpu_use_in(const Profile& profile) {
  GpuUse use{.by_op = std::vector<bool>(profile.ops.size())};
  for (const Track& track : profile.tracks) {
    if (!track.on_device() || !profile.devices[track.device].is_gpu()) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Origin& origin = track.origin[event];
      if (!origin.launch) continue;
      use.traced = {std::min(use.traced.start, profile.interval_of(origin.launch).start),
                    std::max(use.traced.end, track.end(event))};
      const bool is_kernel = profile.label_of(track, event).kind != Kind::kCopy;
      if (origin.op != kNone && is_kernel) use.by_op[origin.op] = true;
    }
  }
  return use;
}

// Whether the event, or an op around it, calls the driver, or is waiting for input.
bool deals_with_device(const Profile& profile, const Track& track, EventIndex event) {
  EventIndex outer = event;
  for (EventIndex up = track.parent[event]; up != kNone; up = track.parent[up]) {
    const Label& label = profile.label_of(track, up);
    if (label.kind == Kind::kInputWait) return true;
    if (label.op != kNone && profile.strings[profile.ops[label.op].name].starts_with("aten::")) {
      outer = up;
    }
  }
  for (EventIndex inner = outer + 1; inner < track.size() && track.start[inner] < track.end(outer);
       ++inner) {
    const Kind kind = profile.label_of(track, inner).kind;
    if (kind == Kind::kLaunch || kind == Kind::kWait) return true;
  }
  return false;
}

void add_inferred(const Profile& profile, std::vector<EventRef>& executions) {
  const GpuUse gpu = gpu_use_in(profile);
  const std::vector<bool> computes = computing_labels(profile);
  // A PyTorch op's name is only its type, and says nothing of its other executions.
  const bool names_are_unique = profile.framework != Framework::kPyTorch;
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host()) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (track.self[event] < kLongestBookkeeping || !computes[track.label[event]]) continue;
      if (track.feeds_pipeline[event] || !gpu.traced.contains(track.start[event])) continue;
      if (names_are_unique && gpu.by_op[profile.label_of(track, event).op]) continue;
      if (!deals_with_device(profile, track, event)) executions.push_back({id, event});
    }
  }
}

WideDuration exposed_time(const Selection& selection, std::vector<Interval> times) {
  std::ranges::sort(times);
  IntervalSet running;
  for (const Interval time : times) running.append(time);
  const auto& activity = selection.shared<Activity>();
  running = running.without(activity.input).without(activity.compile).without(activity.exchange);
  WideDuration exposed{};
  for (const Activity::OnDevice& device : activity.devices) {
    const IntervalSet idle = running.without(device.busy);
    for (const Interval window : selection.windows()) exposed += idle.length_within(window);
  }
  return activity.devices.empty() ? exposed : exposed / std::ssize(activity.devices);
}

}  // namespace

Fallbacks Fallbacks::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  Fallbacks found;
  if (!profile.drives_gpu) return found;
  if (records_placement(profile)) {
    add_recorded(selection, found.executions);
  } else {
    add_inferred(profile, found.executions);
  }
  std::erase_if(found.executions, [&](EventRef event) {
    return !selection.in_steps(profile.tracks[event.track], event.index) ||
           !selection.matches_op(profile.label_of(event).op);
  });
  return found;
}

void FallbackFacts::Totals::merge(Totals&& other) {  // NOLINT(*-not-moved): it owns nothing.
  count += other.count;
  self += other.self;
  longest.keep_longer(other.longest);
}

FallbackFacts FallbackFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  FallbackFacts facts;
  std::vector<Interval> times;
  for (const EventRef event : selection.shared<Fallbacks>().executions) {
    const Op& op = profile.ops[profile.label_of(event).op];
    facts.ops[{std::string(profile.strings[op.name]), std::string(profile.strings[op.type])}].merge(
        {1, profile.tracks[event.track].self[event.index], selection.place_of(event)});
    times.push_back(profile.interval_of(event));
  }
  if (!times.empty()) facts.exposed = exposed_time(selection, std::move(times));
  return facts;
}

void FallbackFacts::merge(FallbackFacts&& other) {
  exposed += other.exposed;
  merge_values(ops, std::move(other.ops));
}

}  // namespace opscope
