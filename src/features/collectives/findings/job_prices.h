#pragma once

#include <optional>

#include "features/analysis.h"
#include "features/job/job_replay.h"
#include "features/steps/pricing.h"
#include "features/steps/rank_waits.h"

namespace opscope {

// What the findings about communication have in common.
struct JobPrices {
  explicit JobPrices(const Context& of) : context(of) {}

  // What a change to the whole job saves the mean rank in the usual step. It needs `waits.members`.
  WideDuration saving(const JobChange& change, const Skeletons* changed = nullptr) const;

  const Context& context;
  Matching matching{context.facts.get<JobFacts>()};
  RankWaits waits = RankWaits::of(matching);
};

std::optional<Finding> find_stragglers(const JobPrices& job);

}  // namespace opscope
