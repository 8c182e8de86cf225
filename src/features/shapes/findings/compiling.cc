#include <fmt/format.h>

#include <set>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/shapes/findings/recurring.h"
#include "features/shapes/shapes.h"
#include "features/steps/pricing.h"

namespace opscope {
namespace {

// What removes the cause without padding.
std::string_view first_choice(Framework framework, bool compiles) {
  if (framework == Framework::kPyTorch) {
    return "Compile once for all sizes, at some cost in kernel speed.\n"
           "  model = torch.compile(model, dynamic=True)";
  }
  if (compiles) {
    return "Do without XLA, which compiles for every size, and lose its fusion.\n"
           "  @tf.function(jit_compile=False, reduce_retracing=True)";
  }
  return "Trace once for all sizes, with no padding.\n"
         "  @tf.function(reduce_retracing=True)  # or input_signature, with None for the sizes";
}

// A profile does not say why, and a size is only the usual reason.
std::string_view other_causes(Framework framework) {
  if (framework == Framework::kPyTorch) {
    return "If no size changes, this says what does:\n  export TORCH_LOGS=recompiles";
  }
  if (framework == Framework::kJax) {
    return "If no size changes, this says what does:\n"
           "  jax.config.update(\"jax_explain_cache_misses\", True)";
  }
  return "If no size changes, pass Python numbers as tensors, and make the tf.function outside the "
         "loop.";
}

// The reason that comes most often, but for its numbers.
const CompilerRemark* usual_cause(const ShapeFacts& facts, const ShapeCost& cost) {
  const std::set<const ShapeFacts::Occasion*> members(cost.occasions.begin(), cost.occasions.end());
  std::map<std::string, std::vector<const CompilerRemark*>> causes;
  for (const ShapeFacts::Compilation& each : facts.compilations) {
    if (!each.cause || !members.contains(&each)) continue;
    std::string text = each.cause->reason;
    std::erase_if(text, is_digit);
    causes[each.cause->source + text].push_back(&*each.cause);
  }
  const auto usual =
      std::ranges::max_element(causes, {}, [](const auto& cause) { return cause.second.size(); });
  return usual == causes.end() ? nullptr : usual->second.front();
}

std::string fix_for_repeats(const Context& context, const CompilerRemark* cause, bool compiles,
                            bool churns) {
  const Framework framework = context.facts.get<Inventory>().framework();
  if (cause != nullptr && cause->topic == CompilerRemark::Topic::kRecompile) {
    return "No shape changed. The compiler takes a Python value or function for a constant, so "
           "pass what "
           "changes as a tensor, and wrap the function once, outside the loop.";
  }
  std::string fix;
  if (!churns) {
    fix =
        "One more shape is often a short last batch, and is paid for once: drop or pad that "
        "batch. A longer profile shows whether more follow.";
  } else if (framework == Framework::kJax) {
    fix = "Choose one.\n" + padding_choices(context, 1);
  } else {
    fix = fmt::format("Choose one.\n1) {}\n{}", first_choice(framework, compiles),
                      padding_choices(context, 2));
  }
  return cause != nullptr ? fix : fmt::format("{}\n{}", fix, other_causes(framework));
}

std::optional<Finding> find_repeats(const Context& context, const ShapeCost& cost, bool compiles,
                                    bool churns) {
  std::optional<Finding> finding = price_shape_cost(context, cost, churns);
  if (!finding) return std::nullopt;
  const StepSummary summary = context.facts.get<StepFacts>().summary();
  const ShapeFacts::Occasion& worst = cost.costliest();
  const std::string_view verb = compiles ? "compiled" : "traced";
  std::set<std::pair<std::uint32_t, std::int64_t>> steps;
  for (const ShapeFacts::Occasion* each : cost.occasions) {
    if (each->step) steps.emplace(each->participant.number, *each->step);
  }
  const std::string how_often = summary.steps > 1
                                    ? fmt::format("It happens in {} of {} steps. The longest takes",
                                                  steps.size(), summary.steps)
                                    : "The longest takes";
  const CompilerRemark* cause = usual_cause(context.facts.get<ShapeFacts>(), cost);
  finding->fix = fix_for_repeats(context, cause, compiles, churns);
  finding->id = compiles ? "recompilation" : "retracing";
  finding->evidence = {{fmt::format("{} {}.", how_often, format_duration(worst.place.length())),
                        "compilations", worst.place}};
  if (cause != nullptr) {
    finding->evidence.insert(
        finding->evidence.begin(),
        {fmt::format("{}{}{}.", cause->source.empty() ? "The cause: " : "At " + cause->source,
                     cause->source.empty() ? "" : ", ", cause->reason),
         "compilations", worst.place});
  }
  if (churns) {
    finding->title = fmt::format("{} is {} again and again, which costs {}", worst.name, verb,
                                 per_step(*finding->cost, summary));
  } else {
    finding->title = fmt::format("{} is {} once more, which costs {}", worst.name, verb,
                                 format_duration(*finding->cost));
  }
  return finding;
}

std::optional<Finding> find_compile_warm_up(const Context& context, const ShapeCost& cost) {
  std::optional<Finding> finding = price_shape_cost(context, cost, false);
  if (!finding) return std::nullopt;
  const ShapeFacts::Occasion& worst = cost.costliest();
  finding->id = "compile-warm-up";
  finding->title = fmt::format("{} of this profile is tracing and compiling for first calls: {}",
                               format_share(*finding->cost_share), format_duration(*finding->cost));
  finding->evidence = {{fmt::format("The longest is for {}, at {}. It skews every mean here.",
                                    worst.name, format_duration(worst.place.length())),
                        "compilations", worst.place}};
  finding->fix = how_to_skip_warm_up(context, cost);
  return finding;
}

// What fusing across a break would gain is in no profile, so this has no cost.
std::vector<Finding> find_graph_breaks(const ShapeFacts& facts) {
  constexpr size_t kMostShown = 5;
  if (facts.graph_breaks.empty()) return {};
  const std::string& first = facts.graph_breaks.begin()->first;
  Finding finding{.id = "graph-breaks",
                  .severity = Severity::kLow,
                  .subject = first,
                  .title = fmt::format(
                      "torch.compile splits the model at {}{}", first,
                      facts.graph_breaks.size() > 1
                          ? " and at " + count_of(std::ssize(facts.graph_breaks) - 1, "other line")
                          : ""),
                  .fix =
                      "Nothing is fused across a break, and Python runs there in every step. Move "
                      "such code out of the "
                      "compiled function, or write it with tensors, as torch.where does for an "
                      "`if`. This makes any that is left an error:\n"
                      "  model = torch.compile(model, fullgraph=True)"};
  for (const auto& [source, reason] : facts.graph_breaks) {
    if (finding.evidence.size() < kMostShown)
      finding.evidence.push_back({fmt::format("{}: {}", source, reason)});
  }
  return {finding};
}

std::vector<Finding> find_compiling(const Context& context) {
  const auto& facts = context.facts.get<ShapeFacts>();
  std::vector<Finding> findings = find_graph_breaks(facts);
  if (facts.compilations.empty()) return findings;
  const auto recurrence = Recurrence::of_compiling(facts, context.facts.get<StepFacts>());
  // A trace that leads to a compilation has the same cause, and goes with it.
  std::set<std::string_view> compiled;
  for (const size_t member : recurrence.later.members) {
    if (!facts.compilations[member].is_trace) compiled.insert(facts.compilations[member].name);
  }
  ShapeCost first;
  ShapeCost retraced;
  ShapeCost recompiled;
  for (const size_t member : recurrence.warm_up.members) first.add(facts.compilations[member]);
  for (const size_t member : recurrence.later.members) {
    const ShapeFacts::Compilation& each = facts.compilations[member];
    (compiled.contains(each.name) ? recompiled : retraced).add(each);
  }
  const bool churns = recurrence.later_phase == Recurrence::Phase::kChurn;
  for (const std::optional<Finding>& finding :
       {find_repeats(context, recompiled, true, churns),
        find_repeats(context, retraced, false, churns), find_compile_warm_up(context, first)}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

}  // namespace

Advisor compiling_advisor() {
  return {.needs = shape_advice_needs(), .advise = find_compiling, .also_in = {"steps"}};
}

}  // namespace opscope
