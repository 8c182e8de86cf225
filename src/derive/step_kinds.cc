#include "derive/step_kinds.h"

#include <algorithm>

#include "import/names/op_types.h"
#include "model/issuing_step.h"

namespace opscope {
namespace {

enum Showing : std::uint8_t { kNothing, kComputes, kLearns };

std::vector<Showing> evidence_by_step(const Profile& profile, const std::vector<bool>& learns) {
  std::vector<Showing> found(profile.steps.size());
  const auto note = [&](std::uint32_t step, OpId op) {
    if (step != kNone && op != kNone)
      found[step] = std::max(found[step], learns[op] ? kLearns : kComputes);
  };
  for (const Track& track : profile.tracks) {
    for (const Origin& origin : track.origin) note(origin.step, origin.op);
    for (EventIndex event = 0; track.on_host() && event < track.size();) {
      const std::uint32_t step = issuing_step(profile.steps, track.start[event]);
      const Duration end = step == kNone ? track.start[event] : profile.steps[step].host_time.end;
      const auto last = std::max<std::ptrdiff_t>(
          std::ranges::lower_bound(track.start, end) - track.start.begin(), event + 1);
      for (; std::cmp_less(event, last) && step != kNone && found[step] != kLearns; ++event) {
        if (!track.feeds_pipeline[event]) note(step, profile.label_of(track, event).op);
      }
      event = static_cast<EventIndex>(last);
    }
  }
  return found;
}

}  // namespace

void derive_step_kinds(Profile& profile) {
  std::vector<Step>& steps = profile.steps;
  std::vector<bool> learns;
  learns.reserve(profile.ops.size());
  for (const Op& op : profile.ops)
    learns.push_back(names::kGradientOps.has(profile.strings[op.name]));
  if (steps.empty() || is_serving(steps.front().kind) ||
      std::ranges::none_of(learns, std::identity()))
    return;

  const std::vector<Showing> found = evidence_by_step(profile, learns);
  if (std::ranges::count(found, kLearns) == 0) return;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].kind != StepKind::kUnknown) continue;
    // The capture can cut the first or the last before its gradients, so those need a witness.
    const bool is_edge = i == 0 || i + 1 == steps.size();
    const bool evaluates =
        found[i] == kComputes &&
        (!is_edge || (found[i == 0 ? 1 : i - 1] == kComputes && profile.pauses.empty()));
    steps[i].kind = evaluates ? StepKind::kEval : StepKind::kTrain;
  }
}

}  // namespace opscope
