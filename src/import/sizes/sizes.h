#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/warning.h"

namespace opscope {

// The sizes of a data set's samples.
struct SizeFile {
  // How many have each size. With one dimension, the second is 1.
  std::map<std::array<std::int64_t, 2>, std::int64_t> counts;
  int dimensions = 1;
  std::string columns;  // For people: which were read. Empty for a bare list.
  std::vector<Warning> warnings;
};

// `columns` picks one or two, by name or by number from 1, as "height,width"; if empty, the header
// or the content decides. Errors name the line, but not the file.
SizeFile parse_size_file(std::string_view text, std::string_view columns = {});

// "-" is standard input.
SizeFile read_size_file(const std::string& path, std::string_view columns = {});

}  // namespace opscope
