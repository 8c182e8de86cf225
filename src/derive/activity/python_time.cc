#include "derive/activity/python_time.h"

#include "base/hash_map.h"
#include "base/sequence_map.h"
#include "base/text/text.h"
#include "derive/activity/activity.h"
#include "derive/activity/host_states.h"
#include "derive/activity/source_lines.h"
#include "import/names/model_scopes.h"
#include "model/sweep.h"

namespace opscope {
namespace {

using namespace std::chrono_literals;
using Piece = PythonTime::Piece;

// No framework takes this long from one op to the next.
constexpr Duration kLongGap = 10ms;

bool makes_steps(const Profile& profile, const Track& track) {
  const auto is_own = [&](LabelId id) {
    const Label& label = profile.labels[id];
    return profile.steps.empty() || profile.steps.front().inferred
               ? label.op != kNone || label.kind == Kind::kCall
               : label.kind == Kind::kStepMarker;
  };
  return track.on_host() && std::ranges::any_of(track.label, is_own);
}

// What is left of `time` when no op runs, and nothing else that has a name of its own.
IntervalSet in_no_op(const Selection& selection, IntervalSet time) {
  const Profile& profile = selection.profile();
  const auto& activity = selection.shared<Activity>();
  const auto& host = selection.shared<HostStates>();
  for (const IntervalSet* named : {&activity.compile, &activity.profiler, &activity.exchange}) {
    time = time.without(*named);
  }
  for (const HostState state :
       {HostState::kCopy, HostState::kLaunch, HostState::kOp, HostState::kWait}) {
    time = time.without(host.during(state));
  }
  std::vector<IntervalSet> in_pipeline;
  for (const Track& track : profile.tracks) {
    if (!makes_steps(profile, track)) continue;
    in_pipeline.push_back(covered_by(track, [&](EventIndex event) {
      return track.feeds_pipeline[event] && profile.label_of(track, event).kind == Kind::kOp;
    }));
  }
  return time.without(IntervalSet::unite(std::move(in_pipeline)));
}

class PieceCutter {
 public:
  explicit PieceCutter(IntervalSet free) : free_(std::move(free)) {}

  // Keeps the parts of it that are free.
  void add(Piece piece, std::vector<Piece>& pieces) {
    const Interval whole = piece.time;
    const bool is_own = piece.stands_out;
    for (const Interval& gap : cursor_.overlapping(whole)) {
      piece.time = {std::max(gap.start, whole.start), std::min(gap.end, whole.end)};
      piece.stands_out = is_own || gap.length() >= kLongGap;
      pieces.push_back(piece);
    }
  }

 private:
  IntervalSet free_;
  IntervalCursor cursor_{free_};
};

void add_samples(const Selection& selection, PythonTime& found) {
  const Profile& profile = selection.profile();
  IntervalSet collecting;
  for (const PythonSample& sample : profile.python.samples) {
    if (sample.cause == PythonCause::kGc) collecting.append(sample.time);
  }
  const IntervalSet free = in_no_op(selection, IntervalSet::of({{{}, profile.length}}));
  const IntervalSet rest = free.without(collecting);
  // A program's own label looks like the framework's runtime, so only its callee tells them apart.
  PieceCutter in_framework(
      rest.without(selection.shared<HostStates>().during(HostState::kRuntime)));
  PieceCutter in_program(rest);
  PieceCutter in_collector(free);
  for (const PythonSample& sample : profile.python.samples) {
    const StringPool& strings = profile.strings;
    const bool is_framework =
        sample.cause != PythonCause::kGc && is_framework_function(strings[sample.callee]);
    (sample.cause == PythonCause::kGc ? in_collector
     : is_framework                   ? in_framework
                                      : in_program)
        .add({sample.time, sample.track, static_cast<std::uint32_t>(found.sites.size()),
              !is_framework},
             found.pieces);
    found.sites.push_back(
        {strings[sample.source], strings[sample.function], strings[sample.callee], sample.cause});
  }
}

// XLA's tracer writes "$train.py:12 load", with no folder to tell whose file that is. There, the
// outermost frame stands for the program's line.
std::vector<StringId> outermost_frames(const Profile& profile, const Track& track) {
  std::vector<StringId> outermost(track.size());
  for (EventIndex event = 0; event < outermost.size(); ++event) {
    const StringId name = profile.label_of(track, event).name;
    if (track.parent[event] != kNone) outermost[event] = outermost[track.parent[event]];
    if (outermost[event] == 0 && profile.strings[name].starts_with('$') &&
        contains(profile.strings[name], ".py:"))
      outermost[event] = name;
  }
  return outermost;
}

void add_stacks(const Selection& selection, PythonTime& found) {
  const Profile& profile = selection.profile();
  const StringPool& strings = profile.strings;
  HashMap<StringId, std::string_view> functions;
  bool has_frames = false;
  for (const Label& label : profile.labels) {
    const std::string_view name = label.kind == Kind::kPython ? strings[label.name] : "";
    if (label.source != 0 && contains(name, "): "))
      functions[label.source] = after_last(name, "): ");
    has_frames = has_frames || name.starts_with('$') || !functions.empty();
  }
  if (!has_frames) return;
  const auto site_of = [&](const Label& label, StringId line) {
    const std::string_view name = label.kind == Kind::kPython ? strings[label.name] : "";
    PythonTime::Site site{strings[line], functions.contains(line) ? functions.at(line) : "",
                          label.source == 0 ? name : "",
                          name.empty() ? PythonCause::kCode : cause_in_frame(name)};
    if (functions.empty()) {
      site.source = before_first(strings[line].substr(1), " ");
      site.function = after_last(strings[line].substr(1), " ");
    }
    return site;
  };
  const auto& lines = selection.shared<SourceLines>();
  SequenceMap<std::optional<std::uint32_t>> sites;
  const IntervalSet outside =
      IntervalSet::of({{{}, profile.length}})
          .without(selection.shared<HostStates>().during(HostState::kRuntime));
  PieceCutter cutter(in_no_op(selection, outside));
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!makes_steps(profile, track)) continue;
    const auto outermost =
        functions.empty() ? outermost_frames(profile, track) : std::vector<StringId>();
    for_each_self_interval(
        track, [](EventIndex) { return true; },
        [&](EventIndex event, Interval own) {
          const StringId line = functions.empty() ? outermost[event] : lines.line_of({id, event});
          if (line == 0) return;
          auto& site = sites[std::uint64_t{track.label[event]} << 32 | line];
          if (!site) {
            site = found.sites.size();
            found.sites.push_back(site_of(profile.label_of(track, event), line));
          }
          cutter.add({own, id, *site, found.sites[*site].cause != PythonCause::kCode},
                     found.pieces);
        });
  }
}

}  // namespace

PythonTime PythonTime::of(const Selection& selection) {
  PythonTime found;
  (selection.profile().python.samples.empty() ? add_stacks : add_samples)(selection, found);
  sort_nearly_sorted(found.pieces,
                     [](const Piece& a, const Piece& b) { return a.time.start < b.time.start; });
  return found;
}

// A sample is taken as its stretch ends, so it says nothing of a short event inside that.
StringId sampled_line(const Profile& profile, Interval time) {
  const std::vector<PythonSample>& samples = profile.python.samples;
  const auto later =
      std::ranges::upper_bound(samples, time.start + (time.length() / 2), {},
                               [](const PythonSample& each) { return each.time.start; });
  if (later == samples.begin()) return 0;
  const PythonSample& sample = *std::prev(later);
  const bool is_sure =
      sample.time.end > time.start && (sample.time.end <= time.end || time.length() >= 2ms);
  return is_sure ? sample.source : 0;
}

}  // namespace opscope
