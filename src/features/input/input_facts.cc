#include "features/input/input_facts.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/text/text.h"
#include "derive/activity/activity.h"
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

// A stage opens a newly numbered input for each epoch or file, and those are all one stage.
// The numbered inputs of a Zip or a Concatenate are different ones.
std::string without_rounds(std::string_view name) {
  static const RE2 kRound(R"(((?:Repeat|FlatMap|Interleave)\w*)\[\d+\])");
  std::string merged(name);
  RE2::GlobalReplace(&merged, kRound, "\\1[*]");
  return merged;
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
      const StringId name = label.op == kNone ? label.name : profile.ops[label.op].name;
      StageNode*& node = by_label[track.label[event]];
      if (node == nullptr) node = &nodes[without_rounds(profile.strings[name])];
      if (label.op != kNone)
        node->stage.is_queue = profile.strings[profile.ops[label.op].type].starts_with("Queue");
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
    if (stage_kind(name) == "Generator") generators.push_back(name);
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
IntervalSet blame(StageNodes& nodes, const std::vector<std::string_view>& names,
                  IntervalSet waiting, int depth = 0) {
  for (const std::string_view name : names) {
    StageNode& node = nodes.find(name)->second;
    IntervalSet on_it = waiting.within(node.active);
    if (on_it.empty()) continue;
    waiting = waiting.without(on_it);
    if (depth < kDeepestStage) on_it = blame(nodes, node.inputs, std::move(on_it), depth + 1);
    node.stage.blocking += on_it.length();
  }
  return waiting;
}

// A session runs a node "_arg_images_0_3", or in older versions "_recv_images_0", for each feed.
// The names of the tensor's copies hold that node's name.
void add_feeds(const Selection& selection, InputFacts& facts) {
  static const RE2 kFeed(R"(_arg_(.+)_\d+_\d+(?:/_\d+)?$|_recv_(.+)_\d+(?:/_\d+)?$)");
  const Profile& profile = selection.profile();
  std::vector<InputFacts::Stage*> by_op;
  for (const Op& op : profile.ops) {
    std::string current;
    std::string old;
    const bool is_feed = RE2::PartialMatch(profile.strings[op.name], kFeed, &current, &old);
    by_op.push_back(is_feed ? &facts.stages[std::string(kFeedPrefix).append(current).append(old)]
                            : nullptr);
  }
  for (const Track& track : profile.tracks) {
    if (!track.on_host() && !track.on_device()) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Label& label = profile.label_of(track, event);
      if (label.op == kNone || by_op[label.op] == nullptr || !selection.in_steps(track, event))
        continue;
      if (label.kind == Kind::kCopy) by_op[label.op]->self += track.duration[event];
      if (label.kind == Kind::kOp && profile.strings[profile.ops[label.op].type] != "_Send")
        ++by_op[label.op]->count;
    }
  }
}

}  // namespace

InputFacts::Stage& InputFacts::Stage::operator+=(const Stage& other) {
  count += other.count;
  self += other.self;
  blocking += other.blocking;
  is_queue = is_queue || other.is_queue;
  return *this;
}

InputFacts InputFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  InputFacts facts;
  if (profile.framework == Framework::kTensorFlow1) add_feeds(selection, facts);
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

std::string_view stage_kind(std::string_view name) {
  return before_first(after_last(name, "::"), "[");
}

std::string_view stage_parent(std::string_view name) {
  const size_t separator = name.rfind("::");
  if (!name.starts_with("Iterator::") || separator == std::string_view::npos) return {};
  // The inputs of a Zip or a FlatMap hang under "Zip[0]".
  const std::string_view parent = name.substr(0, separator);
  return parent.ends_with(']') ? parent.substr(0, parent.rfind('[')) : parent;
}

}  // namespace opscope
