#include "features/input/input_facts.h"

#include <algorithm>

#include "base/text/text.h"
#include "derive/activity/activity.h"
#include "import/names/frameworks.h"
#include "import/names/op_types.h"
#include "model/sweep.h"

namespace opscope {
namespace {

// No real pipeline is this deep; a forged one must not exhaust the stack.
constexpr int kDeepestStage = 200;
constexpr std::string_view kFeedPrefix = "feed_dict: ";

struct StageNode {
  std::vector<IntervalSet> by_thread;
  IntervalSet active;  // A call for its next element is open on some thread.
  InputFacts::Stage stage;
  std::vector<std::string_view> inputs;
};

using StageNodes = std::map<std::string, StageNode, std::less<>>;

std::string stage_of(const Profile& profile, const Label& label) {
  const std::string_view name =
      profile.strings[label.op == kNone ? label.name : profile.ops[label.op].name];
  const std::optional<std::string> tensor =
      label.kind == Kind::kOp ? fed_tensor(name) : std::nullopt;
  return tensor ? std::string(kFeedPrefix) + *tensor : without_rounds(name);
}

// Gathers the wanted events by name, over all threads.
template <class Wanted>
StageNodes gather(const Selection& selection, Wanted wanted) {
  const Profile& profile = selection.profile();
  StageNodes nodes;
  std::vector<StageNode*> by_label(profile.labels.size());
  for (const Track& track : profile.tracks) {
    if (!track.on_host()) continue;
    std::map<StageNode*, IntervalSet> on_thread;
    const auto is_wanted = [&](EventIndex event) {
      if (!wanted(track, event)) return false;
      const Label& label = profile.label_of(track, event);
      StageNode*& node = by_label[track.label[event]];
      if (node == nullptr) node = &nodes[stage_of(profile, label)];
      if (label.op != kNone)
        node->stage.is_queue = names::kQueueOps.has(profile.strings[profile.ops[label.op].type]);
      node->stage.runs_serially |= label.runs_serially;
      on_thread[node].append(track.interval(event));
      if (selection.in_steps(track, event)) ++node->stage.count;
      return true;
    };
    for_each_self_interval(track, is_wanted, [&](EventIndex event, Interval own) {
      if (selection.in_steps(track, event))
        by_label[track.label[event]]->stage.self += own.length();
    });
    for (const auto& [node, times] : on_thread) node->by_thread.push_back(times);
  }
  for (auto& [name, node] : nodes) node.active = IntervalSet::unite(std::move(node.by_thread));
  return nodes;
}

// Links each stage to its inputs, and returns those that no stage consumes.
std::vector<std::string_view> link_stages(StageNodes& stages) {
  std::vector<std::string_view> roots;
  std::vector<std::string_view> generators;
  for (const auto& [name, node] : stages) {
    std::string_view parent = stage_parent(name);
    while (!parent.empty() && !stages.contains(parent)) parent = stage_parent(parent);
    (parent.empty() ? roots : stages.find(parent)->second.inputs).push_back(name);
    if (role_of_stage(name) == StageRole::kGenerator) generators.push_back(name);
  }
  // A pipeline on a device draws on one on the host, through a Generator.
  const auto holds_generator = [&](std::string_view root) {
    return std::ranges::any_of(generators, [&](auto name) { return name.starts_with(root); });
  };
  const auto on_host = std::ranges::stable_partition(roots, holds_generator);
  for (const std::string_view generator : generators) {
    std::ranges::copy(on_host, std::back_inserter(stages.find(generator)->second.inputs));
  }
  return roots;
}

// A stage that is waited for passes the blame to an input whose call is open meanwhile, on any
// thread, and keeps the rest. Returns the instants that none of `names` accounts for.
IntervalSet blame(StageNodes& nodes, std::span<const std::string_view> names, IntervalSet waiting,
                  int depth = 0) {
  if (names.empty() || waiting.empty()) return waiting;
  if (names.size() == 1) {
    StageNode& node = nodes.find(names.front())->second;
    IntervalSet on_it = waiting.within(node.active);
    if (depth < kDeepestStage) on_it = blame(nodes, node.inputs, std::move(on_it), depth + 1);
    node.stage.blocking += on_it.length();
    return waiting.without(node.active);
  }
  // By halves, or each of thousands of siblings would copy all that is left.
  const auto first = names.first(names.size() / 2);
  std::vector<Interval> calls;
  for (const std::string_view name : first)
    std::ranges::copy(nodes.find(name)->second.active.intervals(), std::back_inserter(calls));
  const IntervalSet active = IntervalSet::of(std::move(calls));
  blame(nodes, first, waiting.within(active), depth);
  return blame(nodes, names.subspan(first.size()), waiting.without(active), depth);
}

void add_feeds(const Selection& selection, InputFacts& facts) {
  const Profile& profile = selection.profile();
  std::vector<InputFacts::Stage*> by_op;
  for (const Op& op : profile.ops) {
    const std::optional<std::string> tensor = fed_tensor(profile.strings[op.name]);
    by_op.push_back(tensor ? &facts.stages[std::string(kFeedPrefix) + *tensor] : nullptr);
  }
  for (const Track& track : profile.tracks) {
    if (!track.on_host() && !track.on_device()) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Label& label = profile.label_of(track, event);
      if (label.op == kNone || by_op[label.op] == nullptr || !selection.in_steps(track, event))
        continue;
      if (label.kind == Kind::kCopy) by_op[label.op]->self += track.duration[event];
      if (label.kind == Kind::kOp &&
          !names::kSendOps.has(profile.strings[profile.ops[label.op].type]))
        ++by_op[label.op]->count;
    }
  }
}

}  // namespace

InputFacts::Stage& InputFacts::Stage::operator+=(const Stage& other) {
  runs_serially |= other.runs_serially;
  count += other.count;
  self += other.self;
  blocking += other.blocking;
  is_queue = is_queue || other.is_queue;
  return *this;
}

InputFacts InputFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  InputFacts facts;
  if (conventions_of(profile.framework).records_every_node) add_feeds(selection, facts);
  const auto is_about_input = [](const Label& label) {
    return label.kind == Kind::kIterator || label.kind == Kind::kInputWait;
  };
  if (std::ranges::none_of(profile.labels, is_about_input)) return facts;

  StageNodes stages = gather(selection, [&](const Track& track, EventIndex event) {
    return profile.label_of(track, event).kind == Kind::kIterator;
  });
  std::vector<std::string_view> roots = link_stages(stages);
  if (stages.empty()) {
    stages = gather(selection, [&](const Track& track, EventIndex event) {
      return profile.label_of(track, event).kind == Kind::kInputWait &&
             !track.feeds_pipeline[event];
    });
    for (const auto& [name, node] : stages) roots.push_back(name);
  }

  const IntervalSet in_steps = IntervalSet::of(selection.windows());
  const std::vector<IntervalSet> exposed = selection.shared<Activity>().exposed_input();
  for (const IntervalSet& on_device : exposed) {
    const IntervalSet waiting = on_device.within(in_steps);
    for (const Interval& wait : waiting.intervals())
      facts.longest_wait.keep_longer(selection.place_of(wait));
    blame(stages, roots, waiting);
  }
  for (auto& [name, node] : stages) {
    node.stage.blocking /= std::ssize(exposed);
    facts.stages[std::string(name)] = node.stage;
  }
  return facts;
}

void gather_stages(const Selection& selection, RowEvents& rows) {
  const Profile& profile = selection.profile();
  std::vector<bool> is_stage;
  for (const Label& label : profile.labels) {
    is_stage.push_back(
        label.kind == Kind::kIterator || label.kind == Kind::kInputWait ||
        (label.kind == Kind::kOp && stage_of(profile, label).starts_with(kFeedPrefix)));
  }
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    for (EventIndex event = 0; track.on_host() && event < track.size(); ++event) {
      if (is_stage[track.label[event]] && selection.in_steps(track, event))
        rows.add({id, event}, track.label[event],
                 [&] { return Row{stage_of(profile, profile.label_of(track, event))}; });
    }
  }
}

void InputFacts::merge(InputFacts&& other) {
  merge_values(stages, std::move(other.stages));
  longest_wait.keep_longer(other.longest_wait);
}

std::string InputFacts::bottleneck() const {
  const auto worst =
      std::ranges::max_element(stages, {}, [](const auto& stage) { return stage.second.blocking; });
  return worst == stages.end() || worst->second.blocking == Duration() ? "" : worst->first;
}

bool InputFacts::has_inputs(const std::string& stage) const {
  return std::ranges::any_of(stages, [&](const auto& other) {
    return other.first.starts_with(stage + "::") || other.first.starts_with(stage + "[");
  });
}

bool InputFacts::has_feeds() const {
  return std::ranges::any_of(
      stages, [](const auto& stage) { return stage.first.starts_with(kFeedPrefix); });
}

}  // namespace opscope
