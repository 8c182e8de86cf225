#include "features/roofline/roofline_facts.h"

#include "derive/activity/activity.h"
#include "derive/activity/host_states.h"
#include "import/names/device_peaks.h"
#include "import/names/kernel_kinds.h"

namespace opscope {
namespace {

class RooflineTally {
 public:
  explicit RooflineTally(const Selection& selection, bool keeps_events = false)
      : selection_(selection), profile_(selection.profile()), keeps_events_(keeps_events) {
    const std::vector<Track>& tracks = profile_.tracks;
    for (TrackId id = 0; id < tracks.size(); ++id) {
      if (tracks[id].on_device() && selection.has_device(tracks[id].device)) add_stream(id);
    }
    for (TrackId id = 0; id < tracks.size(); ++id) {
      if (tracks[id].on_host() && selection.has_device(tracks[id].device)) add_thread(id);
    }
  }

  template <class Visit>
  void visit_events(const Visit& visit) const {
    std::map<Variant, std::pair<RooflineFacts::Key, std::uint64_t>> keys;
    for (const auto& [event, owner] : events_) {
      if (!selection_.matches_op(profile_.label_of(owner).op)) continue;
      const auto [entry, is_new] = keys.try_emplace(variant_of(owner, executions_.at(owner)));
      if (is_new) entry->second = {key_of(owner), keys.size()};
      visit(event, entry->second.first, entry->second.second);
    }
  }

  void add_stream(TrackId id) {
    const Track& track = profile_.tracks[id];
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Label& label = profile_.label_of(track, event);
      if (label.kind != Kind::kKernel || !selection_.in_steps(track, event)) continue;
      if (profile_.is_earlier(track, event)) continue;
      const bool is_matrix_math =
          label.work.kind != KernelKind::kOther && label.work.kind <= KernelKind::kConvolution;
      if (is_matrix_math) matrix_time_ += track.self[event];
      EventRef owner = owner_of(track.origin[event].execution);
      if (!owner && has_arithmetic(label)) owner = {id, event};
      // A loop's count covers the ops inside it, which have their own.
      const bool is_loop = event + 1 < track.size() && track.parent[event + 1] == event;
      if (!owner || is_loop) continue;
      Execution& execution = executions_[owner];
      if (keeps_events_) events_.push_back({{id, event}, owner});
      if (is_matrix_math || execution.time == Duration()) execution.kind = label.work.kind;
      execution.time += track.self[event];
      execution.device = track.device;
      execution.in_a_step = profile_.steps.empty() || track.origin[event].step != kNone;
      if (is_matrix_math && profile_.label_of(owner).cost.flops > 0)
        counted_time_ += track.self[event];
      execution.on_tensor_cores = execution.on_tensor_cores || label.work.tensor_core == true;
    }
  }

  // After the streams: what launched nothing ran on the host.
  void add_thread(TrackId id) {
    const Track& track = profile_.tracks[id];
    if (profile_.drives_gpu) return;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (has_arithmetic(profile_.label_of(track, event)) && selection_.in_steps(track, event)) {
        const bool is_new =
            executions_.try_emplace({id, event}, Execution{track.duration[event], track.device})
                .second;
        if (is_new && keeps_events_) events_.push_back({{id, event}, {id, event}});
      }
    }
  }

  RooflineFacts finish() const {
    std::map<Variant, std::pair<EventRef, OpTotals>> by_label;
    std::map<Variant, double> in_steps;
    for (const auto& [event, execution] : executions_) {
      auto& [example, totals] = by_label[variant_of(event, execution)];
      example = event;
      totals += {.count = 1, .total = execution.time};
      if (execution.in_a_step) ++in_steps[variant_of(event, execution)];
    }
    RooflineFacts facts{.matrix_time = matrix_time_, .counted_time = counted_time_};
    for (const Interval& window : selection_.windows())
      facts.device_time += window.length() * std::ssize(selection_.shared<Activity>().devices);
    for (const auto& [key, tallied] : by_label) {
      const RooflineFacts::Key op = key_of(tallied.first);
      if (op.peak_flops) {
        facts.time_at_peak += Duration(static_cast<std::int64_t>(
            std::min(in_steps[key] * op.flops / *op.peak_flops * 1e12, 1e18)));
      }
      if (selection_.matches_op(profile_.label_of(tallied.first).op))
        facts.ops[op] += tallied.second;
    }
    return facts;
  }

 private:
  struct Execution {
    WideDuration time{};
    std::uint32_t device = 0;
    bool on_tensor_cores = false;
    bool in_a_step = false;
    std::optional<KernelKind> kind;  // Of its kernels.
  };
  using Variant = std::tuple<LabelId, std::uint32_t, bool>;

  Variant variant_of(EventRef event, const Execution& execution) const {
    return {profile_.tracks[event.track].label[event.index], execution.device,
            execution.on_tensor_cores};
  }

  RooflineFacts::Key key_of(EventRef event) const {
    const Execution& execution = executions_.at(event);
    const Label& label = profile_.label_of(event);
    const Device& device = profile_.devices[execution.device];
    const std::string_view type =
        profile_.strings[label.op == kNone ? label.name : profile_.ops[label.op].type];
    return {device.is_cpu() ? Side::kHost : Side::kDevice,
            std::string(display_name(profile_, event)),
            std::string(profile_.strings[label.shapes]),
            label.cost.flops,
            label.cost.bytes,
            label.cost.is_matrix_op || device.peak_flops
                ? peak_flops(device, label.cost.element_bytes, execution.on_tensor_cores)
                : std::nullopt,
            peak_bytes_per_second(device),
            execution.kind ? *execution.kind : kind_of_op_type(type)};
  }

  // The op that knows the arithmetic can be a few levels above the one that launches.
  EventRef owner_of(EventRef execution) const {
    constexpr int kFurthest = 6;
    for (int hops = 0; execution.index != kNone && hops < kFurthest; ++hops) {
      if (has_arithmetic(profile_.label_of(execution))) return execution;
      execution.index = profile_.tracks[execution.track].parent[execution.index];
    }
    return {};
  }

  const Selection& selection_;
  const Profile& profile_;
  bool keeps_events_;
  std::vector<std::pair<EventRef, EventRef>> events_;  // Each with its execution.
  std::map<EventRef, Execution> executions_;
  WideDuration matrix_time_{};
  WideDuration counted_time_{};
};

}  // namespace

bool has_arithmetic(const Label& label) {
  return label.cost.is_matrix_op || label.cost.flops > 0 || label.cost.bytes > 0;
}

void for_each_rated_event(
    const Selection& selection,
    const std::function<void(EventRef, const RooflineFacts::Key&, std::uint64_t)>& visit) {
  RooflineTally(selection, true).visit_events(visit);
}

void RooflineFacts::merge(RooflineFacts&& other) {
  merge_values(ops, std::move(other.ops));
  time_at_peak += other.time_at_peak;
  device_time += other.device_time;
  matrix_time += other.matrix_time;
  counted_time += other.counted_time;
}

std::optional<double> RooflineFacts::flops_share() const {
  // With less of the matrix math counted, as where it runs in graphs, the figure would mislead.
  constexpr double kLeastCountedShare = 0.7;
  if (time_at_peak == Duration() || share(counted_time, matrix_time) < kLeastCountedShare)
    return std::nullopt;
  return share(time_at_peak, device_time);
}

RooflineFacts RooflineFacts::of(const Selection& selection) {
  if (std::ranges::none_of(selection.profile().labels, has_arithmetic)) return {};
  return RooflineTally(selection).finish();
}

}  // namespace opscope
