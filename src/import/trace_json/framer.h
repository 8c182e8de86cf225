#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "import/reading.h"
#include "import/trace_json/repair.h"

namespace opscope::trace_json {

// Follows a trace's outer structure through text that arrives in pieces, and hands back its events
// as valid JSON. It takes a file's head and tail, and any piece that the fast parser refused.
class Framer {
 public:
  // Events, each followed by a comma, and where each began in the file.
  struct Batch {
    std::string events;
    std::vector<std::uint64_t> offsets;
  };

  explicit Framer(Faults& faults) : faults_(faults) {}

  // Whether the next piece, if it starts with a brace, starts with an event.
  bool is_between_events() const { return state_ == State::kEvents && pending_.empty(); }

  Batch feed(std::string_view text, std::uint64_t offset, bool is_last);

  // Top-level keys other than the events, with their values as JSON.
  std::vector<std::pair<std::string, std::string>>& metadata() { return metadata_; }

 private:
  enum class State : std::uint8_t { kOutside, kMembers, kEvents, kLost };

  // Each takes one step, and returns false when it needs more text.
  bool step_outside();
  bool step_members();
  bool step_events();
  bool step_lost();

  Repairer::Outcome copy_event();
  void report_end();
  std::uint64_t offset() const { return pending_offset_ + at_; }

  Faults& faults_;
  State state_ = State::kOutside;
  bool in_object_ = false;
  bool is_last_ = false;
  std::string pending_;
  std::uint64_t pending_offset_ = 0;
  std::size_t at_ = 0;
  std::size_t retry_size_ = 0;
  std::uint64_t read_in_vain_ = 0;
  Batch batch_;
  std::vector<std::pair<std::string, std::string>> metadata_;
};

}  // namespace opscope::trace_json
