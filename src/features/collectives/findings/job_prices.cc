#include "features/collectives/findings/job_prices.h"

#include <algorithm>

namespace opscope {

WideDuration JobPrices::saving(const JobChange& change, const Skeletons* changed) const {
  const Skeletons& recorded = context.facts.get<JobSkeletons>().recorded;
  const auto before = replay_job(matching, recorded, {});
  const auto after = replay_job(matching, changed == nullptr ? recorded : *changed, change);
  const std::vector<JobFacts::File>& files = matching.job().files;
  WideDuration saved{};
  std::int64_t count = 0;
  for (size_t file = 0; file < files.size(); ++file) {
    for (size_t step = 0; step < files[file].steps.size() && !files[file].calls.empty(); ++step) {
      const std::optional<std::int64_t> number = files[file].steps[step].number;
      if (!number || !std::ranges::binary_search(waits.steps, *number)) continue;
      saved += before[file][step] - after[file][step];
      ++count;
    }
  }
  return std::max(saved / std::max<std::int64_t>(count, 1), WideDuration());
}

}  // namespace opscope
