#include "features/report/report.h"

#include <algorithm>

#include "features/inventory.h"
#include "features/kernels/kernels.h"
#include "features/ops/ops.h"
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
    if (op.side == side && totals.self > Duration() && (side == Side::kDevice || !totals.is_wait)) {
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

Result present_report(const Context& context) {
  Result result{.layout = {run_heading(context)}};
  add_step_overview(context, result);
  const bool has_events = context.facts.get<Inventory>().files.front().source.events > 0;
  if (!has_events) result.layout.resize(1);
  result.layout.emplace_back(FindingList{
      has_events ? "Nothing stands out. What time there is goes to the ops below."
                 : "This file holds no timings. `opscope placement` lists its variables."});

  const std::string accelerator = context.facts.get<Inventory>().accelerator();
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
          .tables = {summary_schema(), breakdown_schema(), top_ops_schema(), top_types_schema(),
                     top_kernels_schema()},
          .needs = [](const Options&) { return needs<StepFacts, OpFacts, KernelFacts>(); },
          .present = present_report,
          .advisors = {unsteady_steps_advisor()}};
}

}  // namespace opscope
