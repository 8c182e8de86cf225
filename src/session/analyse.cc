#include "session/analyse.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "features/inventory.h"
#include "session/load.h"
#include "session/loaded_run.h"

namespace opscope {

ReadOptions read_options_for(const Needs& needs) {
  return {.details = std::ranges::any_of(needs, &FactType::needs_details),
          .memory = std::ranges::any_of(needs, &FactType::needs_memory)};
}

Reduction reduce_run(const ChosenRun& run, const Request& request, Needs needs,
                     Progress* progress) {
  if (run.loaded != nullptr) return run.loaded->reduce(request, std::move(needs));
  needs.push_back(fact_type<Inventory>());
  ReadOptions options = read_options_for(needs);
  options.progress = progress;
  Reduction reduction;
  std::mutex merging;
  reduction.warnings =
      for_each_profile(run.run, request.filter, options, [&](const Profile& profile) {
        Facts facts = Facts::of(Selection(profile, request), needs);
        const std::scoped_lock lock(merging);
        reduction.facts.merge(std::move(facts));
      });
  check_filter(request.filter, reduction.facts);
  return reduction;
}

void check_filter(const Filter& filter, const Facts& facts) {
  const auto& inventory = facts.get<Inventory>();
  const auto has_no_device = [](const Inventory::File& file) { return file.devices.empty(); };
  if (!filter.devices.empty() && std::ranges::all_of(inventory.files, has_no_device)) {
    throw Error("--devices matches no device of this run. It has {}.",
                fmt::to_string(fmt::join(inventory.all_devices, ", ")));
  }
  if (!filter.steps || inventory.selected_steps > 0) return;
  if (!inventory.all_steps) throw Error("--steps cannot apply: this run has no steps.");
  throw Error("--steps matches no step of this run. Its steps run from {} to {}.",
              inventory.all_steps->first, inventory.all_steps->last);
}

Result present_reduction(const Analysis& analysis, const Request& request, const ChosenRun& run,
                         const Reduction& reduction) {
  Result result = analysis.present({run.all, run.listing, request, reduction.facts});
  result.run_arguments = run.arguments;
  std::vector<Warning>& warnings = result.warnings;
  warnings.insert(warnings.begin(), reduction.warnings.begin(), reduction.warnings.end());
  warnings.insert(warnings.begin(), run.warnings.begin(), run.warnings.end());
  if (!analysis.uses_match && !request.filter.match.empty()) {
    warnings.push_back(
        {"filter-ignored", fmt::format("--match has no effect on {}.", analysis.name)});
  }
  return result;
}

Result analyse(const Analysis& analysis, const Request& request, const ChosenRun& run,
               Progress* progress) {
  return present_reduction(analysis, request, run,
                           reduce_run(run, request, analysis.needs(request.options), progress));
}

}  // namespace opscope
