#pragma once

#include <list>
#include <mutex>
#include <vector>

#include "session/analyse.h"
#include "session/load.h"

namespace opscope {

// A run held in memory with all its details, for many questions. Safe to share between threads.
class LoadedRun {
 public:
  // `must_own` is for a run that outlives one command. `only` picks the hosts and ranks to load.
  LoadedRun(ChosenRun run, bool must_own, Progress* progress = nullptr, const Filter& only = {});

  // Whatever takes a ChosenRun answers from memory when given this one, or a copy of it.
  const ChosenRun& run() const { return run_; }
  // In file order. A file that could not be read is missing, so go by `file_number`.
  const std::vector<Profile>& profiles() const { return loaded_.profiles; }
  const std::vector<Warning>& warnings() const { return loaded_.warnings; }

  Reduction reduce(const Request& request, Needs needs) const;
  Result analyse(const Analysis& analysis, const Request& request) const {
    return opscope::analyse(analysis, request, run_);
  }

 private:
  Facts compute(const Request& request, const Needs& needs) const;
  // The facts known for a filter, now the most recently used. `mutex_` must be held.
  Facts& cached(const Filter& filter) const;

  ChosenRun run_;
  LoadedProfiles loaded_;
  mutable std::mutex mutex_;
  mutable std::list<std::pair<Filter, Facts>> cache_;
};

}  // namespace opscope
