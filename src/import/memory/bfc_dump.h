#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/details.h"

namespace opscope {

// The state that TensorFlow's and XLA's BFC allocator logs when it fails.
class BfcDump {
 public:
  // False if the line is no part of a dump.
  bool add(std::string_view line);

  // Every dump begins with its smallest bin.
  static bool begins_with(std::string_view line);
  bool has_begun() const { return has_begun_; }
  // Whether it has reached the totals at its end.
  bool has_ended() const { return totals_.contains("MaxInUse"); }

  void describe(MemoryFailure& failure) const;

 private:
  using Chunks = std::map<std::pair<std::string, std::int64_t>, std::int64_t>;  // By op and size.

  bool add_chunk(std::string_view line);
  bool add_total(std::string_view line);
  std::optional<std::int64_t> total(std::string_view name) const;

  bool has_begun_ = false;
  Chunks listed_;
  Chunks summarised_;
  std::int64_t region_bytes_ = 0;
  std::int64_t free_bytes_ = 0;
  std::int64_t largest_free_bytes_ = 0;
  std::map<std::string, std::int64_t, std::less<>> totals_;
};

}  // namespace opscope
