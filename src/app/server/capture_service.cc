#include "app/server/capture_service.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "app/server/http.h"
#include "base/text/text.h"

namespace opscope::server {
namespace {

// Each target takes a process. One machine has fewer ranks than this.
constexpr size_t kMostUnnamedTargets = 32;
// Giving up takes milliseconds, unless a large profile is being written.
constexpr std::chrono::milliseconds kClosingPatience{300};

}  // namespace

std::string CaptureService::obstacle() const {
  std::error_code missing;
  const auto status = std::filesystem::status(folder_, missing);
  const bool is_folder =
      !folder_.empty() && folder_ != "-" &&
      (std::filesystem::is_directory(status) || !std::filesystem::exists(status));
  return is_folder ? ""
                   : "This server has no folder to keep a capture in.\n"
                     "Start it with one, as in: opscope serve logs";
}

void CaptureService::check(const std::vector<CaptureTarget>& targets) const {
  size_t unnamed = 0;
  for (const CaptureTarget& target : targets) {
    const auto is_it = [&](const CaptureTarget& each) {
      return to_lower(each.address()) == to_lower(target.address());
    };
    if (std::ranges::any_of(named_, is_it)) continue;
    if (!target.is_loopback()) {
      throw HttpError(Status::kForbidden, "bad-target",
                      fmt::format("This server may not capture from {0}.\n"
                                  "To allow that, start it with --allow-capture {0}",
                                  target.address()));
    }
    if (++unnamed > kMostUnnamedTargets) {
      throw Error("A capture takes at most {} targets beyond those of --allow-capture.",
                  kMostUnnamedTargets);
    }
  }
}

Capture CaptureService::take(std::vector<CaptureTarget> targets,
                             std::chrono::milliseconds duration) {
  check(targets);
  if (const std::string reason = obstacle(); !reason.empty()) {
    throw HttpError(Status::kConflict, "cannot-capture", reason);
  }
  const std::unique_lock lock(under_way_, std::try_to_lock);
  if (!lock || closed_.stop_requested()) {
    throw HttpError(Status::kConflict, "capture-under-way",
                    "This server is taking another capture.\nTry again when it has ended.");
  }
  try {
    return capture({.targets = std::move(targets), .log_folder = folder_, .duration = duration}, {},
                   closed_.get_token());
  } catch (const Error& error) {
    throw HttpError(Status::kConflict, "cannot-capture",
                    replace_all(error.what(), "Give -o a folder", "Serve a folder"));
  }
}

void CaptureService::close() {
  closed_.request_stop();
  const std::unique_lock ended(under_way_, kClosingPatience);
}

}  // namespace opscope::server
