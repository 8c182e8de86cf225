#include "derive/pauses.h"

#include <algorithm>
#include <map>

#include "model/issuing_step.h"

namespace opscope {
namespace {

// By step and phase: from its first span in that step to its last, at the line of the longest.
using Pauses = std::map<std::pair<std::uint32_t, Phase>, PythonSample>;

Pauses find_pauses(const Profile& profile) {
  Pauses pauses;
  std::map<Pauses::key_type, Duration> longest;
  for (const PythonSample& span : profile.python.phase_spans) {
    // A sample stands for the stretch before it, which can reach back into the step before.
    constexpr Duration kLongestSample = std::chrono::milliseconds(15);
    const std::uint32_t step = step_holding(
        profile.steps, std::min(span.time.start + kLongestSample, span.time.end - Duration(1)));
    if (step == kNone) continue;
    PythonSample& pause = pauses.try_emplace({step, span.phase}, span).first->second;
    pause.time = {std::max(pause.time.start, profile.steps[step].host_time.start),
                  std::max(pause.time.end, span.time.end)};
    if (Duration& most = longest[{step, span.phase}]; span.time.length() > most) {
      most = span.time.length();
      pause.source = span.source;
    }
  }
  // What every step does, or what lasts to a step's end, is the step's own work.
  const auto evaluations = std::ranges::count(pauses, Phase::kEvaluation,
                                              [](const auto& entry) { return entry.first.second; });
  std::erase_if(pauses, [&](const auto& entry) {
    const auto& [step, phase] = entry.first;
    return entry.second.time.end >= profile.steps[step].host_time.end ||
           entry.second.time.length() <= Duration() ||
           (phase == Phase::kEvaluation && evaluations == std::ssize(profile.steps));
  });
  return pauses;
}

}  // namespace

void cut_out_pauses(Profile& profile) {
  if (profile.steps.empty() || is_serving(profile.steps.front().kind) ||
      profile.steps.front().marked_on_device)
    return;
  const Pauses pauses = find_pauses(profile);
  if (pauses.empty()) return;
  std::vector<Step> steps;
  for (std::uint32_t index = 0; index < profile.steps.size(); ++index) {
    Step step = profile.steps[index];
    Interval all{step.host_time.end, step.host_time.start};
    std::optional<Interval> evaluation;
    for (const auto& [key, pause] : std::ranges::subrange(pauses.lower_bound({index, {}}),
                                                          pauses.lower_bound({index + 1, {}}))) {
      all = {std::min(all.start, pause.time.start), std::max(all.end, pause.time.end)};
      if (pause.phase == Phase::kEvaluation) evaluation = pause.time;
      profile.pauses.push_back(pause);
    }
    if (all.start < all.end) {
      constexpr Duration kAdjoining = std::chrono::milliseconds(1);
      if (!steps.empty() && step.host_time.start - steps.back().host_time.end < kAdjoining)
        steps.back().host_time.end = all.start;
      if (evaluation)
        steps.push_back({.number = step.number, .kind = StepKind::kEval, .host_time = *evaluation});
      step.host_time.start = all.end;
    }
    steps.push_back(step);
  }
  profile.steps = std::move(steps);
}

}  // namespace opscope
