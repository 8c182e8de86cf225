
#include <re2/re2.h>

#include <algorithm>

#include "app/record/capture.h"
#include "base/error.h"
#include "base/text/text.h"

namespace opscope {

std::string CaptureTarget::address() const { return fmt::format("{}:{}", host, port); }

bool CaptureTarget::is_loopback() const {
  static const RE2 kLoopback(
      R"((?i)localhost|\[::1\]|127(\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)){3})");
  return RE2::FullMatch(host, kLoopback);
}

std::vector<CaptureTarget> parse_targets(std::string_view text) {
  static const RE2 kTarget(R"((?:grpc://)?(\w[\w.-]*|\[[0-9A-Fa-f:.]+\]):(\d{1,5}))");
  constexpr int kHighestPort = 65535;
  if (text.empty()) throw Error("capture needs a HOST:PORT, such as localhost:6009.");
  std::vector<CaptureTarget> targets;
  for (const std::string_view item : split(text, ",")) {
    CaptureTarget target;
    if (!RE2::FullMatch(trim(item), kTarget, &target.host, &target.port) || target.port < 1 ||
        target.port > kHighestPort) {
      throw Error(
          "\"{}\" is not a HOST:PORT, such as localhost:6009.\n"
          "The port is the one that the program gave its profiler server.",
          item);
    }
    if (std::ranges::count(targets, target) == 0) targets.push_back(target);
  }
  return targets;
}

}  // namespace opscope
