#include "features/layout/rewrite_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text/text.h"
#include "base/text/units.h"

namespace opscope {
namespace {

TableSchema rewrite_schema() {
  return {
      "rewrite",
      "The transposes that a run pays for, without the rewrite and with it",
      {{"graph", Unit::kText, "given (as TensorFlow's layout optimizer leaves it), or rewritten"},
       {"layout", Unit::kText, "The layout that its convolutions are meant to run in"},
       {"transposes", Unit::kCount, "Those that are not free, whatever their source"},
       {"bytes", Unit::kBytes, "Their summed size"},
       {"total_us", Unit::kMicroseconds, "An estimate of their time"}}};
}

TableSchema added_transposes_schema() {
  return {"added_transposes",
          "The transposes that the rewrite added, the largest first",
          {{"op", Unit::kText, "Its name in the new graph"},
           {"from_op", Unit::kText, "The op whose output it moves"},
           {"from_type", Unit::kText, "That op's type"},
           {"to_op", Unit::kText, "The first op that reads it; null for an output of the graph"},
           {"to_type", Unit::kText, "That op's type"},
           {"bytes", Unit::kBytes, "The size of what it moves"},
           {"shape", Unit::kText, "That tensor's shape, as it is stored before the transpose"},
           {"free_because", Unit::kText, "Why it costs nothing, as in transposes"}}};
}

std::string describe_paid(const TransposeCost& cost) {
  if (cost.count == 0) return "no transpose";
  std::string text = count_of(cost.count, "transpose");
  return cost.has_all_bytes ? fmt::format("{} of {}", text, format_bytes(cost.bytes)) : text;
}

Table added_transposes_table(const RewriteReport& report) {
  std::map<std::string_view, const TransposeRow*> priced;
  for (const TransposeRow& row : report.after.transposes) priced[row.op] = &row;
  Table table{added_transposes_schema()};
  for (const graph::AddedReorder& added : report.rewrite.transposes) {
    const auto found = priced.find(added.name);
    const TransposeRow row = found == priced.end() ? TransposeRow() : *found->second;
    const graph::GraphNode& writer = report.plan.graph.nodes[added.writer];
    const graph::GraphNode* reader =
        added.reader ? &report.plan.graph.nodes[*added.reader] : nullptr;
    table.rows.push_back({added.name, writer.name, writer.type,
                          reader ? Cell(reader->name) : Cell(),
                          reader ? Cell(reader->type) : Cell(), row.bytes, text_or_null(row.shape),
                          text_or_null(row.free_because)});
  }
  const size_t bytes = table.schema.index_of("bytes");
  std::ranges::stable_sort(table.rows, std::greater(),
                           [&](const Row& row) { return row[bytes].number(); });
  return table;
}

std::string rewrite_overview(const RewriteReport& report, const TransposeCost& before,
                             const TransposeCost& after) {
  const std::string_view layout = name_of(report.plan.target);
  const auto recast = std::ranges::count(report.rewrite.is_recast, true);
  if (recast == 0) {
    return fmt::format("This GPU wants {}, and no op needs converting. Wrote {} with the same ops.",
                       layout, report.target);
  }
  return fmt::format("Wrote {}, with {} converted to {}. A run takes {}, where {} {}.",
                     report.target, count_of(recast, "op"), layout, describe_paid(after),
                     report.before.failure
                         ? "TensorFlow's own optimizer fails and its convolutions then take"
                         : "TensorFlow's own optimizer leaves",
                     describe_paid(before));
}

// "Identity, logits and 3 more"
std::string name_outputs(const graph::Graph& graph) {
  constexpr size_t kMostOutputsNamed = 5;
  std::vector<std::string> names;
  for (const graph::GraphNode& node : graph.nodes) {
    if (node.is_fetched && !node.inputs.empty()) names.push_back(node.name);
  }
  const size_t more = names.size() - std::min(names.size(), kMostOutputsNamed);
  names.resize(names.size() - more);
  return join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

void add_rewrite_notes(const RewriteReport& report, Result& result) {
  if (std::ranges::count(report.rewrite.is_recast, true) == 0) return;
  std::string text = fmt::format(
      "Its inputs are as they were, and so are its outputs: {}. An op whose result changed layout "
      "has a new name; --fetch names the outputs to keep.",
      name_outputs(report.plan.graph));
  if (report.plan.target == graph::Layout::kChannelsFirst)
    text += " NCHW needs a GPU; a CPU runs only some of its ops.";
  result.layout.emplace_back(Paragraph{text, Paragraph::Style::kQuiet});
}

void warn_of_rewrite(const RewriteReport& report, const TransposeCost& before,
                     const TransposeCost& after, std::vector<Warning>& warnings) {
  const auto left =
      std::ranges::count(report.after.transposes, "optimizer", &TransposeRow::source) -
      std::ranges::count_if(report.plan.graph.nodes, [](const graph::GraphNode& node) {
        return graph::parse_added_transpose(node.name).has_value();
      });
  if (left > 0) {
    warnings.push_back(
        {"partly-rewritten",
         fmt::format("some ops were left as they are: inside a function, or with a rank that is "
                     "not certain. TensorFlow will add {} for them, which the figures include.",
                     count_of(left, "transpose")),
         left});
  }
  if (before.has_all_bytes && after.has_all_bytes && after.bytes > before.bytes) {
    warnings.push_back(
        {"no-gain", "the graph as it was given transposes fewer bytes. Keep that one."});
  }
}

}  // namespace

Result present_rewrite(const RewriteReport& report) {
  const auto before = TransposeCost::of(report.before.transposes);
  const auto after = TransposeCost::of(report.after.transposes);
  const std::string_view layout = name_of(report.plan.target);
  Result result{
      .tables = {{rewrite_schema(),
                  {{"given", layout, before.count, before.bytes_if_known(), before.time_if_known()},
                   {"rewritten", layout, after.count, after.bytes_if_known(),
                    after.time_if_known()}}},
                 added_transposes_table(report)},
      .warnings = report.before.warnings,
      .layout = {prediction_heading(report.before, report.origin),
                 Paragraph{rewrite_overview(report, before, after)}}};
  warn_of_rewrite(report, before, after, result.warnings);
  result.layout.emplace_back(TableView{"Transposes that a run pays for",
                                       "rewrite",
                                       {{"graph", "graph"},
                                        {"transposes", "transposes"},
                                        {"bytes", "size"},
                                        {"total_us", "estimate"}}});
  result.layout.emplace_back(TableView{"Where the new graph transposes",
                                       "added_transposes",
                                       {{"from_op", "after"},
                                        {"from_type", "type"},
                                        {"to_op", "before"},
                                        {"to_type", "type"},
                                        {"bytes", "size"},
                                        {"free_because", "free"},
                                        {"shape", "shape", ViewColumn::Show::kIfRoom}}});
  add_rewrite_notes(report, result);
  return result;
}

}  // namespace opscope
