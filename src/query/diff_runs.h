#pragma once

#include "analysis/diff/diff.h"
#include "query/loaded_run.h"

namespace opscope {

// The filter applies to both runs. Warnings and errors say which of them they are about.

// Reads each run file by file, keeping only its facts.
Result diff_runs(const ChosenRun& before, const ChosenRun& after, const Filter& filter,
                 const DiffOptions& options, Progress* progress = nullptr);

// Safe to call from several threads.
Result diff_runs(const LoadedRun& before, const LoadedRun& after, const Filter& filter,
                 const DiffOptions& options);

}  // namespace opscope
