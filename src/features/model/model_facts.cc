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

KernelKind kind_of_work(const Profile& profile, const Label& label) {
  return is_work(label.kind) ? label.work.kind
                             : kind_of_op_type(profile.strings[profile.ops[label.op].type]);
}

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
  for_each_model_event(selection, [&](const Track& track, EventRef event) {
    const auto [phase, layer] = map.spot_of(event);
    times[std::min<size_t>(layer, times.size() - 1)][static_cast<size_t>(phase)] +=
        track.self[event.index];
    by_label[track.label[event.index]] += track.self[event.index];
  });
  name_layers(map, times, facts);
  for (LabelId id = 0; id < by_label.size(); ++id) {
    if (by_label[id] > Duration())
      facts.kinds[kind_of_work(profile, profile.labels[id])] += by_label[id];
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
