
#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/inventory.h"
#include "features/layout/findings/fixes.h"
#include "features/layout/layout.h"
#include "features/steps/pricing.h"
#include "import/names/device_peaks.h"

namespace opscope {
namespace {

// Breaks that cause less of the transposing than this are not its explanation.
constexpr double kLeastBreakShare = 0.2;

class LayoutAdvice {
 public:
  explicit LayoutAdvice(const Context& context)
      : context_(context),
        facts_(context.facts.get<LayoutFacts>()),
        steps_(context.facts.get<StepFacts>().summary()) {}

  std::vector<Finding> findings() const {
    if (!matters(facts_, facts_.layout_time())) return {};
    std::vector<Finding> found;
    LayoutFacts::Charge rest = facts_.to_rest;
    if (matters(facts_, facts_.to_failure.work.total)) {
      found.push_back(failure());
      if (!matters(facts_, rest.work.total)) return found;
    } else {
      rest += facts_.to_failure;
    }
    if (share(facts_.to_breaks.work.total, facts_.layout_time()) >= kLeastBreakShare) {
      found.push_back(breaks());
    } else {
      rest += facts_.to_breaks;
    }
    found.push_back(transposes(rest));
    return found;
  }

 private:
  WideDuration mean(WideDuration total) const {
    return total / std::max<std::int64_t>(facts_.windows, 1);
  }
  std::string kernel_time(const LayoutFacts::Charge& charge) const {
    return per_step(mean(charge.in_steps), steps_);
  }

  void price(Finding& finding, const LayoutFacts::Charge& charge) const {
    set_cost(finding, mean(charge.saving), steps_);
    finding.evidence.front().place = charge.work.longest;
    if (2 * charge.saving >= charge.in_steps) return;
    finding.evidence.push_back({fmt::format(
        "Removing them would save {} for now, because the step waits for other things.",
        charge.saving > Duration() ? "only " + per_step(mean(charge.saving), steps_) : "nothing")});
  }

  Finding failure() const {
    Finding finding{
        .id = "layout-fails",
        .title = fmt::format("The layout optimizer did not convert this graph, so its convolutions "
                             "transpose for {}",
                             kernel_time(facts_.to_failure)),
        .fix =
            "Look for \"layout failed\" in the program's log, which names the op; opscope layout "
            "finds it in the model's graph too. If the optimizer was turned off, turn it on:\n"
            "  tf.config.optimizer.set_experimental_options({\"layout_optimizer\": True})",
        .evidence = {{"Each convolution converts its input to NCHW and its output back, and the "
                      "profile has none of the optimizer's own transposes.",
                      "transposes"}},
        .command = "layout"};
    if (!facts_.selects.empty()) {
      finding.subject = *facts_.selects.begin();
      finding.evidence.push_back({fmt::format(
          "The likely cause is {}: a dropout between convolutions fails the whole pass.",
          finding.subject)});
      finding.fix = fix_for_failed_select();
    }
    price(finding, facts_.to_failure);
    return finding;
  }

  WideDuration time_of(const graph::Break& broken) const {
    WideDuration time{};
    for (const std::string& name : broken.transposes) {
      const auto found = facts_.transposes.lower_bound({name});
      if (found != facts_.transposes.end() && found->first.op == name) time += found->second.total;
    }
    return time;
  }

  Finding breaks() const {
    std::vector<std::pair<WideDuration, const graph::Break*>> timed;
    for (const graph::Break& broken : facts_.regions.breaks) {
      if (is_actionable(broken)) timed.emplace_back(time_of(broken), &broken);
    }
    std::ranges::stable_sort(timed, {}, [](const auto& entry) { return -entry.first; });
    std::vector<const graph::Break*> ranked;
    ranked.reserve(timed.size());
    for (const auto& [time, broken] : timed) ranked.push_back(broken);
    // The regions are those of one file, which need not be the one that has the breaks.
    if (ranked.empty()) return transposes(facts_.to_breaks);
    Finding finding = describe_breaks(
        ranked, *facts_.target,
        fmt::format(", adding transposes that take {}", kernel_time(facts_.to_breaks)));
    price(finding, facts_.to_breaks);
    return finding;
  }

  TransposeKind leading_kind() const {
    using enum TransposeKind;
    return std::ranges::max({kAdded, kExplicit, kInOp, kInLibrary, kCompiled}, {},
                            [&](TransposeKind kind) { return facts_.time_of(kind); });
  }

  std::string diagnosis() const {
    switch (leading_kind()) {
      case TransposeKind::kAdded:
        return fmt::format("Most are added by the layout optimizer, around ops that it runs in {}.",
                           name_of(facts_.target.value_or(graph::Layout::kChannelsFirst)));
      case TransposeKind::kExplicit:
        return "Most are the model's own transpose ops.";
      case TransposeKind::kInOp:
        return "Most are inside convolutions, each of which converts its NHWC input to NCHW and "
               "its output back.";
      case TransposeKind::kInLibrary:
        return "Most are the convolution library's own, for kernels that want the other layout.";
      default:
        return "Most are added by XLA, between the arrays' layout and the convolution library's.";
    }
  }

  std::string fix_for_tensorflow() const {
    const Device* device = layout_device(context_);
    const graph::Layout fastest =
        fastest_layout(context_).value_or(facts_.target.value_or(graph::Layout::kChannelsFirst));
    if (facts_.runs_eagerly && leading_kind() == TransposeKind::kInOp) {
      return "Eager ops are never optimized. Run the step as a graph, which transposes only at the "
             "network's ends:\n  train_step = tf.function(train_step)";
    }
    if (fastest == graph::Layout::kChannelsLast && facts_.target == graph::Layout::kChannelsFirst) {
      return "The optimizer converts to NCHW, but this GPU's tensor cores want NHWC. Train in "
             "half precision, where both keep NHWC:\n"
             "  tf.keras.mixed_precision.set_global_policy(\"mixed_float16\")\n"
             "Or leave the model in NHWC, and compare the two with opscope diff:\n"
             "  tf.config.optimizer.set_experimental_options({\"layout_optimizer\": False})";
    }
    return fix_for_tensorflow_layout(fastest, device != nullptr && has_tensor_cores(*device));
  }

  std::string fix() const {
    const std::optional<graph::Layout> fastest = fastest_layout(context_);
    if (leading_kind() == TransposeKind::kExplicit) {
      return fmt::format(
          "Use one layout{} from the input pipeline to the last convolution, and drop the "
          "model's own transposes. Fold one beside a matrix product into an einsum.",
          fastest ? fmt::format(", {},", name_of(*fastest)) : "");
    }
    switch (context_.facts.get<Inventory>().framework()) {
      case Framework::kPyTorch:
        if (fastest == graph::Layout::kChannelsFirst) {
          return "Channels last pays on tensor cores, which these convolutions do not use. Use "
                 "both, or neither:\n"
                 "  model = model.to(memory_format=torch.channels_last)\n"
                 "  with torch.autocast(\"cuda\"): y = "
                 "model(x.to(memory_format=torch.channels_last))";
        }
        return "Tensor cores work in NHWC. Keep the model and its input channels last:\n"
               "  model = model.to(memory_format=torch.channels_last)\n"
               "  x = x.to(memory_format=torch.channels_last)";
      case Framework::kJax:
        return fix_for_jax(fastest);
      case Framework::kOnnxRuntime:
        return "Let the CUDA provider keep images in NHWC:\n"
               "  providers = [(\"CUDAExecutionProvider\", {\"prefer_nhwc\": \"1\"})]";
      default:
        return fix_for_tensorflow();
    }
  }

  static std::string fix_for_jax(std::optional<graph::Layout> fastest) {
    return fmt::format(
        "XLA must convert what enters and leaves a jitted function. Jit the whole network, and "
        "keep its arrays in the library's layout{}:\n"
        "  lax.conv_general_dilated(x, w, strides, \"SAME\", dimension_numbers={})",
        fastest ? "" : " (try both; add D for three dimensions)",
        fastest == graph::Layout::kChannelsLast ? R"(("NHWC", "OHWI", "NHWC"))"
                                                : R"(("NCHW", "OIHW", "NCHW"))");
  }

  Finding transposes(const LayoutFacts::Charge& charge) const {
    LayoutFacts::Charge all = facts_.to_rest;
    (all += facts_.to_breaks) += facts_.to_failure;
    const auto costliest = std::ranges::max_element(facts_.transposes, {}, [](const auto& entry) {
      return is_layout_cost(entry.first.type.kind) ? entry.second.total : WideDuration(-1);
    });
    Finding finding{
        .id = "layout-transposes",
        .subject = costliest->first.op,
        .title = fmt::format("Layout transposes take {}, {} of kernel time", kernel_time(all),
                             format_share(share(all.work.total, facts_.compute))),
        .fix = fix(),
        .evidence = {{diagnosis(), "transposes"}},
        .command = "layout"};
    if (charge.work.count < all.work.count) {
      finding.evidence.push_back({fmt::format(
          "This finding's cost counts only the {} that no other explains.", kernel_time(charge))});
    }
    price(finding, charge);
    if (charge.work.count == 0) finding.evidence.front().place = all.work.longest;
    return finding;
  }

  const Context& context_;
  const LayoutFacts& facts_;
  StepSummary steps_;
};

}  // namespace

Advisor layout_advisor() {
  return {.needs = needs<StepFacts, LayoutFacts>(),
          .advise = [](const Context& context) { return LayoutAdvice(context).findings(); }};
}

}  // namespace opscope
