#include "features/layout/layout_facts.h"

#include <algorithm>
#include <numeric>

#include "base/sequence_map.h"
#include "base/text/text.h"
#include "derive/activity/activity.h"
#include "derive/activity/episodes.h"
#include "features/layout/recorded_flow.h"
#include "import/names/conv_kernels.h"
#include "import/names/element_bytes.h"
#include "import/names/frameworks.h"
#include "import/names/op_types.h"
#include "simulate/replay.h"

namespace opscope {
namespace {

// Far below any finding's threshold, so not worth a replay.
constexpr double kLeastReplayedShare = 0.01;
// A converted graph can keep the odd op that converts for itself.
constexpr size_t kFewestUnconvertedOps = 2;

// All the runs of one kernel for one op.
struct WorkGroup {
  OpId op = kNone;
  std::optional<TransposeClass> transpose;
  bool is_convolution = false;
  LayoutFacts::Totals totals;
  // Without the runs that tuning timed, which are charged to tuning.
  LayoutFacts::Charge steady;
  LayoutFacts::Charge* charge = nullptr;
};

class LayoutScan {
 public:
  LayoutScan(const Selection& selection, LayoutFacts& facts, RowEvents* rows = nullptr)
      : rows_(rows),
        selection_(selection),
        profile_(selection.profile()),
        tuning_(selection.shared<Tuning>()),
        devices_(std::max<std::int64_t>(std::ssize(selection.shared<Activity>().devices), 1)),
        facts_(facts) {}

  void run() {
    facts_.windows = std::ssize(selection_.windows());
    facts_.on_device = std::ranges::any_of(
        profile_.tracks, [](const Track& track) { return track.on_device() && track.size() > 0; });
    for (TrackId id = 0; id < profile_.tracks.size(); ++id) add_track(id);
    RecordedFlow recorded = recorded_flow(selection_);
    facts_.target = recorded.target;
    if (facts_.target) {
      facts_.regions = graph::map_regions(recorded.flow);
      facts_.regions_file = profile_.file_number;
    }
    summarise();
    charge();
    if (facts_.on_device && share(facts_.layout_time(), facts_.compute) >= kLeastReplayedShare)
      price();
  }

 private:
  std::string_view name_of_op(OpId op) const {
    return op == kNone ? "" : profile_.strings[profile_.ops[op].name];
  }
  std::string_view type_of_op(OpId op) const {
    return op == kNone ? "" : profile_.strings[profile_.ops[op].type];
  }

  // PyTorch's contiguous() copies through clone and copy_, which launch the kernel.
  OpId owner_of(const Track& track, EventIndex event) const {
    const bool on_host = track.on_host();
    const OpId op = on_host ? profile_.label_of(track, event).op : track.origin[event].op;
    if (op == kNone || !is_copy_[op]) return op;
    const EventRef execution = on_host ? EventRef{0, event} : track.origin[event].execution;
    if (!execution) return op;
    const Track& thread = on_host ? track : profile_.tracks[execution.track];
    EventIndex outer = thread.parent[execution.index];
    for (int level = 0; level < 2 && outer != kNone; ++level, outer = thread.parent[outer]) {
      const OpId caller = profile_.label_of(thread, outer).op;
      if (names::kContiguousOps.has(type_of_op(caller))) return caller;
    }
    return op;
  }

  std::uint64_t key_of(const Track& track, EventIndex event) const {
    return std::uint64_t{track.label[event]} << 32 | owner_of(track, event);
  }

  void add_track(TrackId id) {
    const Track& track = profile_.tracks[id];
    if (!(facts_.on_device ? track.on_device() : track.on_host()) ||
        !selection_.has_device(track.device))
      return;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Label& label = profile_.label_of(track, event);
      if (label.kind != (facts_.on_device ? Kind::kKernel : Kind::kOp) ||
          !selection_.in_steps(track, event))
        continue;
      const std::uint64_t key = key_of(track, event);
      WorkGroup& group = groups_[key];
      if (group.totals.count == 0) group = describe(label, static_cast<OpId>(key));
      ++group.totals.count;
      group.totals.total += track.self[event];
      if (!group.transpose) continue;
      if (rows_ != nullptr) {
        rows_->add({id, event}, key, [&, type = *group.transpose] {
          return Row{group.op == kNone ? kNoOp : name_of_op(group.op), source_of(type.kind),
                     type.direction};
        });
      }
      const Place place = selection_.place_of(EventRef{id, event});
      group.totals.longest.keep_longer(place);
      if (tuning_.covers(track.start[event])) continue;
      group.steady.work += {1, track.self[event], place};
      if (!facts_.on_device || profile_.steps.empty() || track.origin[event].step != kNone) {
        group.steady.in_steps += track.self[event] / devices_;
      }
    }
  }

  WorkGroup describe(const Label& label, OpId op) const {
    const std::string_view kernel = facts_.on_device ? profile_.strings[label.name] : "";
    return {.op = op,
            .transpose = classify_transpose(kernel, name_of_op(op), type_of_op(op)),
            .is_convolution =
                graph::is_convolution(type_of_op(op)) || names::kConvolutionKernels.has(kernel)};
  }

  void summarise() {
    for (const auto& [key, group] : groups_) {
      const Label& label = profile_.labels[key >> 32];
      const std::string_view type = type_of_op(group.op);
      const std::string_view name = name_of_op(group.op);
      facts_.compute += group.totals.total;
      if (group.transpose) facts_.transposes[{std::string(name), *group.transpose}] += group.totals;
      if (names::is_dropout_select(name, type)) facts_.selects.emplace(name);
      if (!group.is_convolution) continue;
      facts_.has_half_precision |= names::kHalfPrecisionKernels.has(profile_.strings[label.name]);
      facts_.runs_eagerly |= conventions_of(profile_.framework).names_graph_ops_only &&
                             group.op != kNone && name == type;
      if (group.transpose) continue;
      facts_.convolutions += group.totals.total;
      if (label.work.tensor_core == true) facts_.convolutions_on_tensor_cores += group.totals.total;
    }
  }

  // Had the optimizer run, its transposes would stand where the convolutions' own do.
  bool optimizer_failed() const {
    std::set<OpId> converting;
    for (const auto& [key, group] : groups_) {
      if (group.transpose && group.transpose->kind == TransposeKind::kInOp &&
          group.is_convolution) {
        converting.insert(group.op);
      }
    }
    return !facts_.target && !facts_.runs_eagerly && converting.size() >= kFewestUnconvertedOps;
  }

  void charge() {
    std::set<std::string_view> of_breaks;
    for (const graph::Break& broken : facts_.regions.breaks) {
      if (is_actionable(broken))
        of_breaks.insert(broken.transposes.begin(), broken.transposes.end());
    }
    const bool failed = optimizer_failed();
    for (auto& [key, group] : groups_) {
      if (!group.transpose || !is_layout_cost(group.transpose->kind)) continue;
      group.charge = &facts_.to_rest;
      if (of_breaks.contains(name_of_op(group.op))) group.charge = &facts_.to_breaks;
      if (failed && group.transpose->kind == TransposeKind::kInOp)
        group.charge = &facts_.to_failure;
      *group.charge += group.steady;
      facts_.while_tuning += group.totals.total - group.steady.work.total;
    }
  }

  // Each is credited with what it saves on top of those before it, so that no instant counts twice.
  void price() {
    std::set<const LayoutFacts::Charge*> removed;
    const Change change{.scale_of_work = [&](EventRef work) {
      if (tuning_.covers(profile_.interval_of(work).start)) return 1.0;
      const WorkGroup* group = groups_.find(key_of(profile_.tracks[work.track], work.index));
      return group != nullptr && removed.contains(group->charge) ? 0.0 : 1.0;
    }};
    WideDuration so_far{};
    for (LayoutFacts::Charge* charge : {&facts_.to_failure, &facts_.to_breaks, &facts_.to_rest}) {
      if (charge->work.count == 0) continue;
      removed.insert(charge);
      const std::vector<Duration> saved = savings(selection_, change);
      const WideDuration total = std::accumulate(saved.begin(), saved.end(), WideDuration());
      charge->saving = std::max(total - so_far, WideDuration());
      so_far += charge->saving;
    }
  }

  RowEvents* rows_;
  const Selection& selection_;
  const Profile& profile_;
  const Tuning& tuning_;
  std::int64_t devices_;  // A step's time is that of one.
  LayoutFacts& facts_;
  std::vector<bool> is_copy_ = names::ops_among(profile_, names::kCopyOps);
  SequenceMap<WorkGroup> groups_;  // By label and op.
};

// Reads the first of "float[8,3,32,32];int32[4]". Its count is zero unless its size is known.
TransposedTensors::Sizes first_input_in(std::string_view shapes) {
  const std::string_view input = before_first(shapes, "]");
  const std::string_view dtype = before_first(input, "[");
  const std::string_view sizes = after_last(input, "[");
  double bytes = element_bytes(dtype);
  for (const std::string_view size : split(sizes, ","))
    bytes *= parse_number<std::uint32_t>(size).value_or(0);
  if (bytes == 0) return {};
  return {1, bytes, {"[" + std::string(sizes) + "]"}, std::string(dtype)};
}

// For ops of which no output was recorded.
void add_input_sizes(const Profile& profile, const std::vector<bool>& transposes,
                     TransposedTensors& found) {
  std::map<LabelId, std::int64_t> runs;
  for (const Track& track : profile.tracks) {
    for (EventIndex event = 0; track.on_host() && event < track.size(); ++event) {
      const Label& label = profile.label_of(track, event);
      if (label.shapes != 0 && label.op != kNone && transposes[profile.ops[label.op].name])
        ++runs[track.label[event]];
    }
  }
  std::map<std::string, TransposedTensors::Sizes> by_op;
  for (const auto& [id, count] : runs) {
    const Label& label = profile.labels[id];
    TransposedTensors::Sizes sizes = first_input_in(profile.strings[label.shapes]);
    if (sizes.count == 0) continue;
    sizes.count = count;
    sizes.bytes *= static_cast<double>(count);
    by_op[std::string(profile.strings[profile.ops[label.op].name])] += sizes;
  }
  found.by_op.merge(by_op);
}

}  // namespace

LayoutFacts::Totals& LayoutFacts::Totals::operator+=(const Totals& other) {
  count += other.count;
  total += other.total;
  longest.keep_longer(other.longest);
  return *this;
}

LayoutFacts::Charge& LayoutFacts::Charge::operator+=(const Charge& other) {
  work += other.work;
  in_steps += other.in_steps;
  saving += other.saving;
  return *this;
}

LayoutFacts LayoutFacts::of(const Selection& selection) {
  LayoutFacts facts;
  LayoutScan(selection, facts).run();
  return facts;
}

void gather_transposes(const Selection& selection, RowEvents& rows) {
  LayoutFacts facts;
  LayoutScan(selection, facts, &rows).run();
}

void LayoutFacts::merge(LayoutFacts&& other) {
  // A host with no device, such as a parameter server, says nothing of the devices' time.
  if (windows > 0 && other.windows > 0 && on_device != other.on_device) {
    if (other.on_device) *this = std::move(other);
    return;
  }
  merge_values(transposes, std::move(other.transposes));
  to_breaks += other.to_breaks;
  to_failure += other.to_failure;
  to_rest += other.to_rest;
  while_tuning += other.while_tuning;
  windows += other.windows;
  on_device |= other.on_device;
  compute += other.compute;
  convolutions += other.convolutions;
  convolutions_on_tensor_cores += other.convolutions_on_tensor_cores;
  has_half_precision |= other.has_half_precision;
  runs_eagerly |= other.runs_eagerly;
  selects.merge(other.selects);
  if (other.regions_file < regions_file) {
    target = other.target;
    regions = std::move(other.regions);
    regions_file = other.regions_file;
  }
}

WideDuration LayoutFacts::time_of(TransposeKind kind) const {
  WideDuration time{};
  for (const auto& [key, totals] : transposes) {
    if (key.type.kind == kind) time += totals.total;
  }
  return time;
}

TransposedTensors::Sizes& TransposedTensors::Sizes::operator+=(const Sizes& other) {
  count += other.count;
  bytes += other.bytes;
  shapes.insert(other.shapes.begin(), other.shapes.end());
  dtype = std::max(dtype, other.dtype);
  return *this;
}

TransposedTensors TransposedTensors::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const StringPool& strings = profile.strings;
  std::vector<bool> transposes(strings.size());
  for (const Op& op : profile.ops) {
    if (classify_transpose("", strings[op.name], strings[op.type])) transposes[op.name] = true;
  }
  TransposedTensors found;
  const auto add = [&](StringId op, std::int64_t bytes, StringId shape, StringId dtype) {
    if (!transposes[op] || bytes <= 0) return;
    found.by_op[std::string(strings[op])] +=
        {1, static_cast<double>(bytes), {std::string(strings[shape])}, std::string(strings[dtype])};
  };
  for (const Tensor& tensor : profile.tensors) {
    const OpId op = profile.label_of(profile.nodes[tensor.node].event).op;
    if (op != kNone) add(profile.ops[op].name, tensor.requested_bytes, tensor.shape, tensor.dtype);
  }
  if (!profile.tensors.empty()) return found;
  for (const Allocation& allocation : profile.allocations) {
    if (allocation.bytes <= 0) continue;
    add(allocation.op, allocation.requested_bytes.value_or(allocation.bytes), allocation.shape,
        allocation.dtype);
  }
  add_input_sizes(profile, transposes, found);
  return found;
}

}  // namespace opscope
