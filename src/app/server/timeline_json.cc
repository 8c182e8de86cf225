#include "app/server/timeline_json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "app/server/http.h"
#include "base/hash_map.h"
#include "timeline/totals.h"

namespace opscope::server {
namespace {

using namespace timeline;

constexpr size_t kActivityBuckets = 600;
// Places are whole numbers of these, which keeps the answer short.
constexpr double kTicksPerPixel = 8;
// Narrower events are merged; a name needs several times as much to be read.
constexpr double kBucketPixels = 2;
constexpr double kBucketsPerName = 6;
constexpr size_t kLongestCaption = 160;
// A tensor or a CUDA graph can have thousands, which no one can follow.
constexpr size_t kMostArrows = 500;

void write_hosts(const std::vector<Host>& hosts, JsonWriter& json) {
  json.begin_array();
  for (const Host& host : hosts) {
    json.begin_object().key("participant").integer(host.participant).key("name").string(host.name);
    json.key("file")
        .integer(host.first_file)
        .key("end_us")
        .number(host.span.end)
        .key("steps")
        .begin_array();
    for (const StepBand& step : host.steps) {
      json.begin_array().integer(step.number).number(step.span.start).number(step.span.end);
      json.end_array();
    }
    json.end_array().end_object();
  }
  json.end_array();
}

void write_row(const timeline::Row& row, JsonWriter& json) {
  constexpr std::array kRoles{"thread", "stream", "core", "mirror", "async"};
  json.begin_object().key("name").string(row.name).key("group").string(row.group);
  json.key("role").string(kRoles.at(static_cast<size_t>(row.role)));
  json.key("participant").integer(row.participant).key("events").integer(row.events);
  json.key("first_level").integer(row.first_level).key("levels").integer(row.levels);
  json.key("is_quiet").boolean(row.is_quiet).key("is_derived").boolean(row.is_derived());
  json.key("tracks").begin_array();
  for (const Strand* strand : row.strands) {
    if (strand->is_derived) continue;
    json.begin_array().integer(strand->profile->file_number).integer(strand->id).end_array();
  }
  json.end_array().end_object();
}

class WindowWriter {
 public:
  WindowWriter(const OpenRun& run, const WindowRequest& request, double bucket_us, JsonWriter& json)
      : timeline_(run.timeline()),
        appearance_(run.appearance()),
        matches_(request.query.is_search() ? run.matches(request.query) : nullptr),
        request_(request),
        bucket_us_(bucket_us),
        tick_us_(request.span.length() / request.pixels / kTicksPerPixel),
        json_(json) {}

  void write(const std::vector<std::vector<Slice>>& slices) {
    json_.begin_object().key("start_us").number(request_.span.start);
    json_.key("tick_us").number(tick_us_).key("levels").begin_array();
    for (size_t i = 0; i < slices.size(); ++i) write_level(request_.levels[i], slices[i]);
    json_.end_array().key("counters").begin_array();
    for (const std::uint32_t counter : request_.counters) write_counter(counter);
    json_.end_array().key("names").begin_array();
    for (const std::string_view name : names_) json_.string(name);
    json_.end_array().end_object();
  }

 private:
  std::uint32_t ticks(double time_us) const {
    const Span& span = request_.span;
    return std::llrint((std::clamp(time_us, span.start, span.end) - span.start) / tick_us_);
  }

  // From 1; zero is no name.
  std::uint32_t number_of(std::string_view name) {
    const auto [entry, is_new] =
        numbers_.try_emplace(name.substr(0, kLongestCaption), names_.size() + 1);
    if (is_new) names_.push_back(entry->first);
    return entry->second;
  }

  // Six numbers a slice: ticks since the last one's start, width, event, count, style and name.
  // A style is the colour, plus 16 times the busy share in sixteenths less one, plus 256 if found.
  void write_level(std::uint32_t level, const std::vector<Slice>& slices) {
    // First, so that their cache misses overlap.
    std::vector<int> colours(slices.size());
    std::ranges::transform(slices, colours.begin(), [&](const Slice& slice) {
      return appearance_.colour(timeline_.events()[slice.sample]);
    });
    // Straight into text: there are thousands, and each would be a call to the writer.
    constexpr size_t kMostBytesPerSlice = size_t{6} * 12;
    numbers_text_.resize(std::max(numbers_text_.size(), (slices.size() * kMostBytesPerSlice) + 2));
    char* const begin = numbers_text_.data();
    char* end = begin;
    std::uint32_t previous = 0;
    for (size_t i = 0; i < slices.size(); ++i) {
      const Slice& slice = slices[i];
      const std::uint32_t start = ticks(slice.span.start);
      const auto fill = static_cast<int>(std::clamp(slice.busy_us / bucket_us_ * 16, 0.0, 15.0));
      const int found = matches_ && matches_->any_in(level, slice) ? 256 : 0;
      const bool has_name = slice.span.length() >= bucket_us_ * kBucketsPerName;
      for (const std::uint32_t number :
           {start - std::exchange(previous, start), ticks(slice.span.end) - start, slice.sample,
            slice.count, static_cast<std::uint32_t>(colours[i] + (16 * fill) + found),
            has_name ? number_of(appearance_.caption(timeline_.events()[slice.sample])) : 0}) {
        *end++ = ',';
        end = std::to_chars(end, begin + numbers_text_.size(), number).ptr;
      }
    }
    if (slices.empty()) ++end;
    *begin = '[';
    *end++ = ']';
    json_.begin_object().key("level").integer(level).key("slices").raw({begin, end}).end_object();
  }

  void write_counter(std::uint32_t counter) {
    json_.begin_object().key("counter").integer(counter).key("points").begin_array();
    for (const CounterPoint& point :
         timeline_.counters()[counter].values.points(request_.span, bucket_us_)) {
      json_.integer(ticks(point.time_us)).number(point.highest).number(point.last);
    }
    json_.end_array().end_object();
  }

  const Timeline& timeline_;
  const Appearance& appearance_;
  std::shared_ptr<const Matches> matches_;
  const WindowRequest& request_;
  double bucket_us_;
  double tick_us_;
  JsonWriter& json_;
  std::vector<std::string_view> names_;
  HashMap<std::string_view, std::uint32_t> numbers_;
  std::string numbers_text_;
};

void write_place(const OpenRun& run, EventId id, JsonWriter& json) {
  const Event event = run.timeline().events()[id];
  json.key("id").integer(id).key("caption").string(run.appearance().caption(event));
  const auto [level, at] = run.timeline().place_of(id);
  std::uint32_t twins = 0;  // Before it, with the same start.
  while (twins < at && run.timeline().levels()[level].start(at - twins - 1) == event.span().start)
    ++twins;
  json.key("level")
      .integer(level)
      .key("start_us")
      .number(event.span().start)
      .key("nth")
      .integer(twins);
  json.key("duration_us").microseconds(event.track().duration[event.index]);
}

void write_arrows(const OpenRun& run, EventId id, JsonWriter& json) {
  const std::span<const Arrow> in = run.arrows().reaching(id);
  const std::span<const Arrow> out = run.arrows().leaving(id);
  json.key("arrow_count").integer(std::ssize(in) + std::ssize(out)).key("arrows").begin_array();
  for (const std::span<const Arrow> arrows : {in, out}) {
    for (const Arrow& arrow : arrows.first(std::min(arrows.size(), kMostArrows))) {
      write_place(run, arrow.to == id ? arrow.from : arrow.to, json.begin_object());
      json.key("incoming").boolean(arrow.to == id).key("label").string(arrow.label).end_object();
    }
  }
  json.end_array();
}

}  // namespace

void write_layout(const Timeline& timeline, const Outline& outline, JsonWriter& json) {
  json.begin_object().key("start_us").number(timeline.span().start);
  std::int64_t events = 0;
  for (const timeline::Row& row : outline.rows) events += row.is_derived() ? 0 : row.events;
  json.key("end_us").number(timeline.span().end).key("events").integer(events);
  write_hosts(outline.hosts, json.key("hosts"));
  if (outline.steps) {
    json.key("chosen_steps").begin_array().number(static_cast<double>(outline.steps->first));
    json.number(static_cast<double>(outline.steps->last)).end_array();
  }
  json.key("files").begin_array();
  for (const Profile& profile : timeline.events().profiles()) {
    json.begin_array().integer(profile.file_number).integer(profile.participant);
    json.microseconds(profile.shift.value_or(WideDuration())).end_array();
  }
  json.end_array().key("rows").begin_array();
  for (const timeline::Row& row : outline.rows) write_row(row, json);
  json.end_array().key("counters").begin_array();
  for (const NamedCounter* counter : outline.counters) {
    json.begin_object()
        .key("name")
        .string(counter->name)
        .key("is_bytes")
        .boolean(counter->is_bytes);
    json.key("participant").integer(counter->participant);
    json.key("lowest").number(counter->values.lowest());
    json.key("highest").number(counter->values.highest()).end_object();
  }
  json.end_array();
  for (const bool of_devices : {true, false}) {
    json.key(of_devices ? "device_activity" : "host_activity").begin_array();
    for (const double share : timeline.activity(of_devices, kActivityBuckets)) {
      json.integer(outline.has_activity ? static_cast<std::int64_t>(std::ceil(share * 100)) : 0);
    }
    json.end_array();
  }
  json.end_object();
}

std::string window_json(const OpenRun& run, const WindowRequest& request) {
  // About what a slice takes, to skip pictures that will clearly not fit.
  constexpr size_t kBytesPerSlice = 20;
  const Timeline& timeline = run.timeline();
  std::vector<std::vector<Slice>> slices(request.levels.size());
  for (double bucket_us = request.span.length() / request.pixels * kBucketPixels;; bucket_us *= 2) {
    size_t bytes = 0;
    for (size_t i = 0; i < slices.size() && bytes < kMostWindowBytes; ++i) {
      slices[i].clear();
      timeline.levels()[request.levels[i]].slice(request.span, bucket_us, slices[i]);
      bytes += slices[i].size() * kBytesPerSlice;
    }
    if (bytes >= kMostWindowBytes) continue;
    std::string text = json_text(
        [&](JsonWriter& json) { WindowWriter(run, request, bucket_us, json).write(slices); });
    if (text.size() < kMostWindowBytes) return text;
  }
}

void write_arguments(const Event& event, JsonWriter& json) {
  const Track& track = event.track();
  if (track.decoder && event.index < track.arguments.size()) {
    track.decoder->write(track.arguments[event.index], json);
  } else {
    json.begin_object().end_object();
  }
}

std::optional<std::int64_t> step_of(const Event& event) {
  const std::vector<Step>& steps = event.profile().steps;
  const Track& track = event.track();
  if (track.on_device() && is_work(event.label().kind)) {
    const std::uint32_t step = track.origin[event.index].step;
    return step == kNone ? std::nullopt : std::optional(steps[step].number);
  }
  // The host issues a step long before the device runs it.
  const auto time_of = [&](const Step& step) {
    return track.on_host() ? step.host_time : step.time;
  };
  const Duration start = track.start[event.index];
  const auto later = std::ranges::upper_bound(
      steps, start, {}, [&](const Step& step) { return time_of(step).start; });
  if (later == steps.begin() || !time_of(*std::prev(later)).contains(start)) return std::nullopt;
  return std::prev(later)->number;
}

void write_event(const OpenRun& run, EventId id, bool details, JsonWriter& json) {
  const Event event = run.timeline().events()[id];
  const StringPool& strings = event.profile().strings;
  const Op op = event.op() == kNone ? Op{} : event.profile().ops[event.op()];
  write_place(run, id, json.begin_object());
  json.key("name").string(strings[event.label().name]);
  json.key("kind").string(name_of(event.label().kind));
  json.key("op").string(strings[op.name]).key("type").string(strings[op.type]);
  if (is_counted(event)) json.key("self_us").microseconds(event.track().self[event.index]);
  if (const auto step = step_of(event)) json.key("step").integer(*step);
  if (details) {
    // As text, since the page's numbers cannot hold every integer.
    json.key("arguments").string(json_text([&](JsonWriter& own) { write_arguments(event, own); }));
    write_arrows(run, id, json);
  }
  json.end_object();
}

}  // namespace opscope::server
