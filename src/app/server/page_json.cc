#include "app/server/page_json.h"

#include <fmt/format.h>

#include <array>
#include <set>

#include "base/text/text.h"
#include "import/reader.h"
#include "result/render.h"
#include "session/registry.h"

namespace opscope::server {
namespace {

void write_schema(const TableSchema& schema, JsonWriter& json) {
  json.key("name").string(schema.name).key("summary").string(schema.summary);
  json.key("columns").begin_array();
  for (const Column& column : schema.columns) {
    json.begin_object().key("name").string(column.name).key("unit").string(name_of(column.unit));
    json.key("meaning").string(column.meaning).end_object();
  }
  json.end_array();
}

// The page's numbers are doubles, so an integer that would be rounded goes as text.
void write_exactly(const Cell& cell, JsonWriter& json) {
  constexpr std::int64_t kMostExact = std::int64_t{1} << 53;
  const auto* number = std::get_if<std::int64_t>(&cell.value());
  if (number != nullptr && (*number >= kMostExact || *number <= -kMostExact))
    json.string(std::to_string(*number));
  else
    write_cell(cell, json);
}

void write_links(const Table& table, const RowLink& link, JsonWriter& json) {
  json.key("link").string(link.name).key("row_ids").begin_array();
  for (size_t row = 0; row < table.rows.size(); ++row) {
    std::vector<Cell> key;
    for (const std::string& column : link.key) key.push_back(table.at(row, column));
    // As in "(before the capture)", which only stands for ops.
    const std::string* op = key.back().text();
    const bool has_none = link.ends_with_op && (op == nullptr || op->starts_with('('));
    json.string(has_none ? "" : row_id(key));
  }
  json.end_array();
}

struct BlockWriter {
  JsonWriter& json;

  void operator()(const Paragraph& paragraph) const {
    constexpr std::array kStyles{"plain", "strong", "quiet"};
    json.key("block").string("paragraph").key("text").string(paragraph.text);
    json.key("style").string(kStyles.at(static_cast<size_t>(paragraph.style)));
  }

  void operator()(const TableView& view) const {
    constexpr std::array kShows{"always",        "if_room", "if_varies", "if_not_zero",
                                "even_if_empty", "bar",     "tree"};
    json.key("block").string("table").key("title").string(view.title);
    json.key("table").string(view.table).key("is_excerpt").boolean(view.top.has_value());
    json.key("where_column").string(view.where_column).key("where_value");
    write_cell(view.where_value, json);
    json.key("columns").begin_array();
    for (const ViewColumn& column : view.columns) {
      json.begin_object().key("name").string(column.name).key("heading").string(column.heading);
      json.key("show").string(kShows.at(static_cast<size_t>(column.show))).end_object();
    }
    json.end_array();
  }

  void operator()(const FindingList& list) const {
    json.key("block").string("findings").key("when_empty").string(list.when_empty);
  }
};

}  // namespace

void write_options(const std::vector<OptionSpec>& specs, JsonWriter& json) {
  json.begin_array();
  for (const OptionSpec& spec : specs) {
    json.begin_object().key("name").string(spec.name).key("help").string(spec.help);
    json.key("placeholder").string(spec.placeholder).key("default").string(spec.fallback);
    json.key("choices").begin_array();
    for (const std::string& choice : spec.choices) json.string(choice);
    json.end_array().end_object();
  }
  json.end_array();
}

void write_analyses(JsonWriter& json) {
  json.begin_object().key("schema").integer(1);
  write_options(filter_specs(), json.key("filters"));
  json.key("analyses").begin_array();
  for (const Analysis& analysis : analyses()) {
    json.begin_object().key("name").string(analysis.name).key("summary").string(analysis.summary);
    json.key("uses_match").boolean(analysis.uses_match);
    write_options(analysis.options, json.key("options"));
    json.key("tables").begin_array();
    for (const TableSchema& table : analysis.tables) {
      write_schema(table, json.begin_object());
      json.end_object();
    }
    json.end_array().end_object();
  }
  json.end_array().end_object();
}

void write_run_outline(const LoadedRun& run, bool with_choices, JsonWriter& json) {
  json.begin_object().key("files").begin_object();
  std::map<std::string, int> namesakes;
  std::map<std::string, std::set<std::string>> choices;
  for (const Profile& profile : run.profiles()) {
    const std::string name = profile.rank           ? fmt::format("rank {}", *profile.rank)
                             : profile.host.empty() ? "host"
                                                    : profile.host;
    const int count = ++namesakes[name];
    json.key(std::to_string(profile.file_number))
        .string(count > 1 ? fmt::format("{} ({})", name, count) : name);
    if (profile.rank) choices["ranks"].insert(std::to_string(*profile.rank));
    for (const Device& device : profile.devices) {
      choices["devices"].insert(device.name);
      choices["hosts"].insert(profile.host_of(device));
    }
    for (const Step& step :
         std::span(profile.steps).first(std::min<size_t>(profile.steps.size(), 100)))
      choices["steps"].insert(std::to_string(step.number));
  }
  if (!with_choices) choices.clear();
  json.end_object().key("choices").begin_object();
  for (const auto& [filter, values] : choices) {
    std::vector sorted(values.begin(), values.end());
    std::ranges::sort(sorted, natural_less);
    json.key(filter).begin_array();
    for (const std::string& value : sorted) json.string(value);
    json.end_array();
  }
  const auto has_events = [](const Profile& profile) {
    return std::ranges::any_of(profile.tracks, &Track::size);
  };
  json.end_object().key("without_data").begin_array();
  if (std::ranges::none_of(run.profiles(), has_events)) json.string("timeline");
  for (const Analysis& analysis : analyses()) {
    const bool always_has = analysis.name == "report" || analysis.name == "info";
    if (!always_has &&
        std::ranges::none_of(run.profiles(),
                             analysis.has_data != nullptr ? analysis.has_data : +has_events))
      json.string(analysis.name);
  }
  json.end_array().end_object();
}

void write_page_result(const Result& result, std::string_view by, JsonWriter& json) {
  json.begin_object().key("tables").begin_array();
  for (const Table& table : result.tables) {
    write_schema(table.schema, json.begin_object());
    if (const RowLink* link = link_of_table(table.schema.name, by)) write_links(table, *link, json);
    json.key("rows").begin_array();
    for (const auto& row : table.rows) {
      json.begin_array();
      for (const Cell& cell : row) write_exactly(cell, json);
      json.end_array();
    }
    json.end_array().end_object();
  }
  json.end_array().key("layout").begin_array();
  for (const Block& block : result.layout) {
    std::visit(BlockWriter{json.begin_object()}, block);
    json.end_object();
  }
  json.end_array().key("presets").begin_array();
  for (const auto& [title, options] : result.presets) {
    json.begin_object().key("title").string(title).key("options").begin_object();
    for (const auto& [name, value] : options) json.key(name).string(value);
    json.end_object().end_object();
  }
  json.end_array();
  write_json({.findings = result.findings, .warnings = result.warnings}, json.key("notes"));
  json.end_object();
}

Table runs_table(const std::vector<Run>& runs) {
  Table table{{"runs",
               "The runs that can be asked for",
               {{"run", Unit::kText, "Its name"},
                {"recorded_us", Unit::kId, "When it was recorded, since 1970"},
                {"format", Unit::kText, "That of its first file"},
                {"participants", Unit::kCount, "How many hosts or ranks it has"},
                {"files", Unit::kCount, "How many files it has"},
                {"bytes", Unit::kBytes, "Their summed size"},
                {"version", Unit::kText, "Changes whenever one of them does"},
                {"missing_ranks", Unit::kCount, "How many of its job's ranks have no file"}}}};
  for (const Run& run : runs) {
    table.rows.push_back({run.name, run.recorded_ns / 1000,
                          reader_of(run.files.front().format)->name, run.participants(),
                          run.files.size(), bytes_of(run), version_of(run), run.missing_ranks()});
  }
  return table;
}

Table graphs_table(const std::vector<ServedGraph>& graphs) {
  Table table{{"graphs",
               "The graphs that layout can be asked about",
               {{"graph", Unit::kText, "Its name, which layout takes as its run"},
                {"saved_us", Unit::kId, "When its file last changed, since 1970"},
                {"format", Unit::kText, "SavedModel, MetaGraphDef, GraphDef or event file"},
                {"bytes", Unit::kBytes, "Its file's size"},
                {"version", Unit::kText, "Changes whenever its file does"}}}};
  for (const ServedGraph& graph : graphs) {
    const FileStatus& status = graph.file.source.status;
    table.rows.push_back({graph.name, status.modified_ns / 1000,
                          name_of(graph.file.detection.format), status.size, version_of(graph)});
  }
  return table;
}

}  // namespace opscope::server
