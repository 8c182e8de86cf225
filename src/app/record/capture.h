#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace opscope {

struct CaptureTarget {
  std::string host;  // An IPv6 address keeps its brackets.
  int port = 0;

  std::string address() const;
  // By its spelling alone: "localhost", 127.x.x.x or [::1].
  bool is_loopback() const;
  bool operator==(const CaptureTarget&) const = default;
};

// "HOST:PORT,HOST:PORT", each once. Throws for anything else.
std::vector<CaptureTarget> parse_targets(std::string_view text);

struct CaptureOptions {
  std::vector<CaptureTarget> targets;
  std::string log_folder;
  std::string run_name;  // By default, the time.
  std::chrono::milliseconds duration{2000};
  // Until the common start. By default, long enough to reach every target.
  std::optional<std::chrono::milliseconds> delay;
  int host_tracer_level = 2;
  bool python_tracer = false;
  // Where a server that cannot send its profile writes it; by default, the log folder's path.
  std::string server_folder;
  // Called, on the caller's thread, once the servers that answer have been asked.
  std::function<void(std::size_t servers)> on_start;
};

struct HostCapture {
  enum class Outcome : std::uint8_t {
    kSaved,
    kOnServer,  // It wrote the file on its own disk.
    kUnreachable,
    kBusy,
    kIdle,
    kCancelled,  // Before it began.
    kFailed,
  };

  CaptureTarget target;
  Outcome outcome = Outcome::kFailed;
  std::string path;     // Here if saved, there if on the server.
  std::string message;  // What happened and what to do; empty if all went as asked.
};

struct Capture {
  std::string folder;  // The run's; empty unless some host's profile was saved.
  std::vector<HostCapture> hosts;
};

// Profiles every target from one start time, into <log_folder>/plugins/profile/<run>, and returns
// when all have answered. `end_early` keeps what they have so far; `abandon` waits no longer.
// Safe on any thread. Throws only if the folder or opscope-grpc is not to be had.
Capture capture(const CaptureOptions& options, const std::stop_token& end_early = {},
                const std::stop_token& abandon = {});

}  // namespace opscope
