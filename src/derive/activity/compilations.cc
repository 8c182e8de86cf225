#include "derive/activity/compilations.h"

#include <algorithm>

#include "base/text/text.h"
#include "import/names/compilers.h"
#include "import/names/frameworks.h"

namespace opscope {
namespace {

// What a compilation leads to starts within a few events of its end.
constexpr EventIndex kEventsToFollow = 256;

// An outermost compile event, and what is open around it on its thread.
struct MarkedCompile {
  Interval time;
  EventRef event;
  EventIndex call = kNone;  // The outermost.
  EventIndex op = kNone;    // Directly around it.
  bool ran_before = false;
};

void find_marks_on(const Profile& profile, TrackId id, std::vector<MarkedCompile>& marks) {
  const Track& track = profile.tracks[id];
  HashSet<StringId> called;
  EventIndex call = kNone;
  bool ran_before = false;
  Duration covered_until = Duration::min();
  for (EventIndex event = 0; event < track.size(); ++event) {
    const Label& label = profile.label_of(track, event);
    if (label.kind != Kind::kCall && label.kind != Kind::kCompile) continue;
    if (track.start[event] < covered_until || track.feeds_pipeline[event]) continue;
    if (call != kNone && track.start[event] >= track.end(call)) call = kNone;
    if (label.kind == Kind::kCompile) {
      const EventIndex parent = track.parent[event];
      const bool in_op = parent != kNone && profile.label_of(track, parent).kind == Kind::kOp;
      marks.push_back({track.interval(event), EventRef{id, event}, call, in_op ? parent : kNone,
                       call != kNone && ran_before});
      covered_until = track.end(event);
    } else if (call == kNone) {
      call = event;
      ran_before = !called.insert(label.name).second;
    }
  }
}

// A compiler's helper threads work within the time of the thread that asked.
std::vector<MarkedCompile> find_marks(const Profile& profile) {
  std::vector<MarkedCompile> all;
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    if (profile.tracks[id].on_host()) find_marks_on(profile, id, all);
  }
  std::ranges::stable_sort(all, {}, [](const MarkedCompile& mark) {
    return std::pair(mark.time.start, -mark.time.end);
  });
  std::vector<MarkedCompile> marks;
  for (const MarkedCompile& mark : all) {
    if (marks.empty() || marks.back().time.end <= mark.time.start) {
      marks.push_back(mark);
    } else {
      marks.back().time.end = std::max(marks.back().time.end, mark.time.end);
    }
  }
  return marks;
}

// The first event soon after `time` that has such a name.
EventIndex soon_after(const Profile& profile, const Track& track, Duration time,
                      const NameSet& wanted) {
  const auto first =
      static_cast<EventIndex>(std::ranges::lower_bound(track.start, time) - track.start.begin());
  for (EventIndex event = first; event < track.size() && event - first < kEventsToFollow; ++event) {
    if (wanted.has(profile.strings[profile.label_of(track, event).name])) return event;
  }
  return kNone;
}

void name_after_region(const Profile& profile, Compilations::Entry& entry) {
  const Track& track = profile.tracks[entry.track];
  const EventIndex event = soon_after(profile, track, entry.time.end, names::kCompiledRegions);
  const names::CompiledRegion region =
      event == kNone
          ? names::CompiledRegion()
          : names::CompiledRegion::named(profile.strings[profile.label_of(track, event).name]);
  entry.function = region.function;
  entry.ran_before = region.is_recompiled;
}

Compilations::Entry describe_mark(const Profile& profile, const MarkedCompile& mark) {
  const Track& track = profile.tracks[mark.event.track];
  const auto name_at = [&](EventIndex event) {
    return profile.strings[profile.label_of(track, event).name];
  };
  Compilations::Entry entry{.function = "(unnamed)",
                            .is_trace = names::kTracingEvents.has(name_at(mark.event.index)),
                            .time = mark.time,
                            .track = mark.event.track,
                            .ran_before = mark.ran_before};
  if (mark.call != kNone) {
    entry.function = names::function_of_call(name_at(mark.call));
  } else if (conventions_of(profile.framework).runs_compiled_regions) {
    name_after_region(profile, entry);
    return entry;
  } else if (mark.op != kNone) {
    entry.function = profile.strings[profile.ops[profile.label_of(track, mark.op).op].name];
  }
  // TensorFlow first turns the op's graph into XLA's.
  if (mark.op != kNone && !entry.is_trace) entry.time.start = track.start[mark.op];
  // It optimises a newly traced graph before it runs it.
  if (mark.call != kNone && entry.is_trace) {
    const EventIndex run = soon_after(profile, track, mark.time.end, names::kGraphExecutions);
    if (run != kNone && track.start[run] < track.end(mark.call)) entry.time.end = track.start[run];
  }
  return entry;
}

bool share_a_call(const MarkedCompile& left, const MarkedCompile& right) {
  return left.event.track == right.event.track && left.call == right.call && left.op == right.op &&
         (left.call != kNone || left.op != kNone);
}

}  // namespace

Compilations Compilations::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  if (std::ranges::count(profile.labels, Kind::kCompile, &Label::kind) == 0) return {};
  Compilations found;
  const auto add = [&](Entry entry) {
    if (!found.entries.empty()) {
      entry.time.start = std::max(entry.time.start, found.entries.back().time.end);
    }
    if (entry.time.start < entry.time.end) found.entries.push_back(std::move(entry));
  };
  const std::vector<MarkedCompile> marks = find_marks(profile);
  for (size_t i = 0; i < marks.size(); ++i) {
    const MarkedCompile& mark = marks[i];
    Entry entry = describe_mark(profile, mark);
    if (names::kGradientCompilations.has(profile.strings[profile.label_of(mark.event).name]) &&
        !found.entries.empty()) {
      const Entry& forward = found.entries.back();
      entry.function = std::string(before_first(forward.function, " backward")) + " backward";
      entry.ran_before = forward.ran_before;
    }
    const bool continues = i > 0 && share_a_call(marks[i - 1], mark) && !found.entries.empty();
    if (continues && found.entries.back().is_trace == entry.is_trace) {
      found.entries.back().time.end = std::max(found.entries.back().time.end, entry.time.end);
      continue;
    }
    const bool was_tracing =
        mark.call != kNone && conventions_of(profile.framework).traces_unmarked;
    if (was_tracing && continues) found.entries.back().time.end = entry.time.start;
    if (was_tracing && !continues) {
      const Duration call_start = profile.tracks[entry.track].start[mark.call];
      if (entry.is_trace) entry.time.start = call_start;
      add({entry.function, true, {call_start, entry.time.start}, entry.track, entry.ran_before});
    }
    add(std::move(entry));
  }
  for (const Entry& entry : found.entries) found.time.append(entry.time);
  return found;
}

}  // namespace opscope
