#include "features/layout/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "features/inventory.h"
#include "features/layout/layout_tables.h"
#include "features/ops/op_facts.h"
#include "graph/workarounds.h"
#include "import/names/device_peaks.h"
#include "import/names/kernel_kinds.h"

namespace opscope {
namespace {

std::vector<TransposeRow> measured_rows(const LayoutFacts& facts,
                                        const TransposedTensors& tensors) {
  constexpr double kMostBytes = 1e15;
  std::vector<TransposeRow> rows;
  for (const auto& [key, totals] : facts.transposes) {
    TransposeRow& row =
        rows.emplace_back(TransposeRow{.op = key.op.empty() ? std::string(kNoOp) : key.op,
                                       .source = std::string(source_of(key.type.kind)),
                                       .direction = key.type.direction,
                                       .count = totals.count,
                                       .total = totals.total,
                                       .share = share(totals.total, facts.compute)});
    const auto found = tensors.by_op.find(key.op);
    if (found == tensors.by_op.end()) continue;
    const TransposedTensors::Sizes& sizes = found->second;
    const double mean = sizes.bytes / static_cast<double>(sizes.count);
    row.bytes = std::llround(std::min(mean * static_cast<double>(totals.count), kMostBytes));
    if (sizes.shapes.size() == 1) row.shape = *sizes.shapes.begin();
    row.dtype = sizes.dtype;
  }
  return rows;
}

std::string transposes_overview(const LayoutFacts& facts) {
  if (facts.transposes.empty()) {
    return facts.on_device
               ? "No kernel in this profile is a layout transpose."
               : "This profile holds no GPU work, and no transpose ran on the CPU. To see what a "
                 "GPU would do, give opscope layout the model's graph and --gpu.";
  }
  std::map<std::string_view, WideDuration> by_source;
  WideDuration all{};
  for (const auto& [key, totals] : facts.transposes) {
    by_source[source_of(key.type.kind)] += totals.total;
    all += totals.total;
  }
  std::vector<std::string> parts;
  for (const auto& [source, words] : {std::pair{"optimizer", "added by the layout optimizer"},
                                      {"model", "in the model's own"},
                                      {"kernel", "hidden inside other ops"}}) {
    if (by_source.contains(source))
      parts.push_back(fmt::format("{} {}", format_duration(by_source[source]), words));
  }
  std::string text = fmt::format("Transposes take {} in all, {} of {} time: {}.",
                                 format_duration(all), format_share(share(all, facts.compute)),
                                 facts.on_device ? "kernel" : "the CPU ops'", join(parts, ", "));
  if (const WideDuration filters = facts.time_of(TransposeKind::kFilter); filters > Duration()) {
    text += fmt::format(" Of that, {} reorders filters, which no choice of layout avoids.",
                        format_duration(filters));
  }
  if (facts.while_tuning > Duration()) {
    text += fmt::format(" {} ran while algorithms were being timed, and counts as tuning.",
                        format_duration(facts.while_tuning));
  }
  return text;
}

// The findings say this only where it is worth acting on.
void add_break_notes(const LayoutFacts& facts, Result& result) {
  std::map<std::string_view, std::vector<const graph::Break*>> by_type;
  for (const graph::Break& broken : facts.regions.breaks) {
    if (is_actionable(broken)) by_type[broken.type].push_back(&broken);
  }
  std::vector<std::string> lines;
  lines.reserve(by_type.size());
  for (const auto& [type, breaks] : by_type) {
    lines.push_back(
        fmt::format("{}: {}", printable(type), graph::workaround_for(*breaks.front()).instead));
  }
  if (!lines.empty() && !matters(facts, facts.layout_time()))
    result.layout.emplace_back(Paragraph{join(lines, "\n")});
  if (std::ranges::any_of(facts.regions.breaks, &graph::Break::inferred)) {
    result.layout.emplace_back(
        Paragraph{"This profile does not say which op feeds which, so regions and breaks are "
                  "inferred from the order of launches. For exact ones, give opscope layout the "
                  "model's graph.",
                  Paragraph::Style::kQuiet});
  }
}

Result present_layout(const Context& context) {
  const auto& facts = context.facts.get<LayoutFacts>();
  const Device* device = layout_device(context);
  const std::optional<graph::Layout> fastest = fastest_layout(context);
  const LayoutSummary summary{.gpu = device ? device->model : "",
                              .target = std::string(facts.target ? name_of(*facts.target) : ""),
                              .fastest = std::string(fastest ? name_of(*fastest) : "")};
  std::string overview = transposes_overview(facts);
  if (fastest)
    overview += fmt::format(" On this GPU, these convolutions are fastest in {}.", summary.fastest);
  Result result{.layout = {run_heading(context), Paragraph{overview}}};
  result.layout.emplace_back(
      FindingList{facts.transposes.empty() || !facts.on_device
                      ? ""
                      : "That is too little to be worth a change of layout."});
  add_layout_tables(summary, measured_rows(facts, context.facts.get<TransposedTensors>()),
                    facts.regions, result);
  add_break_notes(facts, result);
  return result;
}

}  // namespace

bool matters(const LayoutFacts& facts, WideDuration transposing) {
  // Every converted network transposes at its two ends, which costs a few percent.
  constexpr double kTransposeShare = 0.05;
  return facts.on_device && facts.convolutions > Duration() &&
         share(transposing, facts.compute) >= kTransposeShare;
}

const Device* layout_device(const Context& context) {
  for (const Inventory::File& file : context.facts.get<Inventory>().files) {
    if (!file.working.empty()) return &file.working.front();
  }
  return nullptr;
}

std::optional<graph::Layout> fastest_layout(const Context& context) {
  const auto& facts = context.facts.get<LayoutFacts>();
  const Device* device = layout_device(context);
  if (device == nullptr || !is_nvidia_gpu(*device) || facts.convolutions == Duration()) {
    return std::nullopt;
  }
  if (2 * facts.convolutions_on_tensor_cores >= facts.convolutions)
    return graph::Layout::kChannelsLast;
  // cuDNN's own conversions are for tensor-core kernels, whose names do not all say what they are.
  const bool library_converts = matters(facts, facts.time_of(TransposeKind::kInLibrary));
  if (!device->compute_major)
    return library_converts ? std::optional(graph::Layout::kChannelsLast) : std::nullopt;
  return has_tensor_cores(*device) && (facts.has_half_precision || library_converts)
             ? graph::Layout::kChannelsLast
             : graph::Layout::kChannelsFirst;
}

Analysis layout_analysis() {
  return {
      .name = "layout",
      .summary = "What do transposes cost, and which op causes them?",
      .tables = layout_schemas(),
      .uses_match = false,
      .needs = [](const Options&) { return needs<LayoutFacts, TransposedTensors>(); },
      .present = present_layout,
      .advisors = {layout_advisor()},
      .links = {{"transposes", {"transposes"}, {"op", "source", "direction"}, gather_transposes},
                link_to_op({"breaks", "crossings"}, "op"),
                link_to_op({"regions"}, "first_op")},
      .has_data =
          [](const Profile& profile) {
            return !profile.nodes.empty() ||
                   std::ranges::any_of(profile.labels,
                                       [](const Label& label) {
                                         return label.work.kind == KernelKind::kConvolution;
                                       }) ||
                   std::ranges::any_of(profile.ops, [&](const Op& op) {
                     return kind_of_op_type(profile.strings[op.type]) == KernelKind::kConvolution;
                   });
          }};
}

}  // namespace opscope
