#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "read/format.h"
#include "read/source.h"

namespace opscope {

struct RunFile {
  Source source;
  Format format = Format::kNone;
  bool is_timeline = false;
  bool lacks_events = false;  // It is a log, or holds only graphs.
  // As far as they can be told without reading the events.
  std::string host;
  std::optional<std::int64_t> rank;
  // Files of one host or rank share it, and follow each other in step order.
  std::uint32_t participant = 0;
};

// One capture: a file per host or rank, or a file per step.
struct Run {
  std::string name;
  std::string path;
  std::int64_t recorded_ns = 0;
  std::vector<RunFile> files;
};

}  // namespace opscope
