#pragma once

#include "features/diff/diff.h"
#include "session/analyse.h"

namespace opscope {

// `run` and then its repeats. If `other` is among those, the two are being compared with each
// other, and it stands alone.
std::vector<ChosenRun> side_of(const ChosenRun& run, const ChosenRun& other);

// The filter applies to every run. Warnings and errors say which side they are about. With a
// scheduler, the workers of that Dask cluster read the files.
Diff diff_runs(std::span<const ChosenRun> before, std::span<const ChosenRun> after,
               const Filter& filter, const DiffOptions& options, Progress* progress = nullptr,
               const std::string& scheduler = "");

}  // namespace opscope
