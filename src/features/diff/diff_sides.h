#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "features/diff/diff.h"
#include "features/diff/steady_run.h"
#include "features/inventory.h"

namespace opscope {

// The runs of one program.
struct DiffSide {
  std::string_view name;  // "before" or "after"
  std::span<const Context> contexts;
  std::vector<SteadyRun> runs;

  DiffSide(std::string_view side, std::span<const Context> of_runs, std::optional<StepKind> kind,
           const DiffOptions& options);

  const Inventory& inventory() const { return contexts.front().facts.get<Inventory>(); }
  bool has_steps() const { return runs.front().has_steps(); }

  template <class TimeOf>
  Samples samples(TimeOf time_of) const {
    Samples all;
    for (const SteadyRun& run : runs) all.push_back(run.series(time_of));
    return all;
  }
};

// Both sides' steps of one kind; or all their steps, where there is only one kind or none is
// shared.
struct LikeSteps {
  std::optional<StepKind> kind;
  DiffSide before;
  DiffSide after;

  // "prefill"; empty for all steps.
  std::string_view kind_name() const;
};

// Adds to `warnings` what stands in the way of comparing them.
std::vector<LikeSteps> pair_steps(std::span<const Context> before, std::span<const Context> after,
                                  const DiffOptions& options, std::vector<Warning>& warnings);

}  // namespace opscope
