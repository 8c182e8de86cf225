#pragma once

#include <cstdint>

namespace opscope {

enum class StandardStream : std::uint8_t { kInput, kOutput, kError };

struct Terminal {
  bool interactive = false;
  bool colour = false;
  int width = 120;
};

// Honours NO_COLOR, TERM=dumb and COLUMNS.
Terminal describe_terminal(StandardStream stream);

}  // namespace opscope
