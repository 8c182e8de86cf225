#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "features/inventory.h"
#include "result/finding.h"

namespace opscope {

// One way to write a fix into a program. `try` runs the very code that findings print, by the rules
// of python/opscope/recording/edits.py.
struct Edit {
  enum class Form : std::uint8_t {
    kKeywords,      // The keywords of `code` are added to each of the program's `calls`.
    kArgument,      // `code` replaces the argument `it` of such a call, before it.
    kBeforeCall,    // `code` runs before the first such call.
    kBeforeLoop,    // `code` runs before the loop over the steps, with {name} as its `model`.
    kStepFunction,  // `code` replaces the function that the loop calls.
    kAroundForward,
    kVariable,  // Of the environment.
  };

  Framework framework;
  Form form;
  // {value} is what `when` gave or a finding chose, and {name} what the program calls the thing.
  std::string_view code;
  // Python, over the call's arguments, `cores` and `device`. The edit applies unless it is false.
  std::string_view when = "True";
  std::string_view calls = {};  // Each as module:Class.method, with spaces between.
  TrainingLoop loop = TrainingLoop::kOwn;
};

// A change to a program that `try` can apply and measure.
struct Fix {
  enum class Trigger : std::uint8_t { kAlways, kFinding, kShortSteps };
  enum class Alters : std::uint8_t { kNothing, kRounding, kRandomNumbers, kPrecision, kDataOrder };

  std::string_view name;
  Trigger trigger;
  Alters alters;
  bool needs_gpu = false;
  std::vector<Edit> edits;  // The first that applies is taken.
};

std::span<const Fix> fixes();

// With empty text, a placeholder gets its usual name.
std::string code_of(const Edit& edit, std::string_view value, std::string_view name = "");

// What a finding advises, and which fixes that names.
class Advice {
 public:
  // NOLINTBEGIN(*-explicit-constructor): most advice is only text.
  Advice(std::string text) : text_(std::move(text)) {}
  Advice(const char* text) : text_(text) {}
  // NOLINTEND(*-explicit-constructor)

  // Adds the fix's code, in the terms of the run's framework and loop.
  Advice& with(std::string_view fix, const Inventory& inventory, std::string_view value = "");
  void give_to(Finding& finding) const;

 private:
  std::string text_;
  std::map<std::string, std::string> fixes_;
};

}  // namespace opscope
