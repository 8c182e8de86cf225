#pragma once

#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/hash_map.h"
#include "import/source.h"
#include "result/result.h"

namespace opscope::fuzz {

// What to do with one input. It follows from the input's hash, so that an input is a plain file
// and a run repeats.
class Choices {
 public:
  // A thorough run leaves nothing out, so a finding stays one when the target gains a step.
  Choices(std::string_view input, bool is_thorough)
      : state_(Hash{}(input)), is_thorough_(is_thorough) {}

  // Whether to take a step that would be too slow for every input.
  bool one_in(size_t inputs) { return below(inputs) == 0 || is_thorough_; }

  size_t below(size_t limit) { return mix_bits(++state_) % limit; }

  template <class Range>
  const auto& among(const Range& values) {
    return std::data(values)[below(std::size(values))];
  }

 private:
  std::uint64_t state_;
  bool is_thorough_;
};

struct Target {
  std::string_view name;
  // Returns for any input, good or bad. An exception is a finding.
  void (*run)(std::string_view input, Choices& choices) = nullptr;
};

// Null when there is none of that name.
const Target* find_target(std::string_view name);

// Each file's own.
std::span<const Target> profile_targets();
std::span<const Target> graph_targets();
std::span<const Target> text_targets();
std::span<const Target> machine_targets();

// Throws std::logic_error unless it holds.
void require(bool holds, std::string_view rule);
void require_json(std::string_view text);

// False if it ended in an Error, as bad input may.
template <class Step>
bool attempt(Step step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    require(*error.what() != '\0', "an error has a message");
    return false;
  }
}

constexpr std::string_view kInputName = "fuzzed-input";

// The input as a file in memory. It is no copy, so a read past its end is caught.
Source source_of(std::string_view input);

// In one or more formats, each of which must be well formed.
void render(const Result& result, Choices& choices);

}  // namespace opscope::fuzz
