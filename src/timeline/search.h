#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "timeline/timeline.h"

namespace opscope::timeline {

// What is written on the events of a label.
using CaptionOf = std::function<std::string_view(const Strand&, LabelId)>;

// By id: whether the event has `text`, in either case, in its name, its caption, or its op's name
// or type. "name:X", "op:X" and "type:X" ask for exactly X, and "scope:X" for the ops under X/.
std::vector<bool> events_with(const Events& events, std::string_view text,
                              const CaptionOf& caption_of);

// Some events, ordered by start and then by id.
class Matches {
 public:
  Matches(const Timeline& timeline, const std::vector<bool>& is_found);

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
  // The first of them, if several are as long.
  std::optional<Hit> longest() const;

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
