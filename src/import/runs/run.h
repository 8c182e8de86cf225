#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/warning.h"
#include "import/format.h"
#include "import/runs/provenance.h"
#include "import/source.h"

namespace opscope {

struct RunFile {
  Source source;
  Format format = Format::kNone;
  bool is_timeline = false;
  bool lacks_events = false;  // It is a log or a memory snapshot, or holds only graphs.
  // As far as they can be told without reading the events.
  std::string host;
  std::optional<std::int64_t> rank;
  // Files of one host or rank share it, and follow each other in step order.
  std::uint32_t participant = 0;
  std::optional<std::uint32_t> part;  // Which of its hosts, where one file holds several.
};

// One capture: a file per host or rank, or a file per step.
struct Run {
  std::string name;
  std::string path;
  std::int64_t recorded_ns = 0;
  std::optional<ClockSpan> time;           // By the files' own clock, where they have one.
  std::optional<std::int64_t> world_size;  // As its files state it.
  std::vector<RunFile> files;
  std::vector<Warning> warnings;  // About what it lacks.

  std::int64_t started_ns() const { return time ? time->start : 0; }
  bool lacks_events() const { return files.front().lacks_events; }
  std::int64_t participants() const { return files.back().participant + 1; }
  std::int64_t missing_ranks() const {
    return std::max<std::int64_t>(world_size.value_or(0) - participants(), 0);
  }
};

}  // namespace opscope
