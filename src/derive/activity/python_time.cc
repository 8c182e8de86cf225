#include "derive/activity/python_time.h"

#include "base/hash_map.h"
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

// When no op runs, and nothing else that has a name of its own.
IntervalSet time_in_no_op(const Selection& selection) {
  const Profile& profile = selection.profile();
  const auto& activity = selection.shared<Activity>();
  const auto& host = selection.shared<HostStates>();
  std::vector<IntervalSet> busy{activity.compile, activity.profiler, activity.exchange};
  for (const HostState state :
       {HostState::kCopy, HostState::kLaunch, HostState::kOp, HostState::kWait}) {
    busy.push_back(host.during(state));
  }
  for (const Track& track : profile.tracks) {
    if (!makes_steps(profile, track)) continue;
    busy.push_back(covered_by(track, [&](EventIndex event) {
      return track.feeds_pipeline[event] && profile.label_of(track, event).kind == Kind::kOp;
    }));
  }
  return IntervalSet::of({{{}, profile.length}}).without(IntervalSet::unite(std::move(busy)));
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

void add_samples(const Selection& selection, std::vector<Piece>& pieces) {
  const Profile& profile = selection.profile();
  IntervalSet collecting;
  for (const PythonSample& sample : profile.python.samples) {
    if (sample.cause == PythonCause::kGc) collecting.append(sample.time);
  }
  const IntervalSet free = time_in_no_op(selection);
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
        .add({sample.time, sample.track, strings[sample.source], strings[sample.function],
              strings[sample.callee], sample.cause, !is_framework},
             pieces);
  }
}

// XLA's tracer writes "$train.py:12 load", with no folder to tell whose file that is. There, the
// outermost frame stands for the program's line.
std::vector<std::string_view> outermost_frames(const Profile& profile, const Track& track) {
  std::vector<std::string_view> outermost(track.size());
  for (EventIndex event = 0; event < outermost.size(); ++event) {
    const std::string_view name = profile.strings[profile.label_of(track, event).name];
    if (track.parent[event] != kNone) outermost[event] = outermost[track.parent[event]];
    if (outermost[event].empty() && name.starts_with('$') && contains(name, ".py:"))
      outermost[event] = name.substr(1);
  }
  return outermost;
}

void add_stacks(const Selection& selection, std::vector<Piece>& pieces) {
  const Profile& profile = selection.profile();
  const StringPool& strings = profile.strings;
  HashMap<StringId, std::string_view> functions;
  std::vector<PythonCause> causes;
  bool has_frames = false;
  for (const Label& label : profile.labels) {
    const std::string_view name = label.kind == Kind::kPython ? strings[label.name] : "";
    if (label.source != 0 && contains(name, "): "))
      functions[label.source] = after_last(name, "): ");
    has_frames = has_frames || name.starts_with('$') || !functions.empty();
    causes.push_back(name.empty() ? PythonCause::kCode : cause_in_frame(name));
  }
  if (!has_frames) return;
  const auto& lines = selection.shared<SourceLines>();
  PieceCutter cutter(
      time_in_no_op(selection).without(selection.shared<HostStates>().during(HostState::kRuntime)));
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!makes_steps(profile, track)) continue;
    const auto outermost =
        functions.empty() ? outermost_frames(profile, track) : std::vector<std::string_view>();
    for_each_self_interval(
        track, [](EventIndex) { return true; },
        [&](EventIndex event, Interval own) {
          const Label& label = profile.label_of(track, event);
          const StringId line = lines.line_of({id, event});
          Piece piece{own,
                      id,
                      strings[line],
                      functions.contains(line) ? functions.at(line) : "",
                      label.kind == Kind::kPython && label.source == 0 ? strings[label.name] : "",
                      causes[track.label[event]]};
          if (!outermost.empty()) {
            piece.source = before_first(outermost[event], " ");
            piece.function = after_last(outermost[event], " ");
          }
          piece.stands_out = piece.cause != PythonCause::kCode;
          if (!piece.source.empty()) cutter.add(piece, pieces);
        });
  }
}

}  // namespace

PythonTime PythonTime::of(const Selection& selection) {
  PythonTime found;
  (selection.profile().python.samples.empty() ? add_stacks : add_samples)(selection, found.pieces);
  std::ranges::stable_sort(found.pieces, {}, [](const Piece& piece) { return piece.time.start; });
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
