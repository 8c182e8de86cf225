#include "features/placement/placement.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/unicode.h"
#include "base/text/units.h"
#include "features/inventory.h"
#include "features/placement/op_sites.h"
#include "features/placement/shards.h"
#include "features/placement/tables.h"
#include "features/placement/transfers.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

TableView variables_view(bool by_op) {
  return {.title = by_op ? "Variables, by the op that looks each up or updates it" : "Variables",
          .table = "variables",
          .columns = {{"name", by_op ? "op" : "variable"},
                      {"host", "host", kIfVaries},
                      {"device", "device"},
                      {"memory", "memory"},
                      {"allocator", "allocator"},
                      {"dtype", "type", kIfRoom},
                      {"shape", "shape"},
                      {"shards", "shards"},
                      {"requested_bytes", "requested"},
                      {"allocated_bytes", "allocated"},
                      {"access", "access", kIfRoom}}};
}

TableView by_device_view() {
  return {.title = "Devices",
          .table = "by_device",
          .columns = {{"host", "host", kIfVaries},
                      {"device", "device"},
                      {"ops", "ops"},
                      {"fallbacks", "fell back", kIfNotZero},
                      {"variables", "variables"},
                      {"variable_bytes", "their size"}}};
}

TableView fallbacks_view() {
  return {.title = "Ops that fell back to the CPU",
          .table = "op_placement",
          .columns = {{"name", "op"},
                      {"type", "type"},
                      {"host", "host", kIfVaries},
                      {"self_us", "time"}},
          .where_column = "basis",
          .where_value = "fallback"};
}

TableView transfers_view() {
  return {.title = "Transfers between devices",
          .table = "transfers",
          .columns = {{"tensor", "tensor"},
                      {"from_host", "from host", kIfVaries},
                      {"from_device", "from"},
                      {"to_host", "to host", kIfVaries},
                      {"to_device", "to"},
                      {"count", "count"},
                      {"bytes", "size"},
                      {"total_us", "time"},
                      {"fallback", "caused by"}}};
}

std::string headline(const VariableFacts& facts) {
  const auto& [key, variable] = *facts.ranked().front();
  if (variable.size_bytes() == 0) return "";
  const std::string_view memory = memory_of(variable.first(), key.site);
  std::string where = key.site.device.empty() ? "" : " on " + key.site.device;
  if (key.site.device.empty() && memory == "device") where = " on a GPU";
  if (!memory.empty()) where += fmt::format(", in {} memory", memory);
  return printable(fmt::format(
      "The {}variable{} {}{} takes {}{}.", facts.variables.size() > 1 ? "largest " : "",
      facts.variables.size() > 1 ? "," : "", key.name, facts.variables.size() > 1 ? "," : "",
      format_bytes(variable.size_bytes()), where));
}

// What the file cannot tell of its variables, and what would.
std::string what_is_missing(const Context& context) {
  const auto& inventory = context.facts.get<Inventory>();
  const auto& variables = context.facts.get<VariableFacts>().variables;
  const auto lacks_size = [](const auto& entry) { return !entry.second.requested_bytes(); };
  if (!variables.empty() && std::ranges::none_of(variables, lacks_size)) return "";
  if (variables.empty() && context.request.filter != Filter()) return "";
  if (inventory.framework() == Framework::kPyTorch) {
    return "A PyTorch trace records no parameters. To list them: for name, p in "
           "model.named_parameters(): print(name, p.device, p.nbytes)";
  }
  if (inventory.framework() == Framework::kTensorFlow && variables.empty()) {
    return "A TensorFlow 2 profile records no variable's name or size. For those, call "
           "tf.summary.trace_on(graph=True) before a step and tf.summary.trace_export() after it, "
           "and open the event file.";
  }
  if (variables.empty()) return "This file records no variables.";
  if (inventory.files.front().source.format == "timeline-json") {
    return "A Timeline has sizes only with show_memory=True, and none for a resource variable that "
           "is only indexed. Open the RunMetadata itself.";
  }
  return "Some variables have no size here: a resource variable that is only indexed has it in the "
         "graph alone. Record with RunOptions(output_partition_graphs=True).";
}

void add_explanation(const VariableFacts& facts, std::vector<Block>& layout) {
  for (const auto* entry : facts.ranked()) {
    const std::string text = explain_shards(entry->first.name, entry->second);
    if (text.empty()) continue;
    // The largest stands for the rest.
    layout.emplace_back(Paragraph{printable(text)});
    return;
  }
}

std::string footnote(const OpSites& sites) {
  if (sites.ops.empty()) return "";
  const auto is_unplaced = [](const auto& entry) { return entry.second.basis == Basis::kUnknown; };
  return std::ranges::any_of(sites.ops, is_unplaced)
             ? "This format does not record devices, so an op that launches nothing and takes no "
               "time has none."
             : "";
}

Result present_placement(const Context& context) {
  const auto& variables = context.facts.get<VariableFacts>();
  Result result{.tables = placement_tables(context.facts), .layout = {run_heading(context)}};
  std::vector<Block>& layout = result.layout;
  const bool has_variables = !variables.variables.empty();
  if (has_variables) {
    layout.emplace_back(Paragraph{headline(variables), Paragraph::Style::kStrong});
    layout.emplace_back(variables_view(false));
    add_explanation(variables, layout);
  }
  layout.insert(layout.end(),
                {FindingList{}, by_device_view(), fallbacks_view(), transfers_view()});
  if (!has_variables) layout.emplace_back(variables_view(true));
  layout.emplace_back(TableView{"Where each op runs",
                                "op_placement",
                                {{"name", "op"},
                                 {"type", "type", kIfRoom},
                                 {"host", "host", kIfVaries},
                                 {"device", "device"},
                                 {"basis", "known by", kIfRoom},
                                 {"self_us", "time"}}});
  layout.emplace_back(Paragraph{footnote(context.facts.get<OpSites>()), Paragraph::Style::kQuiet});
  if (std::string missing = what_is_missing(context); !missing.empty()) {
    result.warnings.push_back({"variables-unknown", std::move(missing)});
  }
  return result;
}

}  // namespace

Analysis placement_analysis() {
  return {.name = "placement",
          .summary = "Where does each variable and op live?",
          .tables = placement_schemas(),
          .needs = [](const Options&) { return needs<VariableFacts, OpSites, Transfers>(); },
          .present = present_placement,
          .advisors = {large_variable_advisor(), cpu_fallback_advisor()},
          .links = {link_to_op({"op_placement"}, "name")},
          .has_data =
              [](const Profile& profile) {
                return !profile.variables.empty() || !profile.ops.empty();
              }};
}

}  // namespace opscope
