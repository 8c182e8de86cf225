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

constexpr Option kHtml{"html", "FILE", "Also write the whole page, timeline included, as one file",
                       PathValue{}};

Answer report_with_page(const Options& given, const OpenRuns& held) {
  const Analysis& analysis = *find_analysis("report");
  const Request request = make_request(analysis, given);
  const std::string target = expand_home(*kHtml.in(given));
  const std::unique_ptr<Output> output =
      create_named_output(target, "--html", server::kHtmlReportMark);
  ChosenRun chosen = held.choose(given.at("path"), value_of(given, "run"));
  std::optional<server::OpenRun> own;
  const server::OpenRun* run = run_for_page(given, held);
  if (run == nullptr) {
    run =
        &own.emplace(chosen.alone(request.filter), false, ProgressBar().progress(), request.filter);
    chosen.loaded = &run->loaded();
  }
  const server::HtmlReport report = server::make_html_report(*run, given);
  output->write(report.html);
  output->commit();

  Answer answer = with_gate(analyse(analysis, request, chosen), given);
  std::ranges::copy(report.warnings, std::back_inserter(answer.result.warnings));
  if (target == "-") {
    answer.text = "";
  } else {
    answer.note = fmt::format("wrote {} ({}). It opens in any browser, with no server.",
                              printable(target), format_bytes(report.html.size()));
  }
  return answer;
}

}  // namespace

const server::OpenRun* run_for_page(const Options& given, const OpenRuns& held) {
  // A timeline of some hosts is built from their files alone.
  const bool is_narrowed = given.contains("hosts") || given.contains("ranks");
  return is_narrowed ? nullptr : held.in_memory(value_of(given, "run"));
}

void add_html_flag(Command& report) {
  report.flags.push_back({kHtml, "Output"});
  report.answer = [plain = std::move(report.answer)](const Options& given, const OpenRuns& held) {
    return kHtml.in(given) ? report_with_page(given, held) : plain(given, held);
  };
}

}  // namespace opscope
