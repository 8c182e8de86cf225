#pragma once

#include <string>
#include <vector>

#include "app/server/open_run.h"

namespace opscope::server {

// What every report file has near its start.
constexpr std::string_view kHtmlReportMark = "<title>opscope</title>";

// What ticket systems and mail servers commonly take.
constexpr size_t kMostReportBytes = 20'000'000;

struct HtmlReport {
  std::string html;
  std::vector<Warning> warnings;  // What was cut. The page says so too.
};

// The page as one file, with every analysis and as much of the timeline as fits. It holds nothing
// that the filters in `given` leave out; `run` must have been opened with their hosts and ranks.
HtmlReport make_html_report(const OpenRun& run, const Options& given,
                            size_t most_bytes = kMostReportBytes);

}  // namespace opscope::server
