#include "features/diff/diff_sides.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/error.h"
#include "base/text/units.h"

namespace opscope {
namespace {

// Batches that differ by less are the same work.
constexpr double kSameTokensShare = 0.1;

void match_tokens(LikeSteps& steps, std::vector<Warning>& warnings) {
  const std::int64_t before = steps.before.runs.front().tokens();
  const std::int64_t after = steps.after.runs.front().tokens();
  if (before == 0 || after == 0 ||
      std::abs((static_cast<double>(after) / static_cast<double>(before)) - 1) <= kSameTokensShare)
    return;
  // A decode step reads all the weights for any batch, so its time does not follow its tokens.
  const bool scales = steps.kind != StepKind::kDecode;
  warnings.push_back({"tokens-differ",
                      fmt::format("The median {} step has {} before, and {} after. {}",
                                  steps.kind_name(), count_of(before, "token"), format_count(after),
                                  scales ? "Each one's time is scaled to the first figure."
                                         : "Their times are compared as they are.")});
  if (!scales) return;
  for (DiffSide* side : {&steps.before, &steps.after}) {
    for (SteadyRun& run : side->runs) run.scale_to(before);
  }
}

}  // namespace

DiffSide::DiffSide(std::string_view side, std::span<const Context> of_runs,
                   std::optional<StepKind> kind, const DiffOptions& options)
    : name(side), contexts(of_runs) {
  for (const Context& context : contexts) {
    runs.emplace_back(context.facts.get<StepSamples>(), kind, options.warm_up, context.run.path);
    if (runs.back().has_steps() == has_steps()) continue;
    throw Error("{}: {} and {} are not runs of one program, as only one has steps.", name,
                contexts.front().run.name, context.run.name);
  }
}

std::string_view LikeSteps::kind_name() const {
  return !kind ? "" : name_of(kind == StepKind::kUnknown ? StepKind::kTrain : *kind);
}

std::vector<LikeSteps> pair_steps(std::span<const Context> before, std::span<const Context> after,
                                  const DiffOptions& options, std::vector<Warning>& warnings) {
  std::map<StepKind, std::set<const Context*>> runs_with;
  for (const std::span<const Context> side : {before, after}) {
    for (const Context& context : side) {
      for (const auto& [key, sample] : context.facts.get<StepSamples>().samples) {
        if (!key.is_span) runs_with[key.kind].insert(&context);
      }
    }
  }
  std::vector<LikeSteps> pairs;
  const auto add = [&](std::optional<StepKind> kind) {
    pairs.push_back({kind, {"before", before, kind, options}, {"after", after, kind, options}});
  };
  for (const auto& [kind, runs] : runs_with) {
    if (kind == StepKind::kUnknown && runs_with.size() == 1) break;
    if (runs.size() == before.size() + after.size()) {
      add(kind);
      match_tokens(pairs.back(), warnings);
    } else if (kind != StepKind::kUnknown) {
      warnings.push_back(
          {"kinds-differ", fmt::format("Not every run has {} steps.", name_of(kind))});
    }
  }
  if (pairs.empty()) add(std::nullopt);
  return pairs;
}

}  // namespace opscope
