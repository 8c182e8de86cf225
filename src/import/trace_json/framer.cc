#include "import/trace_json/framer.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace opscope::trace_json {
namespace {

using Outcome = Repairer::Outcome;

// One event, or one top-level value such as a table of stack frames.
constexpr size_t kLargestValue = size_t{1} << 30;

// Enough to tell a trace's opening bracket from a log line's "[INFO]".
constexpr size_t kLookAhead = 4096;
// After damage each brace is tried in turn, and each try can read far. Past this much, and this
// many times the file so far, the search goes on from where a try ended.
constexpr std::uint64_t kMostReadInVain = 1 << 22;
constexpr std::uint64_t kMostRereads = 8;

bool starts_like(std::string_view text, const RE2& pattern) {
  re2::StringPiece rest(text.data(), text.size());
  return RE2::Consume(&rest, pattern);
}

bool is_event(std::string_view object) {
  return contains(object, "\"ph\":") && !contains(object, "\"traceEvents\":");
}

}  // namespace

Framer::Batch Framer::feed(std::string_view text, std::uint64_t offset, bool is_last) {
  if (pending_.empty()) pending_offset_ = offset;
  pending_ += text;
  is_last_ = is_last;
  // A value that spans many pieces is tried again only when twice as much of it is here.
  if (pending_.size() < retry_size_ && !is_last) return {};

  for (bool going = true; going;) {
    while (at_ < pending_.size() && (is_space(pending_[at_]) || pending_[at_] == ',')) ++at_;
    if (at_ == pending_.size()) break;
    switch (state_) {
      case State::kOutside:
        going = step_outside();
        break;
      case State::kMembers:
        going = step_members();
        break;
      case State::kEvents:
        going = step_events();
        break;
      case State::kLost:
        going = step_lost();
        break;
    }
  }
  if (is_last) report_end();
  pending_.erase(0, at_);
  pending_offset_ += std::exchange(at_, 0);
  retry_size_ = 2 * pending_.size();
  if (pending_.size() > kLargestValue) {
    throw Error("the JSON value at byte {} is larger than the limit of {}.", pending_offset_,
                format_bytes(kLargestValue));
  }
  return std::exchange(batch_, {});
}

// The format lets a bare array go without its closing bracket.
void Framer::report_end() {
  const bool is_unfinished = at_ < pending_.size() || (in_object_ && state_ != State::kLost);
  if (is_unfinished) faults_.truncated.add(offset());
}

bool Framer::step_outside() {
  static const RE2 kArray(R"(\[\s*(?:\{\s*["}]|\]|$))", RE2::Latin1);
  static const RE2 kObject(R"(\{\s*")", RE2::Latin1);
  static const RE2 kLoneEvent(R"re(\{(?:[^{}\[]|\{[^{}]*\})*"ph"\s*:)re", RE2::Latin1);
  const std::string_view rest = std::string_view(pending_).substr(at_);
  if (rest.size() < kLookAhead && !is_last_) return false;
  if (starts_like(rest, kArray)) {
    state_ = State::kEvents;
    ++at_;
  } else if (starts_like(rest.substr(0, kLookAhead), kLoneEvent)) {
    // One event to a line, with no array around them.
    state_ = State::kEvents;
  } else if (starts_like(rest, kObject)) {
    state_ = State::kMembers;
    in_object_ = true;
    ++at_;
  } else {
    faults_.foreign_text.add(offset());
    at_ += before_first(rest, "\n").size();
  }
  return true;
}

bool Framer::step_members() {
  if (pending_[at_] == '}') {
    state_ = State::kOutside;
    in_object_ = false;
    ++at_;
    return true;
  }
  Repairer repairer(pending_, is_last_);
  size_t at = at_;
  std::string key;
  std::string value;
  Outcome outcome = repairer.copy_key(at, key);
  if (outcome == Outcome::kDone && key == "\"traceEvents\"") {
    while (at < pending_.size() && is_space(pending_[at])) ++at;
    if (at < pending_.size() && pending_[at] == '[') {
      state_ = State::kEvents;
      at_ = at + 1;
      return true;
    }
  }
  if (outcome == Outcome::kDone) outcome = repairer.copy_value(at, value);
  if (outcome == Outcome::kNeedsMore) return false;
  if (outcome == Outcome::kHopeless) {
    faults_.damaged.add(offset());
    state_ = State::kLost;
    return true;
  }
  if (repairer.repaired()) faults_.repaired.add(offset());
  metadata_.emplace_back(unquote(key), std::move(value));
  at_ = at;
  return true;
}

Outcome Framer::copy_event() {
  Repairer repairer(pending_, is_last_);
  const size_t size = batch_.events.size();
  size_t at = at_;
  Outcome outcome = repairer.copy_value(at, batch_.events);
  // After damage, an object may as well be part of an event's arguments.
  if (outcome == Outcome::kDone && state_ == State::kLost &&
      !is_event(std::string_view(batch_.events).substr(size))) {
    outcome = Outcome::kHopeless;
  }
  if (outcome != Outcome::kDone) {
    batch_.events.resize(size);
    if (outcome == Outcome::kHopeless && state_ == State::kLost) {
      read_in_vain_ += repairer.reach() - at_;
      if (read_in_vain_ > kMostReadInVain + kMostRereads * offset()) {
        at_ = std::max(at_, repairer.reach() - 1);
      }
    }
    return outcome;
  }
  if (repairer.repaired()) faults_.repaired.add(offset());
  batch_.events += ',';
  batch_.offsets.push_back(offset());
  at_ = at;
  return outcome;
}

bool Framer::step_events() {
  if (pending_[at_] == ']') {
    state_ = in_object_ ? State::kMembers : State::kOutside;
    ++at_;
    return true;
  }
  const Outcome outcome = pending_[at_] == '{' ? copy_event() : Outcome::kHopeless;
  if (outcome == Outcome::kHopeless) {
    faults_.damaged.add(offset());
    state_ = State::kLost;
    ++at_;
  }
  return outcome != Outcome::kNeedsMore;
}

bool Framer::step_lost() {
  at_ = std::min(pending_.find('{', at_), pending_.size());
  if (at_ == pending_.size()) return true;
  const Outcome outcome = copy_event();
  if (outcome == Outcome::kDone) state_ = State::kEvents;
  if (outcome == Outcome::kHopeless) ++at_;
  return outcome != Outcome::kNeedsMore;
}

}  // namespace opscope::trace_json
