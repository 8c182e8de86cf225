#include "app/server/site.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "app/server/routes.h"
#include "base/text/text.h"
#include "import/runs/grouping.h"
#include "sql/sql.h"

namespace opscope::server {
namespace {

// For the sorts and groups of all queries together: about ten million rows.
constexpr std::int64_t kMostSqlBytes = std::int64_t{1} << 30;

// Whatever goes wrong ends this request alone.
template <class Answer>
auto guarded(Answer answer) -> decltype(answer()) {
  try {
    return answer();
  } catch (const std::exception& error) {
    return failure_response(error);
  }
}

const Route& route_for(const HttpRequest& request, std::string_view prefix) {
  const std::string_view method =
      request.method == "HEAD" ? "GET" : std::string_view(request.method);
  const std::string_view path = request.path;
  std::string_view other_method;
  for (const Route& route : routes()) {
    if (!path.starts_with(prefix) || !route.matches(path.substr(prefix.size()))) continue;
    if (route.method == method) return route;
    other_method = route.method;
  }
  if (other_method.empty()) {
    throw HttpError(Status::kNotFound, "no-such-route",
                    fmt::format("There is nothing at {}. The page is at {}/", path, prefix));
  }
  throw HttpError(Status::kMethodNotAllowed, "bad-method",
                  fmt::format("{} takes {}, not {}.", path, other_method, method));
}

// A script asks as soon as its job has written a profile, which is a moment before that is listed.
std::shared_ptr<const Listing> listing_with(Catalog& catalog, const std::string& name) {
  constexpr int kMostWaits = 8;
  constexpr std::chrono::milliseconds kWait{250};
  for (int waits = 0;; ++waits) {
    std::shared_ptr<const Listing> listing = catalog.listing();
    const std::vector<Run>& runs = listing->found.runs;
    const bool has_it = name.empty() ? !runs.empty() : !runs_called(runs, name).empty();
    if (has_it || listing->unfinished.empty() || waits == kMostWaits) return listing;
    std::this_thread::sleep_for(kWait);
  }
}

}  // namespace

Site::Site(SiteOptions options)
    : options_(std::move(options)),
      catalog_(options_.path),
      cache_(options_.cache_bytes),
      captures_(options_.path, options_.capture_targets) {
  limit_sql_memory(kMostSqlBytes);
}

std::variant<HttpResponse, std::uint64_t> Site::admit(const HttpRequest& head) {
  return guarded([&]() -> std::variant<HttpResponse, std::uint64_t> {
    const std::string home = options_.path_prefix + "/";
    if (head.path != home && (head.path == options_.path_prefix || head.path == "/")) {
      const std::string token = head.text("token");
      const bool is_token = !token.empty() && std::ranges::all_of(token, is_word);
      return HttpResponse{.status = Status::kSeeOther,
                          .headers = {{"Location", is_token ? home + "?token=" + token : home}}};
    }
    if (auto answer = options_.access.check(head, head.path == home)) return *answer;
    return route_for(head, options_.path_prefix).most_body_bytes;
  });
}

HttpResponse Site::respond(HttpRequest request) {
  return guarded([&] { return route_for(request, options_.path_prefix).answer(*this, request); });
}

std::shared_ptr<const Loading> Site::load(const std::string& name, const std::string& version) {
  if (auto known = cache_.find(name, version)) return known;
  const std::shared_ptr<const Listing> listing = listing_with(catalog_, name);
  const Run& run = listing->run_named(name);
  const std::string current = version_of(run);
  if (auto known = cache_.find(run.name, version)) return known;
  if (!version.empty() && version != current) {
    throw HttpError(Status::kConflict, "run-changed",
                    "This run's files have changed since it was opened. Reload the page.");
  }
  if (auto known = cache_.find(run.name, current)) return known;
  cache_.trim_outdated([&](const Loading& held) {
    return std::ranges::none_of(listing->found.runs, [&](const Run& listed) {
      return listed.name == held.name && version_of(listed) == held.version;
    });
  });
  return cache_.open(listing->choose(run), current);
}

std::shared_ptr<const OpenRun> Site::open(const HttpRequest& request) {
  return load(request.text("run"), request.text("version"))->get();
}

}  // namespace opscope::server
