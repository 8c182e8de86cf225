#include "features/layout/findings/fixes.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "features/layout/layout_tables.h"
#include "graph/workarounds.h"

namespace opscope {
namespace {

// The breaks table has the rest.
constexpr size_t kMostBreakKinds = 3;

// Those with the same cause, in order of first sight.
std::vector<std::vector<const graph::Break*>> breaks_by_cause(
    const std::vector<const graph::Break*>& breaks) {
  std::vector<std::vector<const graph::Break*>> groups;
  for (const graph::Break* broken : breaks) {
    const auto group = std::ranges::find_if(groups, [&](const auto& known) {
      return known.front()->type == broken->type && known.front()->obstacle == broken->obstacle;
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(broken);
  }
  groups.resize(std::min(groups.size(), kMostBreakKinds));
  return groups;
}

}  // namespace

std::string fix_for_tensorflow_layout(graph::Layout layout, bool could_use_tensor_cores) {
  if (layout == graph::Layout::kChannelsLast) {
    return "Tensor cores work in NHWC. Build the model channels last, and feed it NHWC images:\n"
           "  tf.keras.backend.set_image_data_format(\"channels_last\")";
  }
  std::string fix =
      "Without tensor cores, convolutions work in NCHW. Build the model channels first, and "
      "transpose once, in the input pipeline (a 1-D layer takes data_format too):\n"
      "  tf.keras.backend.set_image_data_format(\"channels_first\")\n"
      "  ds = ds.map(lambda x, y: (tf.experimental.numpy.moveaxis(x, -1, 1), y))";
  if (could_use_tensor_cores) {
    fix +=
        "\nOr use this GPU's tensor cores, which work in NHWC and need no transposes:\n"
        "  tf.keras.mixed_precision.set_global_policy(\"mixed_float16\")";
  }
  return fix;
}

std::string fix_for_failed_select() {
  return "Give both branches of the select the image's rank. For dropout, multiply by a mask:\n"
         "  x = x * tf.cast(tf.random.uniform(tf.shape(x)) >= rate, x.dtype) / (1 - rate)\n"
         "For tf.where:\n"
         "  x = tf.where(condition, x, tf.zeros_like(x))";
}

Finding describe_breaks(const std::vector<const graph::Break*>& breaks, graph::Layout target,
                        const std::string& cost) {
  const std::string who = breaks.size() == 1 ? name_breaks(breaks) + " breaks"
                                             : fmt::format("{} ops break", breaks.size());
  Finding finding{.id = "layout-break",
                  .subject = breaks.front()->op,
                  .title = fmt::format("{} the {} region{}", who, name_of(target), cost),
                  .command = "layout"};
  std::vector<std::string> fixes;
  const auto groups = breaks_by_cause(breaks);
  for (const std::vector<const graph::Break*>& group : groups) {
    const graph::Workaround workaround = graph::workaround_for(*group.front());
    finding.evidence.push_back(
        {fmt::format("{}: {}{}.", name_breaks(group), workaround.reason,
                     group.front()->inferred ? " (inferred from the order of launches)" : ""),
         "breaks"});
    std::string fix =
        workaround.instead + (workaround.code.empty() ? "" : "\n  " + workaround.code);
    // An op and its gradient have one fix.
    if (std::ranges::any_of(fixes, [&](const std::string& known) { return known.ends_with(fix); }))
      continue;
    fixes.push_back(groups.size() == 1 ? fix : fmt::format("{}: {}", group.front()->type, fix));
  }
  finding.fix = join(fixes, "\n");
  return finding;
}

}  // namespace opscope
