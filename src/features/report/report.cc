#include "features/report/report.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/inventory.h"
#include "features/kernels/kernels.h"
#include "features/memory/memory.h"
#include "features/memory/tables.h"
#include "features/model/model.h"
#include "features/model/model_facts.h"
#include "features/ops/ops.h"
#include "features/roofline/roofline_facts.h"
#include "features/steps/kinds_table.h"
#include "features/steps/pricing.h"
#include "features/steps/steps.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

// The tables hold a few more rows than fit the one screen of text.
constexpr size_t kRowsKept = 10;
constexpr size_t kRowsShown = 5;

TableSchema excerpt(TableSchema schema, std::string name, std::string summary) {
  return {std::move(name), std::move(summary), std::move(schema.columns)};
}

TableSchema top_ops_schema() {
  return excerpt(ops_schema(), "top_ops", "The ten costliest ops, on the device if one worked");
}

TableSchema top_types_schema() { return excerpt(ops_schema(), "top_types", "The same by type"); }

TableSchema top_kernels_schema() {
  return excerpt(kernels_schema(), "top_kernels", "The ten costliest kernels, by name");
}

Table first_rows(Table table, TableSchema schema) {
  table.rows.resize(std::min(table.rows.size(), kRowsKept));
  return {std::move(schema), std::move(table.rows)};
}

// What limits a step: the devices' work if there is any, else the model's own ops. The pipeline's
// ops run beside them, and a wait for input is in the breakdown already.
OpFacts leading_ops(const OpFacts& all, Side side) {
  OpFacts leading;
  for (auto [op, totals] : all.ops) {
    totals.self -= std::exchange(totals.pipeline_self, {});
    if (op.side == side && op.name != kEarlierWork && totals.self > Duration() &&
        (side == Side::kDevice || !totals.is_wait)) {
      leading.ops.emplace(op, totals);
    }
  }
  return leading;
}

TableView top_view(std::string title, std::string table, std::vector<ViewColumn> columns) {
  return {.title = std::move(title),
          .table = std::move(table),
          .columns = std::move(columns),
          .top = kRowsShown};
}

// Empty if the usual step is nearly all computation.
std::string account_for_the_rest(const StepFacts& steps, const std::string& accelerator) {
  const Parts usual = steps.usual();
  const Part own = accelerator.empty() ? Part::kHost : Part::kDeviceCompute;
  const double rest = 1 - share(usual[own], usual.total());
  if (rest < kLargeShare || usual.total() == Duration()) return "";
  std::array parts = kParts;
  std::ranges::stable_sort(parts, {}, [&](Part part) { return -usual[part]; });
  std::vector<std::string> large;
  for (const Part part : parts) {
    const double part_share = share(usual[part], usual.total());
    if (part == own || (part_share < kLeastCostShare && !large.empty())) continue;
    std::string label = part == Part::kHost ? "waiting for the host" : label_of(part, "");
    if (part != Part::kOther) label = to_lower(label);
    large.push_back(fmt::format("{} ({})", label, format_share(part_share)));
  }
  return fmt::format(
      "{} of {} is not computation: {}. {}", format_share(rest),
      steps.steps.empty() ? "the profile" : "the usual step", join(large, "; "),
      steps.steps.empty()
          ? "With no steps, that may only be the capture's start and end. `opscope "
            "steps` says how to mark them."
          : fmt::format(
                "These steps show no one cause that is worth a fix. `opscope {}` says more.",
                parts[parts[0] == own ? 1 : 0] == Part::kOther && accelerator.empty() ? "model"
                                                                                      : "steps"));
}

// Its fix would gain too little to be measured, so it is not among the things to do first.
bool is_trifling(const Finding& finding) {
  constexpr Duration kLeastCost = std::chrono::microseconds(5);
  constexpr double kLeastShare = 0.002;
  return finding.severity == Severity::kLow && finding.cost && finding.cost_share &&
         (*finding.cost < kLeastCost || *finding.cost_share < kLeastShare);
}

void conclude_report(const Context& context, Result& result) {
  std::erase_if(result.findings, is_trifling);
  const auto& steps = context.facts.get<StepFacts>();
  const auto explains = [&](const Finding& finding) {
    return finding.severity < Severity::kLow ||
           (finding.cost && finding.cost_per == Finding::Per::kStep);
  };
  const std::string account =
      account_for_the_rest(steps, context.facts.get<Inventory>().accelerator());
  if (account.empty() || std::ranges::any_of(result.findings, explains)) return;
  const auto list = std::ranges::find_if(
      result.layout, [](const Block& block) { return std::holds_alternative<FindingList>(block); });
  if (result.findings.empty()) {
    *list = FindingList{account};
  } else {
    result.layout.insert(list, Paragraph{account});
  }
}

Result present_report(const Context& context) {
  Result result{.layout = {run_heading(context)}};
  add_step_overview(context, result);
  const bool has_events = context.facts.get<Inventory>().files.front().has_events;
  const std::string accelerator = context.facts.get<Inventory>().accelerator();
  if (!has_events) {
    result.layout.resize(1);
    add_memory_overview(context, true, result);
  }
  result.layout.emplace_back(
      FindingList{has_events ? "Nothing stands out. What time there is goes to the ops below."
                  : context.facts.get<MemoryFacts>().allocators.empty()
                      ? "This file holds no timings. `opscope placement` lists its variables."
                      : "This file holds no timings. `opscope memory` says what fills the peak, "
                        "and what would lower it."});

  if (has_events) add_memory_overview(context, false, result);
  add_model_overview(context, result);
  const OpFacts ops =
      leading_ops(context.facts.get<OpFacts>(), accelerator.empty() ? Side::kHost : Side::kDevice);
  Table by_name = ops_table(ops, "name");
  Table by_type = ops_table(ops, "type");
  const bool types_say_more = by_type.rows.size() < by_name.rows.size();
  result.tables.push_back(first_rows(std::move(by_name), top_ops_schema()));
  result.tables.push_back(first_rows(std::move(by_type), top_types_schema()));
  result.tables.push_back(
      first_rows(kernels_table(context.facts.get<KernelFacts>(), "name"), top_kernels_schema()));

  const std::string where = accelerator.empty() ? "" : " on the " + accelerator;
  const auto op_columns = [](const char* heading) -> std::vector<ViewColumn> {
    return {{"name", heading},
            {"count", "count"},
            {"self_us", "self"},
            {"self_share", "share"},
            {"self_share", "", kAsBar}};
  };
  result.layout.emplace_back(top_view("Top ops" + where, "top_ops", op_columns("op")));
  if (types_say_more)
    result.layout.emplace_back(top_view("Top op types" + where, "top_types", op_columns("type")));
  result.layout.emplace_back(top_view("Top kernels", "top_kernels",
                                      {{"short_name", "kernel"},
                                       {"count", "count"},
                                       {"total_us", "total"},
                                       {"total_share", "share"},
                                       {"total_share", "", kAsBar}}));
  return result;
}

}  // namespace

Analysis report_analysis() {
  return {.name = "report",
          .summary = "What should I fix first?",
          .tables = {summary_schema(), breakdown_schema(), step_kinds_schema(), categories_schema(),
                     phases_schema(), top_layers_schema(), top_ops_schema(), top_types_schema(),
                     top_kernels_schema()},
          .needs =
              [](const Options&) {
                // In the order in which they are begun. The first is the longest chain of work.
                return needs<LossFacts, StepFacts, OpFacts, KernelFacts, ModelFacts, RooflineFacts,
                             MemoryFacts>();
              },
          .present = present_report,
          .advisors = {unsteady_steps_advisor()},
          .conclude = conclude_report};
}

}  // namespace opscope
