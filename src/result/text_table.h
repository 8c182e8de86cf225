#pragma once

#include <string>
#include <string_view>

#include "result/grid.h"

namespace opscope {

// Wraps text in a terminal's colours, or leaves it alone.
struct Paint {
  bool enabled = false;

  std::string operator()(std::string_view codes, std::string_view text) const;
  std::string strong(std::string_view text) const { return (*this)("1", text); }
  std::string quiet(std::string_view text) const { return (*this)("2", text); }
};

// Aligned, indented lines within `width` columns, in several bands if they must be.
std::string draw_grid(Grid grid, int width, Paint paint);

}  // namespace opscope
