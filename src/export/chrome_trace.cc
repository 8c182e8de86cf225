#include "export/chrome_trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text/units.h"
#include "export/nested_lanes.h"
#include "export/tensorflow_timeline.h"
#include "export/trace_writer.h"
#include "model/flows.h"

namespace opscope {
namespace {

size_t count_participants(std::span<const Profile> profiles) {
  std::set<std::uint32_t> numbers;
  for (const Profile& profile : profiles) numbers.insert(profile.participant);
  return numbers.size();
}

std::string name_of_participant(const Profile& profile) {
  if (profile.rank) return fmt::format("rank {}", *profile.rank);
  return profile.host.empty() ? fmt::format("host {}", profile.participant) : profile.host;
}

class ProfileWriter {
 public:
  ProfileWriter(TraceWriter& trace, const TraceOptions& options, bool names_hosts)
      : trace_(trace), options_(options), names_hosts_(names_hosts) {}

  void write(const Profile& profile, WideDuration start) {
    profile_ = &profile;
    start_ = start;
    lanes_.assign(profile.tracks.size(), {});
    tids_.assign(profile.tracks.size(), {});
    for (TrackId track = 0; track < profile.tracks.size(); ++track) write_track(track);
    for (const Mark& mark : profile.marks) {
      if (!mark.is_flow()) write_mark(mark);
    }
    write_counters();
    if (options_.show_memory) write_memory();
    if (!options_.show_dataflow) return;
    std::ranges::any_of(profile.marks, &Mark::is_flow) ? write_flows() : write_launches();
  }

  std::vector<Warning> warnings() const {
    std::vector<Warning> warnings;
    if (unpaired_ > 0) {
      warnings.push_back(
          {"unpaired-flow",
           count_of(unpaired_, "flow event") + " left out for lack of the arrow's other end.",
           unpaired_});
    }
    if (backward_ > 0) {
      warnings.push_back(
          {"backward-flow",
           count_of(backward_, "arrow") + " left out: the target is over before the arrow starts.",
           backward_});
    }
    return warnings;
  }

 private:
  struct ArrowEnd {
    EventRef event;
    Duration time;
    std::string_view arguments;
  };

  // The files of one participant share their processes and threads.
  std::int64_t pid_named(const std::string& name) {
    const auto [entry, is_new] = pids_.try_emplace({profile_->participant, name}, pids_.size() + 1);
    if (is_new) {
      trace_.name_process(entry->second,
                          names_hosts_ ? name_of_participant(*profile_) + " " + name : name);
    }
    return entry->second;
  }

  std::int64_t pid_of(TrackId track) {
    return pid_named(profile_->processes[profile_->tracks[track].process]);
  }

  std::int64_t tid_of(TrackId track, std::uint32_t lane) {
    std::vector<std::int64_t>& known = tids_[track];
    const std::string& name = profile_->tracks[track].name;
    while (known.size() <= lane) {
      const std::int64_t pid = pid_of(track);
      const std::uint32_t namesake = namesakes_[{profile_->file_number, pid, name}]++;
      const auto [entry, is_new] = threads_.try_emplace({pid, name, namesake}, threads_.size() + 1);
      if (is_new) trace_.name_thread(pid, entry->second, name);
      known.push_back(entry->second);
    }
    return known[lane];
  }

  TracePoint point_on(EventRef event, Duration time) {
    const std::vector<std::uint32_t>& lanes = lanes_[event.track];
    return {pid_of(event.track), tid_of(event.track, lanes.empty() ? 0 : lanes[event.index]),
            start_ + time};
  }

  void write_arguments(TrackId track, std::string_view arguments, JsonWriter& json) const {
    const auto& decoder = profile_->tracks[track].decoder;
    if (decoder && !arguments.empty()) decoder->write(arguments, json.key("args"));
  }

  void write_track(TrackId id) {
    const Track& track = profile_->tracks[id];
    const bool is_async = track.role == Track::Role::kAsync;
    if (!is_async) lanes_[id] = nested_lanes(track);
    const std::int64_t pid = pid_of(id);
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Label& label = profile_->label_of(track, event);
      const std::string_view category = profile_->strings[label.category];
      const std::string_view name = profile_->strings[label.name];
      TracePoint at{pid, tid_of(id, lanes_[id].empty() ? 0 : lanes_[id][event]),
                    start_ + track.start[event]};
      JsonWriter& json = trace_.begin(is_async ? 'b' : 'X', category, name, at);
      if (is_async) json.key("id").integer(++last_id_);
      if (!is_async) json.key("dur").microseconds(track.duration[event]);
      if (track.decoder) track.decoder->write(track.arguments[event], json.key("args"));
      json.end_object();
      if (!is_async) continue;
      at.time += track.duration[event];
      trace_.begin('e', category, name, at).key("id").integer(last_id_).end_object();
    }
  }

  void write_mark(const Mark& mark) {
    const StringPool& strings = profile_->strings;
    JsonWriter& json =
        trace_.begin(mark.phase, strings[mark.category], strings[mark.name],
                     {pid_of(mark.track), tid_of(mark.track, 0), start_ + mark.time});
    if (mark.id != 0) {
      // Each file numbers its own objects.
      const auto [entry, is_new] =
          ids_.try_emplace((std::uint64_t{profile_->file_number} << 32U) | mark.id, last_id_ + 1);
      if (is_new) ++last_id_;
      json.key("id").integer(entry->second);
    }
    write_arguments(mark.track, mark.arguments, json);
    json.end_object();
  }

  void write_counters() {
    const std::vector<CounterSample>& samples = profile_->counters;
    const auto event_of = [](const CounterSample& s) {
      return std::tuple(s.time, s.process, s.counter);
    };
    for (auto sample = samples.begin(); sample != samples.end();) {
      const CounterSample& first = *sample;
      JsonWriter& json =
          trace_.begin('C', "", profile_->strings[first.counter],
                       {pid_named(profile_->processes[first.process]), 0, start_ + first.time});
      json.key("args").begin_object();
      do {
        // JSON has no NaN, and viewers take a null here for an error.
        if (std::isfinite(sample->value)) {
          json.key(profile_->strings[sample->series]).number(sample->value);
        }
        ++sample;
      } while (sample != samples.end() && event_of(*sample) == event_of(first) &&
               sample->series != first.series);
      json.end_object().end_object();
    }
  }

  void write_memory() {
    for (const Allocation& allocation : profile_->allocations) {
      if (!allocation.in_use_bytes) continue;
      const std::string_view allocator = profile_->strings[allocation.allocator];
      JsonWriter& json = trace_.begin('C', "Memory", allocator,
                                      {pid_named("Allocators"), 0, start_ + allocation.time});
      json.key("args").begin_object().key(allocator).integer(*allocation.in_use_bytes);
      json.end_object().end_object();
    }
  }

  // Viewers take events in order of time, and an end that they meet before its start for an error.
  // So where a device's clock runs ahead, the arrow lands later within its event, if it can.
  void write_arrow(std::string_view category, std::string_view name, const ArrowEnd& from,
                   const ArrowEnd& to) {
    const Interval target = profile_->interval_of(to.event);
    const Duration meant = std::max(to.time, target.start);
    if (from.time > meant && from.time >= target.end) {
      ++backward_;
      return;
    }
    const TracePoint tail = point_on(from.event, from.time);
    const TracePoint head = point_on(to.event, std::max(meant, from.time));
    JsonWriter& json = trace_.begin('s', category, name, tail).key("id").integer(++last_id_);
    write_arguments(from.event.track, from.arguments, json);
    json.end_object();
    trace_.begin('f', category, name, head).key("id").integer(last_id_).key("bp").string("e");
    write_arguments(to.event.track, to.arguments, json);
    json.end_object();
  }

  void write_flows() {
    const std::vector<Mark>& marks = profile_->marks;
    std::vector<bool> is_paired(marks.size());
    for (const auto& [from, to] : flows_of(*profile_)) {
      is_paired[from.mark - marks.data()] = is_paired[to.mark - marks.data()] = true;
      write_arrow(profile_->strings[from.mark->category], profile_->strings[from.mark->name],
                  {from.event, from.mark->time, from.mark->arguments},
                  {to.event, to.mark->time, to.mark->arguments});
    }
    unpaired_ += std::ranges::count_if(marks, &Mark::is_flow) -
                 std::count(is_paired.begin(), is_paired.end(), true);
  }

  void write_launches() {
    const auto at_start = [&](EventRef event) {
      return ArrowEnd{event, profile_->interval_of(event).start};
    };
    for (TrackId id = 0; id < profile_->tracks.size(); ++id) {
      const std::vector<Origin>& origins = profile_->tracks[id].origin;
      for (EventIndex event = 0; event < origins.size(); ++event) {
        const EventRef launch = origins[event].launch;
        if (launch) write_arrow("launch", "launch", at_start(launch), at_start({id, event}));
      }
    }
  }

  TraceWriter& trace_;
  const TraceOptions& options_;
  bool names_hosts_;
  std::map<std::pair<std::uint32_t, std::string>, std::int64_t> pids_;
  // Threads of one process often share a name; the nth of each file is drawn as one.
  std::map<std::tuple<std::uint32_t, std::int64_t, std::string>, std::uint32_t> namesakes_;
  std::map<std::tuple<std::int64_t, std::string, std::uint32_t>, std::int64_t> threads_;
  HashMap<std::uint64_t, std::int64_t> ids_;
  std::int64_t last_id_ = 0;
  std::int64_t unpaired_ = 0;
  std::int64_t backward_ = 0;

  // Of the profile being written.
  const Profile* profile_ = nullptr;
  WideDuration start_{};
  std::vector<std::vector<std::uint32_t>> lanes_;
  std::vector<std::vector<std::int64_t>> tids_;
};

// Times count from the run's first event: viewers hold them as doubles, which round epoch times.
std::vector<Warning> write_events(std::span<const Profile> profiles, const TraceOptions& options,
                                  TraceWriter& trace) {
  const WideDuration earliest = std::ranges::min_element(profiles, {}, &Profile::origin)->origin;
  ProfileWriter writer(trace, options, count_participants(profiles) > 1);
  const bool are_aligned =
      std::ranges::all_of(profiles, [](const Profile& each) { return each.shift.has_value(); });
  std::map<std::uint32_t, WideDuration> first_origins;
  for (const Profile& profile : profiles) {
    const WideDuration first =
        first_origins.try_emplace(profile.participant, profile.origin).first->second;
    writer.write(profile, are_aligned ? profile.drawn_offset() : first - earliest + profile.offset);
  }
  return writer.warnings();
}

}  // namespace

std::vector<Warning> write_chrome_trace(std::span<const Profile> profiles,
                                        const TraceOptions& options, Output& output) {
  JsonWriter json(output);
  json.begin_object().key("writtenBy").string("opscope");
  const size_t participants = count_participants(profiles);
  if (participants > 1) {
    json.key("opscopeHosts").integer(static_cast<std::int64_t>(participants));
  } else {
    for (const auto& [key, value] : profiles.front().metadata) {
      if (key != "baseTimeNanoseconds" && key != "writtenBy") json.key(key).raw(value);
    }
  }
  json.key("traceEvents").begin_array();
  TraceWriter trace(json);
  std::vector<Warning> warnings;
  if (std::ranges::all_of(profiles, &Profile::is_step_stats)) {
    write_tensorflow_timeline(profiles, options, json);
  } else {
    warnings = write_events(profiles, options, trace);
  }
  json.break_line().end_array().end_object().flush();
  output.write("\n");
  return warnings;
}

}  // namespace opscope
