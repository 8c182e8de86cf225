#include "app/cli/html_flag.h"

#include <fmt/format.h>

#include "app/cli/analysis_command.h"
#include "app/cli/console.h"
#include "app/server/html_report.h"
#include "base/io/file.h"
#include "base/io/output.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "session/registry.h"

namespace opscope {
namespace {

ExitStatus report_with_page(const Options& given) {
  const Analysis& analysis = *find_analysis("report");
  const Request request = make_request(analysis, given);
  const std::string target = expand_home(given.at("html"));
  const std::unique_ptr<Output> output =
      create_named_output(target, "--html", server::kHtmlReportMark);
  ChosenRun chosen = choose_run(given.at("path"), value_of(given, "run"));

  std::optional<ProgressBar> bar(std::in_place);
  const server::OpenRun run(chosen.alone(request.filter), false, bar->progress(), request.filter);
  bar.reset();
  const server::HtmlReport report = server::make_html_report(run, given);
  output->write(report.html);
  output->commit();

  chosen.loaded = &run.loaded();
  const Result result = analyse(analysis, request, chosen);
  if (target != "-") print_result(result, given);
  print_warnings(report.warnings);
  if (target == "-") return apply_gate(result.findings, given);
  print_message(fmt::format("wrote {} ({}). It opens in any browser, with no server.",
                            printable(target), format_bytes(report.html.size())));
  return apply_gate(result.findings, given);
}

}  // namespace

void add_html_flag(Command& report) {
  report.flags.push_back(
      {{"html", "FILE", "Also write the whole page, timeline included, as one file"}, "Output"});
  report.run = [plain = std::move(report.run)](const Options& given) {
    return given.contains("html") ? report_with_page(given) : plain(given);
  };
}

}  // namespace opscope
