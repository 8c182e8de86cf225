#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "derive/dependencies/fallbacks.h"
#include "features/entries_by.h"
#include "features/placement/fallback_facts.h"
#include "features/placement/placement.h"
#include "features/steps/pricing.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

// Below this share of a step, moving the ops would not be noticed.
constexpr double kFallbackShare = 0.05;
constexpr size_t kOpsNamed = 3;

std::string fix_for(Framework framework, const std::string& type) {
  if (framework == Framework::kPyTorch) {
    return "Make their tensors on the GPU, and drop any .cpu() or .numpy() before them. If they "
           "prepare the batch, move them into the DataLoader's workers:\n"
           "  mask = torch.ones(shape, device=x.device)";
  }
  if (names::kPythonFunctionOps.has(type)) {
    return "Python functions always run on the host. Write them with TensorFlow's ops, or move "
           "them into the input pipeline:\n"
           "  dataset = dataset.map(f, num_parallel_calls=tf.data.AUTOTUNE)";
  }
  const std::string start =
      "An op goes to the CPU when it has no GPU kernel for its data type, or when it is tied to a "
      "variable there. Cast its inputs to float32, or move the variable. To make TensorFlow say "
      "which:\n";
  return start + (framework == Framework::kTensorFlow1
                      ? "  tf.ConfigProto(allow_soft_placement=False, log_device_placement=True)"
                      : "  tf.config.set_soft_device_placement(False)\n"
                        "  tf.debugging.set_log_device_placement(True)");
}

std::vector<Finding> find_cpu_fallback(const Context& context) {
  const auto& facts = context.facts.get<FallbackFacts>();
  const auto& steps = context.facts.get<StepFacts>();
  if (facts.ops.empty() || steps.rows().empty()) return {};
  const StepSummary summary = steps.summary();
  const auto count = std::ssize(steps.rows());
  const WideDuration idle = facts.exposed / count;
  if (share(idle, summary.duration()) < kFallbackShare) return {};

  const auto ops =
      entries_by(facts.ops, [](const auto&, const auto& totals) { return -totals.self; });
  std::vector<std::string> named;
  for (size_t i = 0; i < std::min(ops.size(), kOpsNamed); ++i) {
    named.push_back(
        fmt::format("{} ({})", ops[i].first.first, format_duration(ops[i].second.self / count)));
  }
  const auto& [name, type] = ops.front().first;
  Finding finding{
      .id = "cpu-fallback",
      .subject = name,
      .title = fmt::format("The GPU waits {} for {} on the CPU", per_step(idle, summary),
                           count_of(std::ssize(ops), "op")),
      .fix = fix_for(context.facts.get<Inventory>().framework(), type),
      .evidence = {{fmt::format("{}: {}.", ops.size() > kOpsNamed ? "The slowest" : "On the CPU",
                                join(named, ", ")),
                    "op_placement", ops.front().second.longest}},
      .command = "placement"};
  set_cost(finding, idle, summary);
  return {finding};
}

}  // namespace

Advisor cpu_fallback_advisor() {
  return {.needs = needs<FallbackFacts, StepFacts>(), .advise = find_cpu_fallback};
}

}  // namespace opscope
