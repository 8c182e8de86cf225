#pragma once

#include <vector>

#include "base/parallel/progress.h"
#include "features/analysis.h"
#include "import/read.h"
#include "session/chosen_run.h"

namespace opscope {

struct Reduction {
  Facts facts;  // Always with the Inventory.
  std::vector<Warning> warnings;
};

ReadOptions read_options_for(const Needs& needs);

// Reads the run file by file, keeping only the facts. Throws if a filter lets nothing through.
Reduction reduce_run(const ChosenRun& run, const Request& request, Needs needs,
                     Progress* progress = nullptr);

// Throws, saying what there is, if --devices or --steps let nothing through.
void check_filter(const Filter& filter, const Facts& facts);

Result present_reduction(const Analysis& analysis, const Request& request, const ChosenRun& run,
                         const Reduction& reduction);

// Both in one, for a single question.
Result analyse(const Analysis& analysis, const Request& request, const ChosenRun& run,
               Progress* progress = nullptr);

}  // namespace opscope
