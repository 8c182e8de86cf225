#include "app/server/capture_route.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "app/server/api_routes.h"
#include "app/server/page_json.h"
#include "app/server/site.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace opscope::server {
namespace {

// The request stays open throughout, and a busy job writes gigabytes in a minute.
constexpr std::int64_t kMostCaptureMs = 60'000;

// A file is listed once it has not changed for a second.
std::vector<Run> runs_holding(Catalog& catalog, const std::string& saved) {
  constexpr int kMostLooks = 100;
  constexpr std::chrono::milliseconds kBetweenLooks{100};
  const auto is_saved = [&](const RunFile& file) { return is_same_file(file.source.path, saved); };
  for (int looks = 0; looks < kMostLooks; ++looks) {
    const std::shared_ptr<const Listing> listing = catalog.listing();
    for (const Run& run : listing->found.runs) {
      if (std::ranges::any_of(run.files, is_saved)) return {run};
    }
    std::this_thread::sleep_for(kBetweenLooks);
  }
  return {};
}

}  // namespace

HttpResponse answer_capture(Site& site, HttpRequest& request) {
  refuse_unknown(request, {"targets", "duration_ms"});
  std::chrono::milliseconds duration = CaptureOptions().duration;
  if (request.query.contains("duration_ms")) {
    duration = std::chrono::milliseconds(request.integer("duration_ms", 1, kMostCaptureMs));
  }
  const Capture captured = site.captures().take(parse_targets(request.text("targets")), duration);

  std::string saved;
  std::vector<std::string> failures;
  for (const HostCapture& host : captured.hosts) {
    if (host.outcome == HostCapture::Outcome::kSaved) saved = host.path;
    if (!host.message.empty()) {
      // The command's flag is the page's field.
      failures.push_back(fmt::format("{}: {}", host.target.address(),
                                     replace_all(host.message, "--duration", "duration")));
    }
  }
  if (saved.empty()) throw HttpError(Status::kBadGateway, "capture-failed", join(failures, "\n"));

  Result result{.tables = {runs_table(runs_holding(site.catalog(), saved))}};
  for (const std::string& failure : failures) result.warnings.push_back({"host-failed", failure});
  if (result.tables.front().rows.empty()) {
    result.warnings.push_back(
        {"not-listed",
         fmt::format("The profile is in {}, but is not listed yet.", captured.folder)});
  }
  HttpResponse response = rendered(std::move(result), request);
  response.status = Status::kCreated;
  return response;
}

}  // namespace opscope::server
