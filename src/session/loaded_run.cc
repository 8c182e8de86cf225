#include "session/loaded_run.h"

#include <algorithm>

#include "features/inventory.h"

namespace opscope {
namespace {

// Enough to go back and forth between a few views.
constexpr size_t kFiltersKept = 8;

}  // namespace

LoadedRun::LoadedRun(ChosenRun run, bool must_own, Progress* progress, const Filter& only)
    : run_(std::move(run)),
      loaded_(load_profiles(
          run_.run, only,
          {.details = true, .memory = true, .must_own = must_own, .progress = progress})) {
  run_.loaded = this;
}

Facts& LoadedRun::cached(const Filter& filter) const {
  const auto known = std::ranges::find(cache_, filter, &std::pair<Filter, Facts>::first);
  if (known != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, known);
  } else {
    cache_.emplace_front(filter, Facts());
    if (cache_.size() > kFiltersKept) cache_.pop_back();
  }
  return cache_.front().second;
}

Facts LoadedRun::compute(const Request& request, const Needs& needs) const {
  Facts facts;
  Participants participants;
  bool any_selected = false;
  for (const Profile& profile : profiles()) {
    participants.add(profile);
    if (!is_selected(profile, request.filter)) continue;
    any_selected = true;
    facts.merge(Facts::of(Selection(profile, request), needs));
  }
  if (!any_selected) participants.fail_as_unmatched();
  return facts;
}

Reduction LoadedRun::reduce(const Request& request, Needs needs) const {
  needs.push_back(fact_type<Inventory>());
  Reduction reduction{.warnings = warnings()};
  Needs missing;
  {
    const std::scoped_lock lock(mutex_);
    const Facts& known = cached(request.filter);
    for (const FactType& type : needs) {
      if (known.has(type)) {
        reduction.facts.share(type, known);
      } else {
        missing.push_back(type);
      }
    }
  }
  if (!missing.empty()) {
    const Facts fresh = compute(request, missing);
    const std::scoped_lock lock(mutex_);
    Facts& known = cached(request.filter);
    for (const FactType& type : missing) {
      reduction.facts.share(type, fresh);
      if (!type.uses_options) known.share(type, fresh);
    }
  }
  check_filter(request.filter, reduction.facts);
  return reduction;
}

}  // namespace opscope
