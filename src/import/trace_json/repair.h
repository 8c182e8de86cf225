#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace opscope::trace_json {

// Copies one JSON value, mending what profilers are known to get wrong: raw control characters,
// quotes and backslashes in strings, invalid UTF-8, bare words such as inf or N/A, extra commas.
// Its output is always valid, and valid input keeps its meaning. This is the slow path.
class Repairer {
 public:
  enum class Outcome : std::uint8_t { kDone, kNeedsMore, kHopeless };

  // `is_whole` says that no more text will follow.
  Repairer(std::string_view text, bool is_whole) : text_(text), is_whole_(is_whole) {}

  // Each appends to `out` from `at`, and on success moves `at` past what it copied.
  Outcome copy_value(std::size_t& at, std::string& out);
  Outcome copy_key(std::size_t& at, std::string& out);

  // Whether the last copy had to change anything.
  bool repaired() const { return repaired_; }
  // How far a copy that was hopeless had read.
  std::size_t reach() const { return at_; }

 private:
  enum class Place : std::uint8_t { kKey, kMember, kElement, kTop };

  Outcome value(std::string& out, Place place, int depth);
  Outcome container(std::string& out, int depth);
  Outcome member(std::string& out, int depth);
  Outcome string(std::string& out, Place place);
  Outcome word(std::string& out);
  Outcome closes_string(std::size_t after_quote, Place place) const;
  Outcome starts_member(std::size_t at) const;
  void append_string(std::string_view content, std::string& out);
  std::size_t skip_space(std::size_t at) const;

  std::string_view text_;
  bool is_whole_;
  std::size_t at_ = 0;
  bool repaired_ = false;
};

// The text of a valid JSON string, quotes included in `json`; empty for any other value.
std::string unquote(std::string_view json);

}  // namespace opscope::trace_json
