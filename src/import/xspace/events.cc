#include "import/xspace/events.h"

#include <deque>

namespace opscope::xspace {
namespace {

class TimelineDecoder {
 public:
  TimelineDecoder(const Decoding& decoding, Timeline& timeline)
      : decoding_(decoding),
        timeline_(timeline),
        plane_(*timeline.plane),
        track_(decoding.reading.builder.track(timeline.track)) {}

  void decode() {
    size_t events = 0;
    for (const Line* line : timeline_.lines) events += line->events;
    track_.reserve(events);
    // Room that is never filled is never touched, where growing copies and touches twice as much.
    (track_.on_host() ? track_.causes : track_.effects).reserve(events);
    if (decoding_.reading.details) track_.arguments.reserve(events);
    for (const Line* line : timeline_.lines) decode_line(*line);
  }

 private:
  struct Event {
    std::uint64_t metadata_id = 0;
    Duration offset{};
    Duration duration{};
    bool is_aggregate = false;
  };

  std::uint64_t offset_of(const char* place) const {
    return static_cast<std::uint64_t>(place - decoding_.file.data());
  }

  [[gnu::flatten]] void decode_line(const Line& line) {
    const WideDuration line_start((Int128{line.timestamp_ns} - decoding_.origin_ns) * 1000);
    std::int64_t records = 0;  // Not in the timeline, whose neighbours other threads read.
    WireReader reader(line.message);
    while (reader.next(bytes_field(4)) && !reader.damaged()) {
      Event event;
      if (!parse(reader.bytes(), event)) {
        timeline_.faults.damaged.add(offset_of(reader.field_start()));
        continue;
      }
      ++records;
      const WideDuration start = line_start + event.offset;
      if (event.is_aggregate || !within_time_limit(start, event.duration)) {
        timeline_.faults.untimed.add(offset_of(reader.field_start()));
        continue;
      }
      add(reader.bytes(), event, narrow(start));
    }
    timeline_.records += records;
    // The cut at the end of a file is reported once, for the file.
    if (reader.damaged() && line.message.end() != decoding_.file.end()) {
      timeline_.faults.damaged.add(offset_of(reader.field_start()));
    }
  }

  // Apart from its caller, whose many values would crowd the readers out of the registers.
  [[gnu::noinline, gnu::flatten]] bool parse(std::string_view message, Event& event) {
    links_.clear();
    description_.clear();
    WireReader reader(message);
    while (reader.next()) {
      switch (reader.key()) {
        case varint_field(1):
          event.metadata_id = reader.unsigned_value();
          break;
        case varint_field(2):
          event.offset = Duration(reader.signed_value());
          break;
        case varint_field(3):
          event.duration = Duration(reader.signed_value());
          break;
        case kEventStats:
          if (timeline_.type != LineType::kDrawnOnly) note_stat(reader.bytes());
          break;
        case varint_field(5):
          event.is_aggregate = true;
          break;
        default:
          break;
      }
    }
    return !reader.damaged();
  }

  [[gnu::always_inline]] void note_stat(std::string_view message) {
    // Most values are never looked at, and writers put the id first.
    WireReader reader(message);
    if (!reader.next(varint_field(1))) return;
    const Field field = plane_.field_of(reader.unsigned_value());
    if (is_link(field)) {
      const bool is_plain = reader.field_start() == message.data() && reader.next() &&
                            (reader.key() == varint_field(Stat::kUnsigned) ||
                             reader.key() == varint_field(Stat::kSigned));
      links_.set(field, is_plain ? reader.unsigned_value() : parse_stat(message).bits);
    } else if (field == Field::kShape) {
      // An op's inputs, which are in brackets, and not an allocation's tensor.
      const Stat stat = parse_stat(message);
      const bool is_interned = stat.type == Stat::kReference;
      if ((is_interned ? plane_.stat_name(stat.bits) : stat.bytes).starts_with('('))
        description_ += message;
    } else if (is_descriptive(field) &&
               // An old launch's details are uninitialised memory, and differ every time.
               (field != Field::kKernelDetails || timeline_.type != LineType::kHost)) {
      description_ += message;
    }
  }

  void add(std::string_view message, const Event& event, Duration start) {
    const std::uint32_t index = plane_.event_index(event.metadata_id);
    if (index == 0) timeline_.faults.unnamed.add(offset_of(message.data()));
    const Meaning meaning = meaning_of(message, index);
    const bool is_async = links_[Field::kAsync] != 0 && track_.on_host();
    Track& track = is_async ? timeline_.async_events : track_;
    const EventIndex added = track.add(start, event.duration, meaning.label);
    if (!links_.empty() && !is_async) add_links(track, added, meaning, links_);
    if (decoding_.reading.details) track.arguments.push_back(message);
    if (meaning.is_allocation && decoding_.reading.memory) {
      timeline_.allocations.push_back(
          {start, message.data(), static_cast<std::uint32_t>(message.size()), index});
    }
  }

  Meaning meaning_of(std::string_view message, std::uint32_t index) {
    const bool has_correlation = links_.has(Field::kCorrelation);
    if (timeline_.type == LineType::kHost && description_.empty()) {
      std::atomic<Meaning>& shared =
          (*timeline_.plain_meanings)[(size_t{index} * 2) + (has_correlation ? 1 : 0)];
      Meaning meaning = shared.load(std::memory_order_relaxed);
      if (meaning.label == kNone) {
        meaning = interpret(message, index);
        shared.store(meaning, std::memory_order_relaxed);
      }
      return meaning;
    }
    description_.append(reinterpret_cast<const char*>(&index), sizeof(index));
    description_ += has_correlation ? 'c' : '-';
    const StringId id = descriptions_.intern(description_);
    if (id == meanings_.size()) meanings_.push_back(interpret(message, index));
    return meanings_[id];
  }

  [[gnu::noinline]] Meaning interpret(std::string_view message, std::uint32_t index) const {
    std::deque<std::string> texts;
    const std::string_view name = index == 0 ? "(name lost)" : plane_.event_metadata()[index].name;
    return decoding_.trace_me.interpret(timeline_.type, name, fields_of(message, index, texts));
  }

  // The fields point into `texts`.
  Fields fields_of(std::string_view message, std::uint32_t index,
                   std::deque<std::string>& texts) const {
    Fields fields;
    const auto collect = [&](std::string_view holder, std::uint64_t key) {
      for (WireReader reader(holder); reader.next(key);) {
        const Stat stat = parse_stat(reader.bytes());
        if (const Field field = plane_.field_of(stat.id); field != Field::kIgnored) {
          fields.set(field, texts.emplace_back(plane_.text_of(stat)));
        }
      }
    };
    collect(plane_.event_metadata()[index].message, kMetadataStats);
    collect(message, kEventStats);
    return fields;
  }

  const Decoding& decoding_;
  Timeline& timeline_;
  const Plane& plane_;
  Track& track_;

  // Of the current event.
  LinkFields links_;
  std::string description_;

  SequencePool descriptions_;
  std::vector<Meaning> meanings_ = std::vector<Meaning>(1);  // By description.
};

}  // namespace

void decode_timeline(const Decoding& decoding, Timeline& timeline) {
  TimelineDecoder(decoding, timeline).decode();
}

}  // namespace opscope::xspace
