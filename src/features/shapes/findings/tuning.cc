#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "features/shapes/findings/recurring.h"
#include "features/shapes/shapes.h"
#include "features/steps/pricing.h"

namespace opscope {
namespace {

using TuningEpisodes = std::vector<const ShapeFacts::Episode*>;

// Those within a compilation are priced with it.
TuningEpisodes episodes_among(const ShapeFacts& facts, const std::vector<size_t>& members) {
  TuningEpisodes episodes;
  for (const size_t member : members) {
    if (!facts.episodes[member].is_in_compilation) episodes.push_back(&facts.episodes[member]);
  }
  return episodes;
}

ShapeCost cost_of_episodes(const TuningEpisodes& episodes) {
  ShapeCost cost;
  for (const ShapeFacts::Episode* episode : episodes) cost.add(*episode);
  return cost;
}

Evidence costliest_episode(const TuningEpisodes& episodes) {
  const ShapeFacts::Episode& worst =
      **std::ranges::max_element(episodes, {}, &ShapeFacts::Episode::added);
  std::string text = fmt::format(
      "In {}, an op times its algorithms for a new shape. {} takes {}, against {} once tuned",
      count_of(std::ssize(episodes), "episode"), worst.name, format_duration(worst.place.length()),
      format_duration(worst.steady));
  if (!worst.winner.algorithm.empty()) {
    text += fmt::format(": {} wins among {}", worst.winner.algorithm,
                        count_of(std::ssize(worst.candidates), "candidate"));
  }
  return {text + ".", "episodes", worst.place};
}

// Untuned, a framework takes the first candidate, or one that cuDNN guesses to be as good.
std::string untuned_choice(const Context& context, const TuningEpisodes& episodes,
                           std::int64_t rounds) {
  WideDuration first{};
  WideDuration best{};
  for (const ShapeFacts::Episode* episode : episodes) {
    if (episode->candidates.empty()) continue;
    first += std::max(episode->candidates.front().time, episode->winner.time);
    best += episode->winner.time;
  }
  const std::string price =
      best == Duration()
          ? "convolutions may be slower"
          : fmt::format("the first candidates would add about {} to every step",
                        format_duration((first - best) / std::max<std::int64_t>(rounds, 1)));
  const bool is_pytorch = context.facts.get<Inventory>().framework() == Framework::kPyTorch;
  return fmt::format(
      "3) Turn tuning off. That saves all of it, but {}.\n  {}", price,
      is_pytorch ? "torch.backends.cudnn.benchmark = False" : "export TF_CUDNN_USE_AUTOTUNE=0");
}

std::optional<Finding> find_shape_churn(const Context& context, const TuningEpisodes& episodes,
                                        std::int64_t rounds) {
  std::optional<Finding> finding = price_shape_cost(context, cost_of_episodes(episodes), true);
  if (!finding) return std::nullopt;
  const StepSummary summary = context.facts.get<StepFacts>().summary();
  finding->id = "shape-churn";
  finding->title = fmt::format("Shapes keep changing, and tuning for them costs {}",
                               per_step(*finding->cost, summary));
  finding->evidence = {costliest_episode(episodes)};
  if (summary.steps > 1) {
    finding->evidence.push_back(
        {fmt::format("{} of {} steps meet a new shape, not counting the first.", rounds,
                     summary.steps),
         "episodes"});
  }
  finding->fix = fmt::format("Choose one.\n{}\n{}", padding_choices(context, 1),
                             untuned_choice(context, episodes, rounds));
  return finding;
}

std::optional<Finding> find_tuning_warm_up(const Context& context, const TuningEpisodes& episodes,
                                           bool has_late_shape) {
  const ShapeCost cost = cost_of_episodes(episodes);
  std::optional<Finding> finding = price_shape_cost(context, cost, false);
  if (!finding) return std::nullopt;
  finding->id = "autotune-warm-up";
  finding->title = fmt::format("{} of this profile is autotuning: {}, paid once for each shape",
                               format_share(*finding->cost_share), format_duration(*finding->cost));
  finding->evidence = {costliest_episode(episodes)};
  finding->fix =
      has_late_shape
          ? "A shape first comes well into the run, as with a short last batch or an evaluation. "
            "Profile steps that have the usual shape, or drop the short batch.\n"
            "  ds.batch(n, drop_remainder=True)  # or DataLoader(..., drop_last=True)"
          : how_to_skip_warm_up(context, cost);
  return finding;
}

std::vector<Finding> find_tuning(const Context& context) {
  const auto& facts = context.facts.get<ShapeFacts>();
  if (facts.episodes.empty()) return {};
  const auto recurrence = Recurrence::of_tuning(facts, context.facts.get<StepFacts>());
  TuningEpisodes once = episodes_among(facts, recurrence.warm_up.members);
  const TuningEpisodes later = episodes_among(facts, recurrence.later.members);
  const bool churns = recurrence.later_phase == Recurrence::Phase::kChurn;
  std::vector<Finding> findings;
  if (!churns) {
    once.insert(once.end(), later.begin(), later.end());
  } else if (auto churn = find_shape_churn(context, later, recurrence.later.rounds)) {
    findings.push_back(std::move(*churn));
  }
  if (auto warm_up = find_tuning_warm_up(context, once, !churns && !later.empty())) {
    findings.push_back(std::move(*warm_up));
  }
  return findings;
}

}  // namespace

Advisor tuning_advisor() {
  return {.needs = shape_advice_needs(), .advise = find_tuning, .also_in = {"steps"}};
}

}  // namespace opscope
