#include "session/diff_runs.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/io/file.h"
#include "session/cluster/cluster.h"

namespace opscope {
namespace {

bool is_same_run(const Run& a, const Run& b) {
  const std::string& first = a.files.front().source.path;
  const std::string& second = b.files.front().source.path;
  return first == second || is_same_file(first, second);
}

class ReducedSide {
 public:
  // `reductions` has one for each run if a cluster made them, and else none.
  ReducedSide(std::string_view which, std::span<const ChosenRun> runs, const Request& request,
              Progress* progress, std::span<Reduction> reductions) {
    reductions_.reserve(runs.size());
    for (const ChosenRun& run : runs) {
      try {
        reductions_.push_back(reductions.empty() ? reduce_run(run, request, diff_needs(), progress)
                                                 : std::move(reductions[reductions_.size()]));
      } catch (const Error& error) {
        throw Error("{}: {}", which, error.what());
      }
      const Reduction& reduction = reductions_.back();
      contexts_.push_back({run.all, run.listing, request, reduction.facts});
      for (const std::vector<Warning>* warnings : {&run.warnings, &reduction.warnings}) {
        for (const Warning& warning : *warnings) {
          warnings_.push_back(
              {warning.id, fmt::format("{}: {}", which, warning.message), warning.count});
        }
      }
    }
  }

  std::span<const Context> contexts() const { return contexts_; }
  const std::vector<Warning>& warnings() const { return warnings_; }

 private:
  std::vector<Reduction> reductions_;
  std::vector<Context> contexts_;
  std::vector<Warning> warnings_;
};

}  // namespace

std::vector<ChosenRun> side_of(const ChosenRun& run, const ChosenRun& other) {
  std::vector<ChosenRun> side{run};
  const auto is_other = [&](const Run& each) { return is_same_run(each, other.run); };
  if (run.repeats.empty() || std::ranges::any_of(run.repeats, is_other)) return side;
  // The side's heading says how many runs it has.
  std::erase_if(side.front().warnings,
                [](const Warning& each) { return each.id == "several-runs"; });
  for (const Run& repeat : run.repeats) {
    side.push_back({.run = repeat, .listing = listing_of(repeat), .warnings = repeat.warnings});
  }
  return side;
}

Diff diff_runs(std::span<const ChosenRun> before, std::span<const ChosenRun> after,
               const Filter& filter, const DiffOptions& options, Progress* progress,
               const std::string& scheduler) {
  const Request request{filter};
  std::vector<ChosenRun> all(before.begin(), before.end());
  all.insert(all.end(), after.begin(), after.end());
  std::vector<Reduction> made;
  if (!scheduler.empty()) made = reduce_on_cluster("diff", request, all, scheduler, progress);
  const size_t split = std::min(before.size(), made.size());
  const ReducedSide first("before", before, request, progress, std::span(made).first(split));
  const ReducedSide second("after", after, request, progress, std::span(made).subspan(split));
  Diff result = present_diff(first.contexts(), second.contexts(), options);
  for (const ReducedSide* side : {&first, &second}) {
    std::ranges::copy(side->warnings(), std::back_inserter(result.warnings));
  }
  if (is_same_run(before.front().run, after.front().run)) {
    result.warnings.push_back({"same-run", "Before and after are the same run."});
  }
  return result;
}

}  // namespace opscope
