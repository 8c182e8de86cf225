#pragma once

#include <map>
#include <string>
#include <vector>

#include "features/facts.h"
#include "features/inventory.h"
#include "result/result.h"

namespace opscope {

// The host's time in no op, by the program's own line.
struct PythonFacts {
  struct Key {
    std::string source;  // Empty for collections that Python began by itself.
    std::string function;
    PythonCause cause = PythonCause::kCode;

    auto operator<=>(const Key&) const = default;
  };

  struct Line {
    WideDuration total{};
    Place longest;
    std::string callee;  // In the longest piece.

    void merge(const Line& other);
  };

  // What a line costs one step, beyond a framework's overhead.
  struct Spent {
    Duration in_input{};   // Within a wait for input.
    Duration elsewhere{};  // With the devices idle, if there are any.
    Duration all{};
  };

  // In the order of LossFacts' steps.
  struct StepLines {
    std::uint32_t participant = 0;
    Place place;
    std::map<std::string, Spent> lines;  // By source.

    auto order() const { return std::tie(participant, place); }
  };

  struct Pause {
    Phase phase = Phase::kCheckpoint;
    std::string source;
    Place place;

    auto operator<=>(const Pause&) const = default;
  };

  std::map<Key, Line> lines;
  std::vector<StepLines> steps;
  std::vector<Pause> pauses;

  static PythonFacts of(const Selection& selection);
  void merge(PythonFacts&& other);

  // The costliest entry of `lines` that has this source, which must be there.
  const std::pair<const Key, Line>& main_entry(const std::string& source) const;
  // "train.py:7 (load)", or "garbage collection".
  std::string describe(const std::string& source) const;
};

TableSchema python_schema();
Table python_table(const PythonFacts& facts);

}  // namespace opscope
