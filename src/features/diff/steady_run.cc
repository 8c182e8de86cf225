#include "features/diff/steady_run.h"

#include <algorithm>

#include "base/error.h"
#include "base/median.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "features/diff/statistics.h"

namespace opscope {
namespace {

// A pipeline numbers its epochs and files, as in "ForeverRepeat[51]::Range". They are one op.
std::string without_instances(std::string name) {
  for (size_t end = name.find("]::"); end != std::string::npos; end = name.find("]::", end + 1)) {
    const size_t open = name.find_last_not_of("0123456789", end - 1);
    if (open == std::string::npos || name[open] != '[') continue;
    name.erase(open, end + 1 - open);
    end = open;
  }
  return name;
}

}  // namespace

SteadyRun::SteadyRun(const StepSamples& samples, std::optional<StepKind> kind,
                     std::optional<size_t> warm_up, std::string_view name)
    : samples_(&samples), has_steps_(std::ranges::any_of(samples.samples, [](const auto& entry) {
        return !entry.first.is_span;
      })) {
  for (const auto& [key, sample] : samples.samples) {
    if (key.is_span != has_steps_ && kind.value_or(key.kind) == key.kind)
      steps_.push_back({key.number, &sample});
  }
  std::ranges::stable_sort(steps_, {}, [](const Step& step) { return step.sample->start; });
  if (has_steps_) {
    const std::vector<double> durations = series([](const Parts& parts) { return parts.total(); });
    warm_up_ = warm_up ? *warm_up : count_warm_up(durations);
    // A rare kind need not have as many steps as --warm-up leaves out of the common one.
    if (kind) warm_up_ = std::min(warm_up_, steps_.size() - 1);
  }
  if (warm_up_ >= steps_.size()) {
    throw Error("--warm-up {} leaves no step of {}, which has {}.", warm_up_, name,
                count_of(std::ssize(steps_), "step"));
  }
}

std::int64_t SteadyRun::tokens() const {
  std::vector<std::int64_t> counts;
  for (const Step& step : steady()) counts.push_back(step.sample->tokens.value_or(0));
  return lower_median_of(std::move(counts));
}

void SteadyRun::scale_to(std::int64_t tokens) {
  for (Step& step : steps_) {
    const std::int64_t own = step.sample->tokens.value_or(0);
    if (own > 0) step.scale = static_cast<double>(tokens) / static_cast<double>(own);
  }
}

std::map<SteadyRun::OpName, SteadyRun::OpSeries> SteadyRun::ops(std::string_view by) const {
  std::map<OpName, OpSeries> groups;
  std::vector<OpSeries*> group_of(samples_->ops.size());
  for (const auto& [op, id] : samples_->ops) {
    const bool is_part =
        equals_any(op.type, {StepSamples::kPhase, StepSamples::kLayer, StepSamples::kLine});
    if (is_part ? by != op.type : by.starts_with('(')) continue;
    OpSeries& group =
        groups[{op.side, by == "type" && !op.type.empty() ? op.type : without_instances(op.name)}];
    if (group.type.empty()) group.type = op.type;
    group_of[id] = &group;
  }
  const std::span<const Step> steps = steady();
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto participants = static_cast<double>(steps[i].sample->participants);
    for (const StepSamples::Use& use : steps[i].sample->uses) {
      if (group_of[use.op] == nullptr) continue;
      OpSeries& group = *group_of[use.op];
      group.mean_count += static_cast<double>(use.count) / participants;
      if (use.only_encloses) continue;
      if (group.times.empty() || group.times.back().first != i) group.times.emplace_back(i, 0);
      group.times.back().second += steps[i].mean_us(use.self);
    }
  }
  std::erase_if(groups, [](const auto& group) { return group.second.times.empty(); });
  for (auto& [name, group] : groups) group.mean_count /= static_cast<double>(steps.size());
  return groups;
}

}  // namespace opscope
