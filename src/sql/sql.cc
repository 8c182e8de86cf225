#include "sql/sql.h"

#include <sqlite3.h>

#include <algorithm>

#include "features/inventory.h"
#include "sql/statement.h"

namespace opscope {
namespace {

// Streams the run through each analysis, unless the query has had to load it anyway.
class RunFiles {
 public:
  RunFiles(const ChosenRun& run, const Filter& filter, Progress* progress)
      : run_(run), filter_(filter), progress_(progress) {}

  std::span<const Profile> load(const ReadOptions& least, std::vector<Warning>& warnings) {
    read_ = least;
    read_.progress = progress_;
    const LoadedProfiles& loaded = loaded_.emplace(load_profiles(run_.run, filter_, read_));
    if (filter_.steps || !filter_.devices.empty()) reduce(loaded, {filter_}, {});
    warnings.insert(warnings.end(), loaded.warnings.begin(), loaded.warnings.end());
    return loaded.profiles;
  }

  Result answer(const Analysis& analysis, const Request& request) const {
    const Needs needs = analysis.needs(request.options);
    const auto is_unread = [&](const FactType& type) {
      return !read_.details && (type.needs_details || (type.needs_memory && !read_.memory));
    };
    if (!loaded_ || std::ranges::any_of(needs, is_unread)) {
      return analyse(analysis, request, run_, progress_);
    }
    return present_reduction(analysis, request, run_, reduce(*loaded_, request, needs));
  }

 private:
  // Throws if a filter lets nothing through.
  static Reduction reduce(const LoadedProfiles& loaded, const Request& request, Needs needs) {
    needs.push_back(fact_type<Inventory>());
    Reduction reduction;
    for (const Profile& profile : loaded.profiles) {
      reduction.facts.merge(Facts::of(Selection(profile, request), needs));
    }
    check_filter(request.filter, reduction.facts);
    return reduction;
  }

  const ChosenRun& run_;
  const Filter& filter_;
  Progress* progress_;
  std::optional<LoadedProfiles> loaded_;
  ReadOptions read_;
};

Result answer(const ChosenRun& run, sql::RunAccess access, const std::string& query,
              const Filter& filter, const SqlLimits& limits) {
  sql::RunData data(sql::catalog(), std::move(access), filter);
  Result result = sql::execute(query, data, limits);
  for (const Warning& warning : run.warnings) {
    if (std::ranges::count(result.warnings, warning) == 0) result.warnings.push_back(warning);
  }
  result.run_arguments = run.arguments;
  return result;
}

Result answer_from_memory(const ChosenRun& run, const LoadedRun& loaded, const std::string& query,
                          const Filter& filter, const SqlLimits& limits) {
  const auto profiles = [&](const ReadOptions& /*least*/, std::vector<Warning>& warnings) {
    // Reducing throws if a filter lets nothing through.
    const Reduction reduction = loaded.reduce({filter}, {});
    warnings.insert(warnings.end(), reduction.warnings.begin(), reduction.warnings.end());
    return std::span(loaded.profiles());
  };
  const auto analysed = [&](const Analysis& analysis, const Request& request) {
    return analyse(analysis, request, run);
  };
  return answer(run, {profiles, analysed}, query, filter, limits);
}

}  // namespace

Result run_sql(const ChosenRun& run, const std::string& query, const Filter& filter,
               const SqlLimits& limits, Progress* progress) {
  if (run.loaded != nullptr) return answer_from_memory(run, *run.loaded, query, filter, limits);
  RunFiles files(run, filter, progress);
  return answer(
      run, {std::bind_front(&RunFiles::load, &files), std::bind_front(&RunFiles::answer, &files)},
      query, filter, limits);
}

void limit_sql_memory(std::int64_t bytes) { sqlite3_hard_heap_limit64(bytes); }

}  // namespace opscope
