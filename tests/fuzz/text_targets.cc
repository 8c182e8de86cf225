// Tables, lines and flags that people write.

#include "app/doctor/version.h"
#include "app/record/capture.h"
#include "app/server/access.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "features/diff/diff.h"
#include "features/memory/history.h"
#include "features/shapes/padding.h"
#include "features/whatif/whatif_facts.h"
#include "fuzz/questions.h"
#include "fuzz/target.h"
#include "import/sizes/sizes.h"
#include "session/graph_request.h"
#include "session/registry.h"
#include "sql/sql.h"
#include "tune/workload.h"

namespace opscope::fuzz {
namespace {

void plan_padding(const SizesToPad& sizes, const Options& given, Choices& choices) {
  const Analysis& shapes = *find_analysis("shapes");
  const Options options = make_request(shapes, given).options;
  Result result;
  for (const TableSchema& schema : shapes.tables) result.tables.push_back({schema});
  add_padding_plan(sizes, options, {}, result);
  render(result, choices);
}

void fuzz_sizes(std::string_view input, Choices& choices) {
  static const std::vector<Options> kPlans{
      {}, {{"buckets", "3"}, {"multiple-of", "8"}}, {{"exponent", "2"}}};
  attempt([&] {
    const SizeFile file =
        parse_size_file(input, choices.among(std::array{"", "", "", "", "2", "height,1"}));
    for (const auto& [size, count] : file.counts) {
      require(size[0] > 0 && size[1] > 0 && count > 0, "sizes and counts are above zero");
    }
    if (!choices.one_in(16)) return;
    plan_padding({"sizes", file.counts, file.dimensions}, choices.among(kPlans), choices);
  });
}

void parse_as_request(std::string_view target, const Options& headers) {
  server::HttpRequest request{.method = "GET", .headers = headers};
  request.set_target(target);
  attempt([&] { request.number("start_us", -1e18, 1e18); });
  attempt([&] { request.integer("id", -1, 1000); });
  attempt([&] { require(request.numbers("levels", 900, 99).size() <= 99, "a list is bounded"); });
  server::Access{.proxy_names = {"proxy"}, .token = "secret"}.check(request, false);
}

void parse_as_flags(const Options& given, Choices& choices) {
  const auto has_any = [&](const std::vector<OptionSpec>& specs) {
    return !flags_given(given, specs).empty();
  };
  std::vector<Warning> warnings;
  const Analysis& whatif = *find_analysis("whatif");
  attempt([&] {
    const Request request = make_request(whatif, given);
    request.filter.has_device("GPU:0");
    Hypothesis::of(request);
  });
  attempt([&] { DiffOptions::parse(given); });
  if (has_any(layout_graph_options())) attempt([&] { GraphRequest::of(given, warnings); });
  if (has_any(padding_options())) {
    attempt([&] { plan_padding({"sizes", {{{3, 1}, 5}, {{90, 1}, 2}}}, given, choices); });
  }
  if (given.contains("size")) attempt([&] { tune::layers_of_flags(given, warnings); });
  if (given.contains("at")) attempt([&] { kAt.in(given); });
  if (given.contains("targets")) attempt([&] { parse_targets(given.at("targets")); });
  if (given.contains("version")) Version(given.at("version")).series();
}

// SQLite parses the query. The tables, their options and the functions are ours.
void query_small_run(const std::string& query) {
  static constexpr std::string_view kTrace = R"([
    {"ph":"X","cat":"user_annotation","name":"ProfilerStep#1","pid":1,"tid":1,"ts":0,"dur":9},
    {"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":0,"dur":5,"args":{"a":[1]}},
    {"ph":"X","cat":"kernel","name":"sgemm","pid":0,"tid":7,"ts":3,"dur":4,"args":{"device":0}}])";
  static const LoadedRun kRun(run_of({source_of(kTrace), Format::kTraceJson}), false);
  limit_sql_memory(64 << 20);
  attempt([&] {
    run_sql(kRun.run(), query, {}, {.time = std::chrono::milliseconds(100), .rows = 99});
  });
}

// Each line is NAME=VALUE.
void fuzz_options(std::string_view input, Choices& choices) {
  Options given;
  for (const std::string_view line : split(input, "\n")) {
    const std::string_view name = before_first(line, "=");
    given[std::string(name)] = line.substr(std::min(name.size() + 1, line.size()));
  }
  parse_as_flags(given, choices);
  if (given.contains("query")) query_small_run(given.at("query"));
  parse_as_request(given["address"], given);

  const std::string text = printable(to_valid_utf8(input));
  require(is_valid_utf8(text), "printable text is UTF-8");
  require(display_width(elide(text, 12)) <= 12, "elided text fits");
}

}  // namespace

std::span<const Target> text_targets() {
  static constexpr Target kTargets[] = {
      {"sizes", fuzz_sizes},
      {"options", fuzz_options},
  };
  return kTargets;
}

}  // namespace opscope::fuzz
