#include "import/trace_json/interpret.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <map>

#include "base/text/json_writer.h"
#include "base/text/text.h"
#include "import/json_parser.h"
#include "import/trace_json/dialect.h"
#include "import/trace_json/repair.h"

namespace opscope::trace_json {
namespace {

// Reading skipped over most of an event's arguments without checking them.
std::string valid_object(std::string_view arguments) {
  std::string json;
  size_t at = 0;
  const bool copied = Repairer(arguments, true).copy_value(at, json) == Repairer::Outcome::kDone;
  return copied ? json : "{}";
}

class JsonDecoder final : public ArgumentDecoder {
 public:
  explicit JsonDecoder(Arena arguments) : arguments_(std::move(arguments)) {}

  void write(std::string_view encoded, JsonWriter& json) const override {
    json.raw(valid_object(encoded));
  }

 private:
  Arena arguments_;
};

std::unique_ptr<Dialect> recognise(RawTrace& trace, Reading& reading) {
  for (const auto as_dialect : {as_timeline, as_tensorflow, as_onnx_runtime, as_pytorch}) {
    if (std::unique_ptr<Dialect> dialect = as_dialect(trace, reading)) return dialect;
  }
  return std::make_unique<Dialect>(trace, reading);
}

// `convert` puts "rank 3 " or a host's name before the name of each process, and SGLang's merger
// puts "[TP03] " before its id.
void keep_one_host(std::uint32_t part, RawTrace& trace, Profile& profile) {
  static const RE2 kPrefixed(R"((?s)(rank \d+|host \d+|\S+) (.*))");
  const bool is_converted = !trace.metadata_named("opscopeHosts").empty();
  std::map<std::string, std::uint32_t> parts;
  std::vector<bool> is_kept;
  for (RawProcess& process : trace.processes) {
    std::string host;
    std::string& prefixed = is_converted ? process.name : process.id;
    RE2::FullMatch(std::string(prefixed), kPrefixed, &host, &prefixed);
    const bool has_part = is_converted || host.starts_with('[');
    is_kept.push_back(has_part && parts.try_emplace(host, parts.size()).first->second == part);
    if (!is_kept.back()) continue;
    if (host.starts_with("rank ")) profile.rank = parse_number<std::int64_t>(host.substr(5));
    if (!is_converted) {
      profile.rank = part;
    } else if (!contains(host, " ")) {
      profile.host = host;
    }
  }
  for (RawThread& thread : trace.threads) {
    if (!is_kept[thread.process]) thread.events = {};
  }
  std::erase_if(trace.marks,
                [&](const Mark& mark) { return !is_kept[trace.threads[mark.track].process]; });
  std::erase_if(trace.metadata, [](const auto& entry) { return entry.first == "opscopeHosts"; });
}

class Interpreter {
 public:
  Interpreter(RawTrace& trace, Reading& reading)
      : trace_(trace),
        reading_(reading),
        builder_(reading.builder),
        dialect_(recognise(trace, reading)),
        decoder_(std::make_shared<JsonDecoder>(std::move(trace.arguments))),
        tracks_(trace.threads.size(), kNone) {}

  void run() {
    Profile& profile = reading_.profile();
    profile.file.format = dialect_->format();
    profile.origin = trace_.origin;
    for (std::uint32_t thread = 0; thread < trace_.threads.size(); ++thread) {
      if (trace_.threads[thread].events.size() > 0) add_thread(thread);
    }
    for (const Mark& mark : trace_.marks) add_mark(mark);
    dialect_->finish();
    if (reading_.details) profile.metadata = std::move(trace_.metadata);
  }

 private:
  void add_thread(std::uint32_t index) {
    RawThread& thread = trace_.threads[index];
    Placement placement = dialect_->place(thread);
    if (thread.is_async) placement.role = Track::Role::kAsync;
    const TrackId id = tracks_[index] = builder_.add_track(
        builder_.process(placement.process), builder_.device(placement.device, placement.task),
        placement.name, placement.role);
    Track& track = builder_.track(id);
    track.is_lane = placement.is_lane;
    track.stream = placement.stream;
    Track raw = std::exchange(thread.events, {});
    track.start = std::move(raw.start);
    track.duration = std::move(raw.duration);
    track.label = std::move(raw.label);
    track.arguments = std::move(raw.arguments);
    if (reading_.details) track.decoder = decoder_;

    std::vector<Meaning>& meanings = meanings_[placement.context];
    meanings.resize(trace_.signatures.size());
    auto link = raw.causes.begin();
    for (EventIndex event = 0; event < track.size(); ++event) {
      const StringId signature = track.label[event];
      Meaning& meaning = meanings[signature];
      if (meaning.label == kNone)
        meaning = dialect_->interpret(placement, trace_.fields_of(signature));
      track.label[event] = meaning.label;
      if (meaning.is_allocation && reading_.memory) add_allocation(signature, {id, event});
      if (link == raw.causes.end() || link->event != event) continue;
      LinkFields fields;
      for (; link != raw.causes.end() && link->event == event; ++link) {
        fields.set(static_cast<Field>(link->space), link->id);
      }
      add_links(track, event, meaning, fields);
    }
  }

  void add_allocation(StringId signature, EventRef event) {
    const Fields fields = trace_.fields_of(signature);
    Allocation allocation = dialect_->allocation(fields);
    allocation.time = reading_.profile().interval_of(event).start;
    allocation.track = event.track;
    if (fields[Field::kEventName] == "[OutOfMemory]") {
      reading_.add_failed_allocation(allocation);
    } else {
      reading_.profile().allocations.push_back(allocation);
    }
  }

  void add_mark(Mark mark) {
    const std::uint32_t thread = mark.track;
    if (tracks_[thread] == kNone) add_thread(thread);
    const Fields fields = trace_.fields_of(mark.name);
    const std::string_view id = trace_.mark_ids[mark.id];
    const std::string_view name = fields[Field::kEventName];
    if (mark.phase == 'C') {
      add_samples(mark, builder_.track(tracks_[thread]).process,
                  builder_.intern(id.empty() ? std::string(name) : fmt::format("{} {}", name, id)));
      return;
    }
    mark.track = tracks_[thread];
    mark.name = builder_.intern(name);
    mark.category = builder_.intern(fields[Field::kEventCategory]);
    mark.id = builder_.intern(id);
    reading_.profile().marks.push_back(mark);
  }

  void add_samples(const Mark& mark, std::uint32_t process, StringId counter) {
    simdjson::dom::object series;
    if (parser_.parse(valid_object(mark.arguments)).get(series) != simdjson::SUCCESS) return;
    for (const auto [name, value] : series) {
      std::optional<double> number;
      if (value.is_number()) number = value.get_double();
      if (value.is_string()) number = parse_number<double>(value.get_string());
      if (!number) continue;
      reading_.profile().counters.push_back(
          {mark.time, process, counter, builder_.intern(name), *number});
    }
  }

  RawTrace& trace_;
  Reading& reading_;
  ProfileBuilder& builder_;
  std::unique_ptr<Dialect> dialect_;
  std::shared_ptr<const JsonDecoder> decoder_;
  std::vector<TrackId> tracks_;  // By thread.
  std::map<std::uint8_t, std::vector<Meaning>> meanings_;
  JsonParser parser_;
};

}  // namespace

void interpret(RawTrace trace, Reading& reading) {
  if (reading.part) keep_one_host(*reading.part, trace, reading.profile());
  if (const auto hosts = parse_number<int>(trace.metadata_named("opscopeHosts"));
      hosts > 1 && !reading.part) {
    reading.profile().warnings.push_back(
        {"merged-hosts",
         fmt::format("it draws {} hosts or ranks as one, which mixes their steps and "
                     "devices. Open the original files for right numbers.",
                     *hosts)});
  }
  Interpreter(trace, reading).run();
}

}  // namespace opscope::trace_json
