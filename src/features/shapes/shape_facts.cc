#include "features/shapes/shape_facts.h"

#include <algorithm>
#include <map>
#include <set>

#include "derive/activity/activity.h"
#include "derive/activity/compilations.h"
#include "derive/activity/episodes.h"
#include "features/ops/op_facts.h"
#include "model/issuing_step.h"

namespace opscope {
namespace {

using Occasion = ShapeFacts::Occasion;

// One late shape is a short last batch or an evaluation. A second makes a pattern.
constexpr std::int64_t kLeastChurnRounds = 2;
// Without steps, a few repeats may be one function meeting each layer's shape for the first time.
constexpr std::int64_t kLeastChurnCalls = 3;

Occasion occasion_at(const Selection& selection, Interval time, TrackId track) {
  const Profile& profile = selection.profile();
  Occasion occasion{Participant::of(profile), selection.place_of(time, track)};
  const auto step = std::ranges::upper_bound(profile.steps, time.start, {},
                                             [](const Step& each) { return each.time.end; });
  if (step != profile.steps.end() && step->time.start < time.end) occasion.step = step->number;
  return occasion;
}

bool is_in_chosen_steps(const Selection& selection, const Occasion& occasion) {
  const std::optional<StepRange>& range = selection.request().filter.steps;
  return !range ||
         (occasion.step && range->first <= *occasion.step && *occasion.step <= range->last);
}

void add_episodes(const Selection& selection, const IntervalSet& chargeable, ShapeFacts& facts) {
  const Profile& profile = selection.profile();
  const auto& compiling = selection.shared<Compilations>().time;
  const auto candidate_of = [&](const Tuning::Trial& trial) {
    return ShapeFacts::Candidate{std::string(trial.algorithm),
                                 std::string(profile.strings[trial.kernel]), trial.kernels,
                                 trial.time};
  };
  Duration charged_until = Duration::min();
  for (const Tuning::Episode& found : selection.shared<Tuning>().episodes) {
    ShapeFacts::Episode episode{occasion_at(selection, found.time, found.first_work.track)};
    const Interval lost = found.lost();
    // Devices tune side by side.
    const Interval own{std::clamp(charged_until, lost.start, lost.end), lost.end};
    charged_until = std::max(charged_until, lost.end);
    if (!is_in_chosen_steps(selection, episode)) continue;
    const Op op = found.op == kNone ? Op() : profile.ops[found.op];
    episode.name = found.op == kNone ? kNoOp : profile.strings[op.name];
    episode.name_is_unique = op.name != op.type;
    episode.added = chargeable.length_within(own);
    episode.device = profile.devices[profile.tracks[found.first_work.track].device].name;
    episode.shape = profile.strings[found.shapes];
    episode.kernels = found.kernels;
    episode.has_markers = found.has_markers;
    episode.is_in_compilation = compiling.length_within(lost) > lost.length() / 2;
    episode.steady = found.steady;
    std::ranges::transform(found.candidates, std::back_inserter(episode.candidates), candidate_of);
    episode.winner = candidate_of(found.winner);
    facts.episodes.push_back(std::move(episode));
  }
  std::ranges::stable_sort(facts.episodes, {}, &Occasion::order);
}

void add_compilations(const Selection& selection, const IntervalSet& chargeable,
                      ShapeFacts& facts) {
  for (const Compilations::Entry& entry : selection.shared<Compilations>().entries) {
    ShapeFacts::Compilation compilation{occasion_at(selection, entry.time, entry.track),
                                        entry.is_trace};
    if (!is_in_chosen_steps(selection, compilation)) continue;
    compilation.name = entry.function;
    // A remark is made as the compiling ends, or the call that it was for.
    const std::vector<CompilerRemark>& remarks = selection.profile().python.remarks;
    const auto remark =
        std::ranges::upper_bound(remarks, entry.time.start, {}, &CompilerRemark::time);
    if (remark != remarks.end() && remark->topic != CompilerRemark::Topic::kGraphBreak &&
        issuing_step(selection.profile().steps, remark->time) ==
            issuing_step(selection.profile().steps, entry.time.start)) {
      compilation.cause = *remark;
      compilation.is_known_repeat = true;
    }
    compilation.ran_before = entry.ran_before;
    compilation.added = chargeable.length_within(entry.time);
    facts.compilations.push_back(std::move(compilation));
  }
}

// Where an occasion lies among the steps of its host or rank.
struct StepPosition {
  std::int64_t index = 0;
  std::int64_t steps = 0;
};

StepPosition position_of(const Occasion& occasion, const StepFacts& facts) {
  const auto own =
      std::ranges::equal_range(facts.steps, occasion.participant.number, {},
                               [](const StepRow& row) { return row.participant.number; });
  const auto step = std::ranges::upper_bound(
      own, std::pair(occasion.place.file, occasion.place.start), {},
      [](const StepRow& row) { return std::pair(row.place.file, row.place.end); });
  return {step - own.begin(), std::ssize(own)};
}

// `stages` keeps apart what shares a name: devices, or a trace and its compilation. Any tuning
// after the first step is for a new shape; a function's first compilation is a warm-up whenever it
// comes.
Recurrence judge_recurrence(const std::vector<const Occasion*>& occasions,
                            const std::vector<std::string_view>& stages, bool is_tuning,
                            const StepFacts& steps) {
  Recurrence verdict;
  std::map<std::tuple<std::uint32_t, std::string_view, std::string_view>, std::int64_t> seen;
  std::map<std::uint32_t, std::set<std::int64_t>> later_steps;
  std::set<std::pair<std::uint32_t, std::int64_t>> first_steps;
  std::int64_t most_repeats = 0;
  bool goes_on = false;
  for (size_t i = 0; i < occasions.size(); ++i) {
    const Occasion& occasion = *occasions[i];
    const std::uint32_t who = occasion.participant.number;
    const StepPosition position = position_of(occasion, steps);
    const std::int64_t earlier = seen[{who, occasion.name, stages[i]}]++;
    const bool repeats = occasion.ran_before || (earlier > 0 && occasion.name_is_unique);
    const bool has_steps = position.steps > 1;
    const bool is_later = occasion.is_known_repeat ||
                          (has_steps ? position.index > 0 && (is_tuning || repeats) : repeats);
    Recurrence::Group& group = is_later ? verdict.later : verdict.warm_up;
    group.members.push_back(i);
    group.added += occasion.added;
    if (!is_later) {
      first_steps.emplace(who, position.index);
    } else if (has_steps) {
      later_steps[who].insert(position.index);
      goes_on = goes_on || 2 * (position.index + 1) > position.steps;
    } else {
      most_repeats = std::max(most_repeats, earlier);
      later_steps[who].insert(earlier);
    }
  }
  verdict.warm_up.rounds = std::ssize(first_steps);
  std::int64_t most_rounds = 0;
  for (const auto& [who, rounds] : later_steps) {
    verdict.later.rounds += std::ssize(rounds);
    most_rounds = std::max<std::int64_t>(most_rounds, std::ssize(rounds));
  }

  if (most_repeats >= kLeastChurnCalls || (goes_on && most_rounds >= kLeastChurnRounds)) {
    verdict.later_phase = Recurrence::Phase::kChurn;
  } else if (!goes_on && most_rounds != 1) {
    // It stopped early: a few shapes, each met once.
    Recurrence::Group& first = verdict.warm_up;
    const Recurrence::Group later = std::exchange(verdict.later, {});
    first.members.insert(first.members.end(), later.members.begin(), later.members.end());
    std::ranges::sort(first.members);
    first.added += later.added;
    first.rounds += later.rounds;
  }
  verdict.phases.assign(occasions.size(), Recurrence::Phase::kWarmUp);
  for (const size_t member : verdict.later.members) verdict.phases[member] = verdict.later_phase;
  return verdict;
}

}  // namespace

ShapeFacts ShapeFacts::of(const Selection& selection) {
  const auto& tuning = selection.shared<Tuning>();
  const auto& compilations = selection.shared<Compilations>();
  ShapeFacts facts;
  for (const CompilerRemark& remark : selection.profile().python.remarks) {
    if (remark.topic == CompilerRemark::Topic::kGraphBreak)
      facts.graph_breaks.emplace(remark.source, remark.reason);
  }
  if (tuning.episodes.empty() && compilations.entries.empty()) return facts;
  const auto& activity = selection.shared<Activity>();
  const IntervalSet in_steps =
      IntervalSet::of(selection.windows()).without(IntervalSet::unite(activity.exposed_input()));
  // Compiling costs nothing while a device has real work.
  IntervalSet exposed = in_steps;
  for (const Activity::OnDevice& device : activity.devices) {
    exposed = exposed.without(device.busy.without(tuning.lost));
  }
  add_episodes(selection, in_steps.without(compilations.time), facts);
  add_compilations(selection, exposed, facts);
  return facts;
}

void ShapeFacts::merge(ShapeFacts&& other) {
  merge_sorted(episodes, std::move(other.episodes), &Occasion::order);
  graph_breaks.merge(other.graph_breaks);
  merge_sorted(compilations, std::move(other.compilations), &Occasion::order);
}

WideDuration ShapeFacts::tuning_in(const StepRow& step) const {
  const auto own = std::ranges::lower_bound(episodes, step.order(), {}, [](const Episode& each) {
    return std::tie(each.participant.number, each.place.file, each.place.start);
  });
  WideDuration sum{};
  for (auto episode = own; episode != episodes.end() && episode->place.file == step.place.file &&
                           episode->place.start < step.place.end;
       ++episode) {
    sum += episode->added;
  }
  return sum;
}

Recurrence Recurrence::of_tuning(const ShapeFacts& facts, const StepFacts& steps) {
  std::vector<const Occasion*> occasions;
  std::vector<std::string_view> devices;
  for (const ShapeFacts::Episode& episode : facts.episodes) {
    occasions.push_back(&episode);
    devices.emplace_back(episode.device);
  }
  return judge_recurrence(occasions, devices, true, steps);
}

Recurrence Recurrence::of_compiling(const ShapeFacts& facts, const StepFacts& steps) {
  std::vector<const Occasion*> occasions;
  std::vector<std::string_view> stages;
  for (const ShapeFacts::Compilation& compilation : facts.compilations) {
    occasions.push_back(&compilation);
    stages.emplace_back(compilation.is_trace ? "trace" : "compile");
  }
  return judge_recurrence(occasions, stages, false, steps);
}

}  // namespace opscope
