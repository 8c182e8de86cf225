#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "timeline/timeline.h"

namespace opscope::timeline {

// `text` is looked for, in either case, in an event's name and in its op's name and type.
// "name:X", "op:X" and "type:X" ask for exactly X, and "scope:X" for the ops under X/.
struct Query {
  enum class Side : std::uint8_t { kAny, kHost, kDevice };
  std::string text;
  Side side = Side::kAny;

  bool operator==(const Query&) const = default;
};

// The events that a query finds, ordered by start and then by id.
class Matches {
 public:
  Matches(const Timeline& timeline, const Query& query);

  std::int64_t size() const { return size_; }
  bool any_in(std::uint32_t level, const Slice& slice) const;

  struct Cursor {
    double start_us = 0;
    std::int64_t id = -1;  // Before every event of that time.
    auto operator<=>(const Cursor&) const = default;
  };
  struct Hit {
    EventId id = 0;
    std::int64_t number = 0;  // From 1.
  };
  // Both wrap around.
  std::optional<Hit> after(Cursor cursor) const;
  std::optional<Hit> before(Cursor cursor) const;

 private:
  struct Neighbours {
    std::int64_t passed = 0;
    std::optional<Cursor> last_passed;
    std::optional<Cursor> first_ahead;
  };
  // Splits the matches into those up to `cursor`, itself included, and the rest.
  Neighbours split_at(Cursor cursor) const;

  const Timeline& timeline_;
  std::vector<std::vector<std::uint32_t>> positions_;  // By level.
  std::int64_t size_ = 0;
};

}  // namespace opscope::timeline
