#include "features/roofline/roofline_facts.h"

#include "derive/activity/host_states.h"
#include "import/names/device_peaks.h"

namespace opscope {
namespace {

bool has_arithmetic(const Label& label) { return label.cost.is_matrix_op || label.cost.flops > 0; }

class RooflineTally {
 public:
  explicit RooflineTally(const Selection& selection)
      : selection_(selection), profile_(selection.profile()) {}

  void add_stream(TrackId id) {
    const Track& track = profile_.tracks[id];
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Label& label = profile_.label_of(track, event);
      if (label.kind != Kind::kKernel || !selection_.in_steps(track, event)) continue;
      EventRef owner = owner_of(track.origin[event].execution);
      if (!owner && has_arithmetic(label)) owner = {id, event};
      // A loop's count covers the ops inside it, which have their own.
      const bool is_loop = event + 1 < track.size() && track.parent[event + 1] == event;
      if (!owner || is_loop) continue;
      Execution& execution = executions_[owner];
      execution.time += track.self[event];
      execution.device = track.device;
      execution.on_tensor_cores = execution.on_tensor_cores || label.work.tensor_core == true;
    }
  }

  // After the streams: what launched nothing ran on the host.
  void add_thread(TrackId id) {
    const Track& track = profile_.tracks[id];
    if (profile_.drives_gpu) return;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (has_arithmetic(profile_.label_of(track, event)) && selection_.in_steps(track, event)) {
        executions_.try_emplace({id, event}, Execution{track.duration[event], track.device});
      }
    }
  }

  RooflineFacts finish() const {
    std::map<std::tuple<LabelId, std::uint32_t, bool>, std::pair<EventRef, OpTotals>> by_label;
    for (const auto& [event, execution] : executions_) {
      auto& [example, totals] = by_label[{profile_.tracks[event.track].label[event.index],
                                          execution.device, execution.on_tensor_cores}];
      example = event;
      totals += {.count = 1, .total = execution.time};
    }
    RooflineFacts facts;
    for (const auto& [key, tallied] : by_label) {
      const auto& [label_id, device_id, on_tensor_cores] = key;
      const Label& label = profile_.labels[label_id];
      const Device& device = profile_.devices[device_id];
      if (!selection_.matches_op(label.op)) continue;
      facts.ops[{device.is_cpu() ? Side::kHost : Side::kDevice,
                 std::string(display_name(profile_, tallied.first)),
                 std::string(profile_.strings[label.shapes]), label.cost.flops, label.cost.bytes,
                 peak_flops(device, label.cost.element_bytes, on_tensor_cores),
                 peak_bytes_per_second(device)}] += tallied.second;
    }
    return facts;
  }

 private:
  struct Execution {
    WideDuration time{};
    std::uint32_t device = 0;
    bool on_tensor_cores = false;
  };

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
  std::map<EventRef, Execution> executions_;
};

}  // namespace

RooflineFacts RooflineFacts::of(const Selection& selection) {
  const std::vector<Track>& tracks = selection.profile().tracks;
  RooflineTally tally(selection);
  for (TrackId id = 0; id < tracks.size(); ++id) {
    if (tracks[id].on_device() && selection.has_device(tracks[id].device)) tally.add_stream(id);
  }
  for (TrackId id = 0; id < tracks.size(); ++id) {
    if (tracks[id].on_host() && selection.has_device(tracks[id].device)) tally.add_thread(id);
  }
  return tally.finish();
}

}  // namespace opscope
