#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "timeline/counter.h"
#include "timeline/events.h"
#include "timeline/level.h"

namespace opscope::timeline {

// A thread or a stream as people see it. It gathers a track from each of a host's files, and the
// lanes that a TensorFlow 1 device is spread over.
struct Row {
  std::string name;
  Track::Role role = Track::Role::kThread;
  std::uint32_t participant = 0;
  std::string group;  // Its device or process.
  bool group_is_device = false;
  bool marks_steps = false;
  std::vector<const Strand*> strands;
  std::uint32_t first_level = 0;
  std::uint32_t levels = 0;
  std::uint32_t events = 0;
  bool is_quiet = false;  // A thread with next to nothing on it.

  bool is_derived() const { return strands.front()->is_derived; }
};

struct StepBand {
  std::int64_t number = 0;
  Span span;
};

// A host or a rank.
struct Host {
  std::uint32_t participant = 0;
  std::string name;
  std::uint32_t first_file = 0;
  Span span;
  std::vector<StepBand> steps;
};

// Every event of a run, arranged for drawing. The profiles must outlive it. Immutable.
class Timeline {
 public:
  explicit Timeline(std::span<const Profile> profiles, std::span<const Profile> derived = {});
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline() = default;

  const Events& events() const { return events_; }
  const std::vector<Host>& hosts() const { return hosts_; }
  // By host, then by group with the devices first.
  const std::vector<Row>& rows() const { return rows_; }
  const std::vector<Level>& levels() const { return levels_; }
  const std::vector<NamedCounter>& counters() const { return counters_; }
  Span span() const { return span_; }

  // Its level, and its position there.
  std::pair<std::uint32_t, std::uint32_t> place_of(EventId id) const;

  // For each of `buckets` parts of the span, from 0 to 1: how busy the busiest stream is, or how
  // dense the hosts' events are. A thread is inside some event nearly all the time.
  std::vector<double> activity(bool of_devices, size_t buckets) const;

 private:
  Events events_;
  std::vector<Host> hosts_;
  std::vector<Row> rows_;
  std::vector<std::uint32_t> row_of_strand_;
  std::vector<Level> levels_;
  std::vector<NamedCounter> counters_;
  Span span_;
};

}  // namespace opscope::timeline
