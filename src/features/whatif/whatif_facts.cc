#include "features/whatif/whatif_facts.h"

#include <algorithm>

#include "base/error.h"
#include "base/median.h"
#include "base/text/text.h"
#include "derive/activity/activity.h"
#include "derive/activity/host_states.h"
#include "derive/selection/option_values.h"
#include "model/sweep.h"
#include "simulate/critical_path.h"

namespace opscope {
namespace {

constexpr double kUsualSpeedUp = 2;

struct SpeedupValue {
  static constexpr const char* kPython = "float";
  static std::optional<double> parse(std::string_view text) {
    if (text.ends_with('x')) text.remove_suffix(1);
    return NumberValue{1, INFINITY}.parse(text);
  }
  static std::string expected() { return "a number from 1 up, or inf"; }
};

std::vector<std::string> names_of_causes() {
  std::vector<std::string> names;
  for (const Remedy remedy : kRemedies) names.emplace_back(name_of(remedy));
  names.insert(names.end(), {"stragglers", "imbalance"});
  return names;
}

struct RanksValue {
  static constexpr const char* kPython = "int | Iterable[int]";
  static std::optional<std::vector<std::int64_t>> parse(std::string_view text) {
    std::vector<std::int64_t> ranks;
    for (const std::string& item : items_in(text)) {
      const std::optional<std::int64_t> rank = parse_number<std::int64_t>(item);
      if (!rank) return std::nullopt;
      ranks.push_back(*rank);
    }
    return ranks;
  }
  static std::string expected() { return "ranks such as 0,6"; }
};

constexpr Option kSpeedup{
    "speedup", "FACTOR",
    "How many times as fast what --match names would be: 2 unless told, or inf. "
    "Without --match, every kernel",
    SpeedupValue{}};
constexpr Option kWithout{"without", "CAUSE,...",
                          "Remove the time lost to input, compile, eager, communication, copies, "
                          "sync, launch, stalls, queued, device-copies, stragglers or imbalance",
                          NamesValue{names_of_causes}};
constexpr Option kOnRanks{
    "on-ranks", "RANK,...",
    "Change only these ranks of the job. Without --match, --speedup then means all that they do",
    RanksValue{}};
constexpr Option kNetwork{"network", "FACTOR",
                          "How many times as fast the collectives' transfers would be, as 2 or 0.5",
                          NumberValue{0.001, INFINITY}};
constexpr Option kOverlap{
    "overlap", "", "Whether communication would run beside the computation, or as it was recorded",
    ChoiceValue{"recorded,full"}, "recorded"};

// By thread and event: whether it is a matching op, or runs inside one and so is part of it.
using Matches = std::vector<std::vector<bool>>;

Matches find_matches(const Selection& selection) {
  const Profile& profile = selection.profile();
  Matches all;
  for (const Track& track : profile.tracks) {
    std::vector<bool>& matches = all.emplace_back(track.on_host() ? track.size() : 0);
    for (EventIndex event = 0; event < matches.size(); ++event) {
      const OpId op = profile.label_of(track, event).op;
      matches[event] = (op != kNone && selection.matches_op(op)) ||
                       (track.parent[event] != kNone && matches[track.parent[event]]);
    }
  }
  return all;
}

// When the host computes, and only in matching ops. An op that launches is faster on its device.
IntervalSet matching_host_time(const Selection& selection, const Matches& matches,
                               WideDuration& matched) {
  const Profile& profile = selection.profile();
  const auto& host = selection.shared<HostStates>();
  std::vector<IntervalSet> matching(profile.tracks.size());
  std::vector<IntervalSet> others(profile.tracks.size());
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host()) continue;
    const auto is_op = [&](EventIndex event) {
      return profile.label_of(track, event).op != kNone && !track.feeds_pipeline[event];
    };
    for_each_self_interval(track, is_op, [&](EventIndex event, Interval own) {
      const HostState state = host.of_event({id, event});
      if (state > HostState::kOp) return;
      const bool is_faster = matches[id][event] && state == HostState::kOp;
      (is_faster ? matching : others)[id].append(own);
      if (is_faster && selection.in_steps(track, event)) matched += own.length();
    });
  }
  return IntervalSet::unite(std::move(matching)).without(IntervalSet::unite(std::move(others)));
}

// The part of the waits for input that a faster pipeline would do away with. In each step, the
// pipeline sheds the share of its busy time that the matching ops have of all its ops' time.
IntervalSet shortened_waits(const Selection& selection, const Matches& matches, double speedup,
                            WideDuration& matched) {
  const Profile& profile = selection.profile();
  const std::vector<Interval> windows = selection.windows();
  std::vector<std::array<WideDuration, 2>> op_time(windows.size());  // Of the others, and of those.
  std::vector<Interval> busy;
  std::vector<Interval> stages;  // Those that match as a whole.
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    for (EventIndex event = 0; track.on_host() && event < track.size(); ++event) {
      const Kind kind = profile.label_of(track, event).kind;
      const Interval time = track.interval(event);
      if (matches[id][event] && (kind == Kind::kIterator || kind == Kind::kInputWait))
        stages.push_back(time);
      if (kind != Kind::kOp || !track.feeds_pipeline[event]) continue;
      busy.push_back(time);
      const auto window = std::ranges::upper_bound(windows, time.start, {}, &Interval::end);
      if (window != windows.end())
        op_time[window - windows.begin()][matches[id][event] ? 1 : 0] += track.self[event];
    }
  }
  const IntervalSet in_ops = IntervalSet::of(std::move(busy));
  const IntervalSet in_stages = IntervalSet::of(std::move(stages));
  IntervalSet removed;
  for (size_t i = 0; i < windows.size(); ++i) {
    const double part = share(op_time[i][1], op_time[i][0] + op_time[i][1]);
    const auto own = std::max<std::chrono::duration<double, std::pico>>(
        in_ops.length_within(windows[i]) * part, in_stages.length_within(windows[i]));
    matched += std::chrono::round<Duration>(own);
    auto shed = std::chrono::round<Duration>(own * (1 - 1 / speedup));
    for (const Interval& wait : selection.shared<Activity>().input.overlapping(windows[i])) {
      const Duration start = std::max(wait.start, windows[i].start);
      const Duration cut = std::min(shed, std::min(wait.end, windows[i].end) - start);
      removed.append({start, start + cut});
      shed -= cut;
    }
  }
  return removed;
}

void speed_up(const Selection& selection, double speedup, bool is_whole_rank, Change& change,
              WideDuration& matched) {
  const Profile& profile = selection.profile();
  const std::vector<Dependencies::Work>& work = selection.shared<Dependencies>().work;
  // With no pattern it is the devices that are faster, or else the host.
  const bool has_match = !selection.request().filter.match.empty();
  Matches matches;
  if (has_match || work.empty()) {
    matches = find_matches(selection);
    change.scaled_host_time = matching_host_time(selection, matches, matched);
    change.host_scale = 1 / speedup;
  }
  if (is_whole_rank && !has_match) {
    change.scaled_host_time = IntervalSet::of({{{}, profile.length}});
    change.host_scale = 1 / speedup;
  }
  if (has_match) {
    change.removed_host_time =
        change.removed_host_time.united_with(shortened_waits(selection, matches, speedup, matched));
  }
  const auto is_faster = [&selection, &profile, has_match,
                          matches = std::move(matches)](EventRef event) {
    const Track& track = profile.tracks[event.track];
    if (!has_match) return profile.label_of(event).kind == Kind::kKernel;
    if (track.on_host()) return static_cast<bool>(matches[event.track][event.index]);
    const EventRef op = track.origin[event.index].execution;
    return selection.matches_work(track, event.index) || (op && matches[op.track][op.index]);
  };
  for (const Dependencies::Work& item : work) {
    if (item.step != kNone && is_faster(item.event) &&
        selection.in_steps(profile.tracks[item.event.track], item.event.index)) {
      matched += item.time.length();
    }
  }
  change.scale_of_work = [is_faster, speedup,
                          rest = std::move(change.scale_of_work)](EventRef event) {
    return rest(event) / (is_faster(event) ? speedup : 1);
  };
}

std::string_view name_on_path(const Profile& profile, const PathSpan& span) {
  if (!span.event) return span.on_device ? "(launch latency)" : "(Python or untraced)";
  if (profile.label_of(span.event).kind == Kind::kStepMarker) return "(Python or untraced)";
  const OpId op =
      span.on_device ? profile.tracks[span.event.track].origin[span.event.index].op : kNone;
  return op == kNone ? display_name(profile, span.event) : profile.strings[profile.ops[op].name];
}

std::vector<std::optional<std::int64_t>> step_numbers(const Selection& selection) {
  const std::vector<Step>& steps = selection.profile().steps;
  std::vector<std::optional<std::int64_t>> numbers(steps.empty() ? 1 : 0);
  for (std::uint32_t step = 0; step < steps.size(); ++step) {
    if (selection.has_step(step)) numbers.emplace_back(steps[step].number);
  }
  return numbers;
}

}  // namespace

std::vector<OptionSpec> Hypothesis::options() {
  return {kSpeedup, kWithout, kOnRanks, kNetwork, kOverlap};
}

Hypothesis Hypothesis::of(const Request& request) {
  const Options& options = request.options;
  const std::vector<std::string> causes = kWithout.in(options).value_or(std::vector<std::string>());
  Hypothesis hypothesis{.on_ranks = kOnRanks.in(options).value_or(std::vector<std::int64_t>()),
                        .without_stragglers = std::ranges::count(causes, "stragglers") > 0,
                        .without_imbalance = std::ranges::count(causes, "imbalance") > 0,
                        .network = kNetwork.in(options).value_or(1),
                        .overlaps = kOverlap.in(options) == "full"};
  for (const std::string& cause : causes) {
    const auto* found =
        std::ranges::find(kRemedies, cause, [](Remedy each) { return name_of(each); });
    if (found != kRemedies.end()) hypothesis.without.push_back(*found);
  }
  const bool implies_one =
      !request.filter.match.empty() || (!hypothesis.on_ranks.empty() && hypothesis.without.empty());
  hypothesis.speedup = kSpeedup.in(options).value_or(implies_one ? kUsualSpeedUp : 1);
  return hypothesis;
}

Prediction Prediction::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const Hypothesis hypothesis = Hypothesis::of(selection.request());
  Prediction prediction;
  Change change;
  if (hypothesis.on_ranks.empty() || std::ranges::count(hypothesis.on_ranks, profile.rank) > 0) {
    change = change_without(selection, hypothesis.without);
    if (hypothesis.speedup > 1)
      speed_up(selection, hypothesis.speedup, !hypothesis.on_ranks.empty(), change,
               prediction.matched);
  }
  change.overlaps_communication = hypothesis.overlaps;
  prediction.skeletons.files.emplace_back(profile.file_number, skeleton_of(selection, change));
  return prediction;
}

void Prediction::merge(Prediction&& other) {
  skeletons.merge(std::move(other.skeletons));
  matched += other.matched;
}

PathFacts PathFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const std::vector<Interval> windows = selection.windows();
  if (windows.empty()) return {};
  std::vector<std::pair<Duration, size_t>> lengths;
  lengths.reserve(windows.size());
  for (const Interval& window : windows) lengths.emplace_back(window.length(), lengths.size());
  const size_t middle = lower_median_of(std::move(lengths)).second;
  const Interval median = windows[middle];
  const auto number = step_numbers(selection)[middle];

  PathFacts facts;
  std::array<HashMap<std::string_view, WideDuration>, 2> totals;
  for (const PathSpan& span : critical_path(selection)) {
    const Side side = span.on_device ? Side::kDevice : Side::kHost;
    const std::string_view name = name_on_path(profile, span);
    totals[static_cast<size_t>(side)][name] += span.time.length();
    const Interval shown{std::max(span.time.start, median.start),
                         std::min(span.time.end, median.end)};
    if (shown.start >= shown.end || selection.request().is_brief) continue;
    const auto track = span.event ? std::optional(span.event.track) : std::nullopt;
    facts.spans.push_back({selection.place_of(shown, track), number, side, std::string(name)});
  }
  for (const Side side : {Side::kDevice, Side::kHost}) {
    for (const auto& [name, total] : totals[static_cast<size_t>(side)]) {
      facts.totals[{side, std::string(name)}] = total;
    }
  }
  return facts;
}

void PathFacts::merge(PathFacts&& other) {
  merge_values(totals, std::move(other.totals));
  merge_sorted(spans, std::move(other.spans),
               [](const Span& span) { return std::pair(span.place.file, span.place.start); });
}

}  // namespace opscope
