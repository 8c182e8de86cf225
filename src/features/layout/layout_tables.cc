#include "features/layout/layout_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text/text.h"
#include "graph/workarounds.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

TableSchema transposes_schema() {
  return {
      "transposes",
      "Transposes, the costliest first",
      {{"op", Unit::kText, "The transpose op, or the op that it is hidden in"},
       {"short_name", Unit::kText, "That without the ending that the optimizer gives its own"},
       {"source", Unit::kText,
        "optimizer (TensorFlow's layout pass added it), model, or kernel (hidden in another op)"},
       {"direction", Unit::kText, "Such as NHWC_to_NCHW; filter for a convolution's weights"},
       {"count", Unit::kCount, "Its kernels; 1 in a graph"},
       {"total_us", Unit::kMicroseconds, "Their summed time; in a graph, an estimate"},
       {"total_share", Unit::kShare, "Of all kernel time; in a graph, of all memory traffic"},
       {"bytes", Unit::kBytes, "The summed size of what they transpose"},
       {"shape", Unit::kText, "That tensor's shape: in a graph, as the model has it"},
       {"dtype", Unit::kText, "Its data type"},
       {"free_because", Unit::kText,
        "In a graph, why it costs nothing: size_one, constant, duplicate, cancelled, unused or "
        "folded"}}};
}

TableSchema breaks_schema() {
  return {"breaks",
          "Ops that take data out of the fast layout and lead back into it",
          {{"op", Unit::kText,
            "Its name; (op after X) if it ran no kernel and so is not in the profile"},
           {"type", Unit::kText, "Its type"},
           {"avoidable", Unit::kFlag, "False where the way back in is through vectors or the loss"},
           {"inferred", Unit::kFlag, "Whether it is a guess from the order of launches"},
           {"region", Unit::kId, "The region that it ends"},
           {"next_region", Unit::kId, "The nearest one that it leads to"},
           {"resumes_at", Unit::kText, "The op there"},
           {"transposes", Unit::kCount, "How many would go with it"},
           {"total_us", Unit::kMicroseconds, "Their summed time"},
           {"bytes", Unit::kBytes, "Their summed size, without those that are free"},
           {"reason", Unit::kText, "Why it is not converted"},
           {"instead", Unit::kText, "What to use in its place"},
           {"code", Unit::kText, "That as Python, for an NHWC tensor x"}}};
}

TableSchema regions_schema() {
  return {
      "regions",
      "Connected ops that the layout optimizer converted",
      {{"region", Unit::kId, "Its number, from 1, in running order"},
       {"layout", Unit::kText, "The layout that it runs in"},
       {"ops", Unit::kCount, "Its ops"},
       {"convolutions", Unit::kCount, "Of those, convolutions and their gradients"},
       {"first_op", Unit::kText, "Its first op"},
       {"last_op", Unit::kText, "Its last op"},
       {"ended_by", Unit::kText, "The first op that needs its data transposed back, if any does"},
       {"ended_by_type", Unit::kText, "That op's type"}}};
}

TableSchema crossings_schema() {
  return {
      "crossings",
      "Edges between regions and the ops outside them, one or more for each optimizer transpose",
      {{"region", Unit::kId, "The region at one end"},
       {"enters", Unit::kFlag, "Whether data goes into the region, or comes out"},
       {"op", Unit::kText,
        "The break at the other end; where there is none, the nearest op, if known"},
       {"type", Unit::kText, "That op's type"},
       {"is_break", Unit::kFlag, "Whether that op is in breaks"},
       {"transpose", Unit::kText, "The transpose on the way, as in transposes"},
       {"total_us", Unit::kMicroseconds, "Its summed time"},
       {"bytes", Unit::kBytes, "Its summed size; 0 if it is free"}}};
}

TableSchema layout_summary_schema() {
  return {"layout",
          "One row for the whole",
          {{"predicted", Unit::kFlag, "True for a graph, false for a profile"},
           {"gpu", Unit::kText, "The device that it holds for"},
           {"target", Unit::kText, "The layout that TensorFlow's layout optimizer converts to"},
           {"fastest", Unit::kText, "The layout that suits this GPU and data type"},
           {"failure", Unit::kText, "In a graph, the error with which the optimizer gives up"}}};
}

class TransposesByName {
 public:
  explicit TransposesByName(const std::vector<TransposeRow>& rows) {
    for (const TransposeRow& row : rows) rows_.emplace(row.op, &row);
  }

  // In a profile, one that ran no kernel has no row.
  TransposeCost sum(const std::vector<std::string>& names) const {
    TransposeCost sum;
    for (const std::string& name : names) {
      if (const auto found = rows_.find(name); found != rows_.end()) sum.add(*found->second);
    }
    return sum;
  }

 private:
  std::map<std::string_view, const TransposeRow*> rows_;
};

Table transposes_table(const std::vector<TransposeRow>& rows) {
  Table table{transposes_schema()};
  for (const TransposeRow& row : rows) {
    table.rows.push_back({row.op, names::without_transpose_suffix(row.op), row.source,
                          text_or_null(row.direction), row.count, row.total, row.share, row.bytes,
                          text_or_null(row.shape), text_or_null(row.dtype),
                          text_or_null(row.free_because)});
  }
  return table;
}

Table breaks_table(const graph::RegionMap& map, const TransposesByName& transposes) {
  Table table{breaks_schema()};
  for (const graph::Break& broken : map.breaks) {
    const TransposeCost sum = transposes.sum(broken.transposes);
    const graph::Workaround workaround = graph::workaround_for(broken);
    table.rows.push_back({broken.op, text_or_null(broken.type), broken.avoidable, broken.inferred,
                          broken.region + 1, broken.next_region + 1, broken.resumes_at,
                          broken.transposes.size(), sum.time_if_known(), sum.bytes_if_known(),
                          workaround.reason, text_or_null(workaround.instead),
                          text_or_null(workaround.code)});
  }
  return table;
}

Table regions_table(const graph::RegionMap& map, const std::string& layout) {
  Table table{regions_schema()};
  for (const graph::Region& region : map.regions) {
    table.rows.push_back({table.rows.size() + 1, layout, region.ops, region.convolutions,
                          region.first_op, region.last_op, text_or_null(region.ended_by),
                          text_or_null(region.ended_by_type)});
  }
  return table;
}

Table crossings_table(const graph::RegionMap& map, const TransposesByName& transposes) {
  Table table{crossings_schema()};
  for (const graph::Crossing& crossing : map.crossings) {
    const TransposeCost sum = transposes.sum({crossing.transpose});
    table.rows.push_back({crossing.region + 1, crossing.enters, text_or_null(crossing.op),
                          text_or_null(crossing.type), crossing.is_break, crossing.transpose,
                          sum.time_if_known(), sum.bytes_if_known()});
  }
  return table;
}

std::vector<Block> layout_views(bool predicted) {
  using enum ViewColumn::Show;
  const char* const time = predicted ? "estimate" : "total";
  return {TableView{"Transposes",
                    "transposes",
                    {{predicted ? "op" : "short_name", "op"},
                     {"source", "source"},
                     {"count", "count", predicted ? kIfVaries : kAlways},
                     {"total_us", time},
                     {"bytes", "size"},
                     {"free_because", "free"},
                     {"direction", "direction", predicted ? kIfRoom : kAlways},
                     {"total_share", "share", kIfRoom},
                     {"shape", "shape", kIfRoom}}},
          TableView{"Regions",
                    "regions",
                    {{"region", "region"},
                     {"ops", "ops"},
                     {"convolutions", "convs"},
                     {"first_op", "from"},
                     {"last_op", "to"},
                     {"ended_by_type", "ended by"}}},
          TableView{"Breaks",
                    "breaks",
                    {{"op", "op"},
                     {"type", "type"},
                     {"region", "from"},
                     {"next_region", "to"},
                     {"transposes", "transposes"},
                     {"total_us", time},
                     {"avoidable", "avoidable"},
                     {"bytes", "size", kIfRoom}}}};
}

}  // namespace

TransposeCost TransposeCost::of(const std::vector<TransposeRow>& rows) {
  TransposeCost cost;
  for (const TransposeRow& row : rows) cost.add(row);
  return cost;
}

void TransposeCost::add(const TransposeRow& row) {
  if (!row.free_because.empty()) return;
  ++count;
  bytes += row.bytes.value_or(0);
  time += row.total.value_or(WideDuration());
  share += row.share.value_or(0);
  has_all_bytes = has_all_bytes && row.bytes;
  has_all_times = has_all_times && row.total;
}

std::vector<TableSchema> layout_schemas() {
  return {transposes_schema(), breaks_schema(), regions_schema(), crossings_schema(),
          layout_summary_schema()};
}

void add_layout_tables(const LayoutSummary& summary, std::vector<TransposeRow> transposes,
                       const graph::RegionMap& regions, Result& result) {
  // What is of unknown size may well be large.
  std::ranges::stable_sort(transposes, std::greater(), [](const TransposeRow& row) {
    return row.total.value_or(WideDuration(kTimeLimit));
  });
  const TransposesByName by_name(transposes);
  result.tables = {
      transposes_table(transposes), breaks_table(regions, by_name),
      regions_table(regions, summary.target), crossings_table(regions, by_name),
      Table{layout_summary_schema(),
            {{summary.predicted, text_or_null(summary.gpu), text_or_null(summary.target),
              text_or_null(summary.fastest), text_or_null(summary.failure)}}}};
  std::ranges::move(layout_views(summary.predicted), std::back_inserter(result.layout));
}

std::string name_breaks(const std::vector<const graph::Break*>& breaks) {
  std::string names = breaks.front()->op;
  if (breaks.size() == 2) names += " and " + breaks[1]->op;
  if (breaks.size() > 2) names += fmt::format(" and {} more", breaks.size() - 1);
  return names == breaks.front()->type ? names
                                       : fmt::format("{} ({})", names, breaks.front()->type);
}

}  // namespace opscope
