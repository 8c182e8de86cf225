#include "derive/activity/model_map.h"

#include "base/hash_map.h"
#include "base/text/text.h"
#include "derive/activity/activity.h"
#include "import/names/frameworks.h"
#include "import/names/model_scopes.h"
#include "import/names/op_types.h"
#include "model/issuing_step.h"

namespace opscope {

class ModelMapper {
 public:
  ModelMapper(const Selection& selection, ModelMap& map)
      : selection_(selection), profile_(selection.profile()), map_(map) {}

  // A gradient's name holds its forward op's, which is no layer. So forward ops come first.
  void map_ops() {
    std::vector<ModelScope> scopes;
    scopes.reserve(profile_.ops.size());
    for (const Op& op : profile_.ops) scopes.push_back(scope_of_op(profile_.strings[op.name]));
    // TensorFlow puts an op's helpers in a scope of the op's name:
    // "fat/convolution/ReadVariableOp".
    HashSet<std::string_view> op_names;
    for (const Op& op : profile_.ops) op_names.insert(profile_.strings[op.name]);
    for (ModelScope& scope : scopes) {
      while (contains(scope.path, "/") && op_names.contains(scope.path))
        scope.path.resize(scope.path.rfind('/'));
    }
    map_.by_op_.resize(scopes.size());
    for (OpId op = 0; op < scopes.size(); ++op) {
      if (scopes[op].phase == Phase::kForward)
        map_.by_op_[op] = {Phase::kForward, add_scope(scopes[op].path)};
    }
    for (OpId op = 0; op < scopes.size(); ++op) {
      auto [phase, path, type] = scopes[op];
      if (phase == Phase::kForward) continue;
      while (!path.empty() && !ids_.contains(path))
        path.resize(contains(path, "/") ? path.rfind('/') : 0);
      // JAX's optimizers have no scope, and are what a training step does outside its gradient.
      const bool updates = phase == Phase::kOther && map_.trains_ &&
                           profile_.framework == Framework::kJax &&
                           contains(profile_.strings[profile_.ops[op].name], "/");
      map_.by_op_[op] = {updates ? Phase::kOptimizer : phase, path.empty() ? kNone : ids_[path]};
    }
  }

  void map_ranges() {
    for (const Label& label : profile_.labels) {
      const bool is_label = label.kind == Kind::kPython && label.fallback_op != kNone;
      scopes_.push_back(is_label || label.op != kNone
                            ? scope_of_range(profile_.strings[label.name], is_label)
                            : ModelScope());
    }
    layer_of_label_.assign(scopes_.size(), kNone);
    map_.by_event_.resize(profile_.tracks.size());
    for (const Track& track : profile_.tracks) {
      for (const Link& link : track.effects) {
        if (link.space == Link::kGradient) forward_ops_[link.id];
      }
    }
    // Several ops can bear one number; the last is the one that made the gradient function.
    for (TrackId id = 0; id < profile_.tracks.size(); ++id) {
      for (const Link& link : profile_.tracks[id].causes) {
        if (link.space == Link::kGradient && forward_ops_.contains(link.id))
          forward_ops_[link.id] = {id, link.event};
      }
    }
    for (TrackId id = 0; id < profile_.tracks.size(); ++id) {
      if (profile_.tracks[id].on_host()) map_.by_event_[id].resize(profile_.tracks[id].size());
    }
    for (const auto& [number, op] : forward_ops_) {
      if (op && profile_.tracks[op.track].on_host())
        map_.by_event_[op.track][op.index].phase = Phase::kForward;
    }
    for (TrackId id = 0; id < profile_.tracks.size(); ++id) enclose(id);
    for (TrackId id = 0; id < profile_.tracks.size(); ++id) follow_gradients(id);
  }

 private:
  std::uint32_t add_layer(const std::string& path, std::string_view type, std::uint32_t parent) {
    const auto [entry, is_new] =
        ids_.try_emplace(path, static_cast<std::uint32_t>(map_.layers_.size()));
    if (is_new) map_.layers_.push_back({path, std::string(type), parent});
    return entry->second;
  }

  std::uint32_t add_scope(std::string_view path) {
    // Real paths are far shallower; a forged one must not make this quadratic.
    constexpr int kDeepest = 32;
    std::uint32_t layer = kNone;
    size_t end = 0;
    for (int depth = 0; end < path.size() && depth < kDeepest; ++depth) {
      end = std::min(path.find('/', end + 1), path.size());
      layer =
          add_layer(std::string(path.substr(0, end)), type_of_scope(path.substr(0, end)), layer);
    }
    return layer;
  }

  // The innermost phase wins, but what a backward pass computes again is part of it.
  void enclose(TrackId id) {
    const Track& track = profile_.tracks[id];
    std::vector<ModelMap::Spot>& spots = map_.by_event_[id];
    for (EventIndex event = 0; event < spots.size(); ++event) {
      const LabelId label = track.label[event];
      const ModelScope& scope = scopes_[label];
      ModelMap::Spot spot =
          track.parent[event] == kNone ? ModelMap::Spot() : spots[track.parent[event]];
      const Phase own = scope.phase == Phase::kOther ? spots[event].phase : scope.phase;
      if (own != Phase::kOther && (own != Phase::kForward || spot.phase != Phase::kBackward))
        spot.phase = own;
      if (!scope.path.empty()) {
        std::uint32_t& layer = layer_of_label_[label];
        if (layer == kNone) layer = add_layer(scope.path, scope.type, spot.layer);
        spot.layer = layer;
        if ((scope.type.empty() || spot.phase != Phase::kBackward) &&
            selection_.in_steps(track, event))
          ++map_.layers_[layer].calls;
      }
      spots[event] = spot;
    }
  }

  // A gradient counts towards the layer of its forward op, and so does all that it calls.
  void follow_gradients(TrackId id) {
    const Track& track = profile_.tracks[id];
    std::vector<ModelMap::Spot>& spots = map_.by_event_[id];
    if (map_.layers_.empty() || track.effects.empty() || spots.empty()) return;
    std::vector<std::uint32_t> layers(track.size(), kNone);
    for (const Link& link : track.effects) {
      const EventRef op = link.space == Link::kGradient ? forward_ops_[link.id] : EventRef();
      if (!op || !profile_.tracks[op.track].on_host()) continue;
      layers[link.event] = map_.by_event_[op.track][op.index].layer;
      // Some versions number only the function, and not the engine's call of it.
      const EventIndex parent = track.parent[link.event];
      if (parent != kNone && layers[parent] == kNone &&
          profile_.label_of(track, parent).op != kNone &&
          scopes_[track.label[parent]].phase == Phase::kBackward) {
        layers[parent] = layers[link.event];
      }
    }
    std::uint32_t previous = kNone;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const ModelScope& scope = scopes_[track.label[event]];
      const EventIndex parent = track.parent[event];
      if (layers[event] != kNone) {
        previous = layers[event];
      } else if (scope.phase == Phase::kBackward &&
                 names::kAccumulatingOps.has(
                     profile_.strings[profile_.label_of(track, event).name])) {
        layers[event] = previous;
      } else if (parent != kNone && layers[parent] != kNone) {
        layers[event] = scope.path.empty() ? layers[parent] : spots[event].layer;
      }
      if (layers[event] != kNone) spots[event].layer = layers[event];
    }
  }

  const Selection& selection_;
  const Profile& profile_;
  ModelMap& map_;
  HashMap<std::string, std::uint32_t> ids_;
  std::vector<ModelScope> scopes_;  // By label.
  std::vector<std::uint32_t> layer_of_label_;
  HashMap<std::uint64_t, EventRef> forward_ops_;  // By sequence number, of those with a gradient.
};

ModelMap ModelMap::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  ModelMap map;
  map.profile_ = &profile;
  map.trains_ = std::ranges::any_of(
      profile.ops, [&](const Op& op) { return names::kGradientOps.has(profile.strings[op.name]); });
  ModelMapper mapper(selection, map);
  conventions_of(profile.framework).op_names_are_unique ? mapper.map_ops() : mapper.map_ranges();
  std::vector<Interval> evaluation;
  for (const Step& step : profile.steps) {
    if (step.kind == StepKind::kEval) evaluation.push_back(step.host_time);
  }
  for (const PythonSample& span : profile.python.phase_spans) {
    if (span.phase == Phase::kCheckpoint) map.checkpoint_.append(span.time);
    if (span.phase == Phase::kEvaluation && step_holding(profile.steps, span.time.start) == kNone &&
        map.trains_)
      evaluation.push_back(span.time);
  }
  map.evaluation_ = IntervalSet::of(std::move(evaluation));
  if (map.by_op_.empty()) map.compiling_ = selection.shared<Activity>().compile;
  return map;
}

ModelMap::Spot ModelMap::spot_of(EventRef event) const {
  const Track& track = profile_->tracks[event.track];
  const Label& label = profile_->label_of(event);
  const OpId op = track.on_host() ? label.op : track.origin[event.index].op;
  const EventRef call = track.on_host() ? event : track.origin[event.index].launch;
  Spot spot;
  if (!by_op_.empty() && op != kNone) spot = by_op_[op];
  if (!by_event_.empty() && call) spot = by_event_[call.track][call.index];
  if (spot.phase == Phase::kOther && !trains_) spot.phase = Phase::kForward;
  if (label.kind == Kind::kCollective || label.kind == Kind::kExchange)
    return {Phase::kCommunication, spot.layer};
  if (!call) return spot;
  const Track& thread = profile_->tracks[call.track];
  const Interval instant{thread.start[call.index], thread.start[call.index] + Duration(1)};
  if (!compiling_.empty() && !compiling_.overlapping(instant).empty()) return {};
  if (!checkpoint_.empty() && !checkpoint_.overlapping(instant).empty())
    return {Phase::kCheckpoint};
  if (!evaluation_.empty() && !evaluation_.overlapping(instant).empty())
    return {Phase::kEvaluation};
  return thread.feeds_pipeline[call.index] || label.kind == Kind::kInputWait ? Spot{Phase::kInput}
                                                                             : spot;
}

}  // namespace opscope
