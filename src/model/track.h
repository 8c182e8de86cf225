#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "model/label.h"

namespace opscope {

class JsonWriter;

using EventIndex = std::uint32_t;
using TrackId = std::uint32_t;

struct EventRef {
  TrackId track = kNone;
  EventIndex index = kNone;

  explicit operator bool() const { return track != kNone; }
  auto operator<=>(const EventRef&) const = default;
};

// Ties a cause to its effects, across threads and onto devices: both carry the same link.
struct Link {
  enum Space : std::uint32_t {
    kCorrelation,  // A launch and its device work.
    kOpInstance,   // An op and its device work.
    kExecutor,     // A function call and the threads that run its ops.
    kGradient,     // A forward op, and the backward op that it gave rise to.
    kEventRecord,  // A stream's wait, and the correlation of the call that recorded its event.
    kContext,      // The first of the producer's own numbered kinds.
  };

  std::uint64_t id = 0;
  std::uint32_t space = kCorrelation;
  EventIndex event = 0;
};

// Arguments stay as the file had them until someone asks. A decoder owns the bytes.
class ArgumentDecoder {
 public:
  ArgumentDecoder() = default;
  ArgumentDecoder(const ArgumentDecoder&) = delete;
  ArgumentDecoder& operator=(const ArgumentDecoder&) = delete;
  virtual ~ArgumentDecoder() = default;

  // Writes one JSON object. Safe to call from several threads.
  virtual void write(std::string_view encoded, JsonWriter& json) const = 0;
};

// Where a piece of device work came from.
struct Origin {
  EventRef launch;
  EventRef execution;  // The host's run of `op`.
  OpId op = kNone;
  std::uint32_t step = kNone;
};

// One thread, stream or lane: its events as columns, in start order, the longer first on ties.
struct Track {
  enum class Role : std::uint8_t {
    kThread,
    kStream,  // Events may overlap, but none contains another.
    kCore,    // A device whose ops nest, as a TPU's loops do.
    kMirror,  // Repeats or summarises other tracks: drawn, never counted.
    kAsync,   // Spans that belong to no thread: drawn, never counted.
  };

  std::uint32_t process = 0;
  std::uint32_t device = 0;
  std::string name;
  Role role = Role::kThread;
  // One of several over which a format with no threads spreads a device's overlapping events.
  bool is_lane = false;
  std::optional<std::int64_t> stream;  // The driver's number for it.

  std::vector<Duration> start;
  std::vector<Duration> duration;
  std::vector<LabelId> label;
  std::vector<std::string_view> arguments;  // Empty unless details were asked for.
  std::shared_ptr<const ArgumentDecoder> decoder;

  // Both in event order.
  std::vector<Link> causes;
  std::vector<Link> effects;

  // Derived, on counted tracks.
  std::vector<EventIndex> parent;
  std::vector<Duration> self;        // Of ops and device work; zero for other events.
  std::vector<bool> feeds_pipeline;  // On threads: it runs for the input pipeline, not the model.
  std::vector<Origin> origin;        // On devices.

  EventIndex size() const { return static_cast<EventIndex>(start.size()); }
  Duration end(EventIndex event) const { return start[event] + duration[event]; }
  Interval interval(EventIndex event) const { return {start[event], end(event)}; }
  bool on_host() const { return role == Role::kThread; }
  bool on_device() const { return role == Role::kStream || role == Role::kCore; }

  // Ops have it on a host, and work has it on a device.
  bool has_self_time(const Label& of_event) const {
    return on_host() ? of_event.op != kNone : on_device() && is_work(of_event.kind);
  }

  EventIndex add(Duration event_start, Duration event_duration, LabelId event_label) {
    start.push_back(event_start);
    duration.push_back(event_duration);
    label.push_back(event_label);
    return size() - 1;
  }

  void reserve(std::size_t events) {
    start.reserve(events);
    duration.reserve(events);
    label.reserve(events);
  }
};

}  // namespace opscope
