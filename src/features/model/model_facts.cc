#include "features/model/model_facts.h"

#include "base/hash_map.h"
#include "derive/activity/activity.h"
#include "derive/activity/model_map.h"
#include "import/names/kernel_kinds.h"

namespace opscope {
namespace {

constexpr size_t kPhases = static_cast<size_t>(Phase::kCheckpoint) + 1;

void name_layers(const ModelMap& map, const std::vector<std::array<WideDuration, kPhases>>& times,
                 ModelFacts& facts) {
  const std::vector<ModelMap::Layer>& layers = map.layers();
  for (size_t id = 0; id < times.size(); ++id) {
    ModelFacts::Layer& layer = facts.layers[id < layers.size() ? layers[id].path : ""];
    if (id < layers.size()) {
      layer = {layers[id].type, layers[id].parent == kNone ? "" : layers[layers[id].parent].path,
               layers[id].calls};
    }
    for (size_t index = 0; index < kPhases; ++index) {
      const auto phase = static_cast<Phase>(index);
      if (times[id][index] == Duration()) continue;
      facts.phases[phase] += times[id][index];
      if (phase == Phase::kCommunication) continue;
      (phase == Phase::kForward    ? layer.forward
       : phase == Phase::kBackward ? layer.backward
                                   : layer.other) += times[id][index];
    }
  }
}

}  // namespace

void ModelFacts::Layer::merge(const Layer& more) {
  type = std::max(type, more.type);
  parent = std::min(parent, more.parent);
  calls += more.calls;
  forward += more.forward;
  backward += more.backward;
  other += more.other;
}

ModelFacts ModelFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const auto& map = selection.shared<ModelMap>();
  ModelFacts facts{.on_device = !selection.shared<Activity>().devices.empty()};
  std::vector<std::array<WideDuration, kPhases>> times(map.layers().size() + 1);
  std::vector<WideDuration> by_label(profile.labels.size());
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!(facts.on_device ? track.on_device() : track.on_host()) ||
        !selection.has_device(track.device))
      continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (track.self[event] == Duration() || !selection.in_steps(track, event)) continue;
      if (facts.on_device
              ? profile.is_earlier(track, event) || !selection.matches_work(track, event)
              : !selection.matches_op(profile.label_of(track, event).op))
        continue;
      const auto [phase, layer] = map.spot_of({id, event});
      times[std::min<size_t>(layer, times.size() - 1)][static_cast<size_t>(phase)] +=
          track.self[event];
      by_label[track.label[event]] += track.self[event];
    }
  }
  name_layers(map, times, facts);
  HashMap<StringId, KernelKind> by_type;
  for (LabelId id = 0; id < by_label.size(); ++id) {
    const Label& label = profile.labels[id];
    if (by_label[id] == Duration()) continue;
    KernelKind kind = label.work.kind;
    if (!facts.on_device) {
      const StringId type = profile.ops[label.op].type;
      if (!by_type.contains(type)) by_type[type] = kind_of_op_type(profile.strings[type]);
      kind = by_type[type];
    }
    facts.kinds[kind] += by_label[id];
  }
  return facts;
}

void ModelFacts::merge(ModelFacts&& other) {
  // A host with no device, such as a parameter server, says nothing of the devices' time.
  if (on_device != other.on_device) {
    if (other.on_device) *this = std::move(other);
    return;
  }
  merge_values(phases, std::move(other.phases));
  merge_values(kinds, std::move(other.kinds));
  merge_values(layers, std::move(other.layers));
}

WideDuration ModelFacts::total() const {
  WideDuration sum{};
  for (const auto& [phase, time] : phases) sum += time;
  return sum;
}

}  // namespace opscope
