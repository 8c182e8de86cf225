#include "app/record/capture.h"

#include <algorithm>
#include <memory>
#include <random>
#include <thread>

#include "app/record/profiler_service.h"
#include "app/record/remote_call.h"
#include "app/record/run_folder.h"
#include "base/error.h"
#include "base/io/file.h"
#include "base/io/output.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace opscope {
namespace {

using namespace std::chrono_literals;
using Outcome = HostCapture::Outcome;

constexpr auto kProbeTimeout = 10s;
// Collecting takes seconds for each million events, and the reply may be up to 2 GiB.
constexpr auto kCollectTimeout = 10min;
constexpr auto kLeastCommonDelay = 500ms;

// A server aborts its program on a profile of 2 GiB, and has no limit but time. So a capture that
// could get there is tried briefly first, to see how fast its profile grows.
constexpr double kSafeBytes = 1.5 * (1 << 30);
constexpr auto kLongestUntried = 5s;
constexpr auto kTrial = 1s;
// The program's pace may change, by this factor or to this much; and it may have been idle.
constexpr double kPaceFactor = 4;
constexpr double kLeastBytesPerSecond = 25e6;
constexpr double kBusyBytesPerSecond = 150e6;

constexpr std::string_view kHowToServe =
    "Start a server in the program with tf.profiler.experimental.server.start({0}) or "
    "jax.profiler.start_server({0}).";

HostCapture unreachable_host(const CaptureTarget& target, const CallResult& probe) {
  const std::string lower = to_lower(probe.message);
  std::string message;
  if (probe.status == CallStatus::kDeadlineExceeded) {
    message = "no answer. Check for a firewall, and that the program is not suspended.";
  } else if (contains_any(lower, {"dns", "resol"})) {
    message = fmt::format("there is no host called {}.", target.host);
  } else if (contains_any(lower, {"connection refused", "failed to connect"}) &&
             !contains_any(lower, {"socket closed", "reset", "http1", "unreachable", "route"})) {
    message = "nothing is listening there.\n" + fmt::format(kHowToServe, target.port);
  } else {
    message = fmt::format("no profiler server answers there ({}).\n", probe.message) +
              "The port must be the profiler's own, not TensorBoard's or a notebook's.";
  }
  return {target, Outcome::kUnreachable, "", message};
}

HostCapture refusing_host(const CaptureTarget& target, const CallResult& result) {
  if (result.status == CallStatus::kAlreadyExists || contains(result.message, "Another profil")) {
    return {target, Outcome::kBusy, "",
            "another capture is in progress, from a client or from the program's own profiler.\n"
            "Try again when it has ended."};
  }
  std::string message = result.message.empty() ? "the server gave no reason" : result.message;
  if (result.status == CallStatus::kUnimplemented) {
    message = "this gRPC server has no profiler.\n" + fmt::format(kHowToServe, "PORT");
  } else if (result.status == CallStatus::kUnavailable) {
    message =
        "the connection broke before the profile came. Did the program end?\n"
        "Try a shorter --duration: a server aborts on a profile of 2 GiB or more.";
  } else if (result.status == CallStatus::kDeadlineExceeded) {
    message = "the profile did not come in time. Try a shorter --duration.";
  } else if (contains_any(to_lower(message),
                          {"permission", "read-only", "directory", "no space"})) {
    message = fmt::format(
        "the server cannot send its profile, and failed to write it on its own disk: {}\n"
        "Give --server-dir a folder that it can write to.",
        message);
  }
  return {target, Outcome::kFailed, "", message};
}

// Calls to many servers, under way together.
class CallGroup {
 public:
  explicit CallGroup(std::size_t size) : calls_(size), results_(size) {}

  template <class... Arguments>
  void start(std::size_t index, const Arguments&... arguments) {
    calls_[index] = std::make_unique<RemoteCall>(arguments...);
  }

  // False if `stop` came first.
  bool wait(const std::function<bool()>& stop) {
    for (; !stop(); std::this_thread::sleep_for(5ms)) {
      for (std::size_t i = 0; i < calls_.size(); ++i) {
        if (calls_[i]) results_[i] = calls_[i]->result();
        if (results_[i]) calls_[i].reset();
      }
      if (std::ranges::all_of(calls_, std::logical_not())) return true;
    }
    return false;
  }

  bool is_under_way(std::size_t index) const { return calls_[index] != nullptr; }
  const std::optional<CallResult>& result(std::size_t index) const { return results_[index]; }

 private:
  std::vector<std::unique_ptr<RemoteCall>> calls_;
  std::vector<std::optional<CallResult>> results_;
};

class CaptureSession {
 public:
  explicit CaptureSession(const CaptureOptions& options)
      : options_(options),
        run_(options.log_folder, options.run_name),
        // Ending a session early leaves a flag under its id, so no id may come twice.
        session_id_(
            fmt::format("{}_{:08x}", run_.path().filename().string(), std::random_device()())),
        server_root_(options.server_folder.empty()
                         ? run_.absolute().parent_path()
                         : std::filesystem::path(options.server_folder) / "plugins/profile") {
    for (const CaptureTarget& target : options.targets) {
      hosts_.push_back({target, Outcome::kCancelled, "", "the capture was cancelled."});
    }
  }

  Capture run(const std::stop_token& end_early, const std::stop_token& abandon) {
    const auto abandoned = [&] { return abandon.stop_requested(); };
    const auto interrupted = [&] { return abandoned() || end_early.stop_requested(); };
    const auto began = std::chrono::steady_clock::now();
    const std::vector<std::size_t> live = probe(interrupted);
    if (live.empty()) return {.hosts = hosts_};
    // Asking takes about as long as probing did, unless a silent host drew that out.
    const auto probing = std::min<std::chrono::nanoseconds>(
        std::chrono::steady_clock::now() - began, 100ms * live.size());
    const auto least_delay =
        live.size() == 1 ? 0ms : kLeastCommonDelay + ceil<std::chrono::milliseconds>(2 * probing);

    const bool needs_trial = options_.duration > kLongestUntried;
    CallGroup profiles =
        ask(live, options_.delay.value_or(least_delay), needs_trial ? kTrial : options_.duration);
    if (options_.on_start) options_.on_start(live.size());
    bool is_whole = profiles.wait(interrupted);
    const auto answered = [&](std::size_t i) {
      return profiles.result(i)->status == CallStatus::kOk;
    };
    std::chrono::milliseconds duration = options_.duration;
    if (needs_trial && is_whole && std::ranges::any_of(live, answered)) {
      duration = std::min(duration, safe_duration(live, profiles));
      profiles = ask(live, least_delay, duration);
      is_whole = profiles.wait(interrupted);
    }
    if (!is_whole && !abandoned()) {
      CallGroup endings(hosts_.size());
      for (const std::size_t i : live) {
        if (!profiles.is_under_way(i)) continue;
        endings.start(i, hosts_[i].target.address(), "Terminate",
                      encode_terminate_request(session_id_), kProbeTimeout);
      }
      profiles.wait(abandoned);
    }
    for (const std::size_t i : live) {
      if (profiles.result(i)) hosts_[i] = receive(hosts_[i].target, *profiles.result(i));
      if (is_whole && duration < options_.duration && hosts_[i].outcome == Outcome::kSaved) {
        hosts_[i].message = fmt::format(
            "the capture was ended after {}. More could have passed 2 GiB, at which a profiler "
            "server aborts its program.",
            format_duration(duration));
      }
    }
    std::error_code not_empty;
    std::filesystem::remove(server_root_ / session_id_, not_empty);
    const bool saved = std::ranges::count(hosts_, Outcome::kSaved, &HostCapture::outcome) > 0;
    return {saved ? run_.path().string() : "", hosts_};
  }

 private:
  // Monitor has no effect on a server, and any answer to it shows that one is there.
  std::vector<std::size_t> probe(const std::function<bool()>& interrupted) {
    CallGroup probes(hosts_.size());
    for (std::size_t i = 0; i < hosts_.size(); ++i) {
      probes.start(i, hosts_[i].target.address(), "Monitor", encode_monitor_request(),
                   kProbeTimeout);
    }
    if (!probes.wait(interrupted)) return {};
    std::vector<std::size_t> live;
    for (std::size_t i = 0; i < hosts_.size(); ++i) {
      const CallResult& result = *probes.result(i);
      if (result.status == CallStatus::kUnavailable ||
          result.status == CallStatus::kDeadlineExceeded) {
        hosts_[i] = unreachable_host(hosts_[i].target, result);
      } else {
        live.push_back(i);
      }
    }
    return live;
  }

  // Zero if the program was idle, or if its profile is out of sight.
  std::uintmax_t bytes_in(const CaptureTarget& target, const CallResult& result) const {
    std::error_code absent;
    const std::uintmax_t on_disk = std::filesystem::file_size(path_on_server(target), absent);
    if (!absent) return on_disk;
    try {
      const ProfileReply reply = decode_profile_reply(result.reply.view());
      return has_events(reply.xspace) ? reply.xspace.size() : reply.legacy_trace.size();
    } catch (const Error&) {
      return 0;
    }
  }

  std::chrono::milliseconds safe_duration(const std::vector<std::size_t>& live,
                                          const CallGroup& trials) const {
    double bytes_per_second = kLeastBytesPerSecond;
    for (const std::size_t i : live) {
      const auto bytes = static_cast<double>(bytes_in(hosts_[i].target, *trials.result(i)));
      bytes_per_second = std::max(
          bytes_per_second, bytes > 0 ? kPaceFactor * bytes / kTrial.count() : kBusyBytesPerSecond);
    }
    return std::chrono::milliseconds(
        static_cast<std::int64_t>(1000 * kSafeBytes / bytes_per_second));
  }

  CallGroup ask(const std::vector<std::size_t>& live, std::chrono::milliseconds delay,
                std::chrono::milliseconds duration) const {
    ProfileRequest request{.duration = duration,
                           .host_tracer_level = options_.host_tracer_level,
                           .python_tracer = options_.python_tracer,
                           .repository_root = server_root_,
                           .session_id = session_id_};
    if (delay > 0ms) {
      request.start_since_epoch = (std::chrono::system_clock::now() + delay).time_since_epoch();
    }
    CallGroup profiles(hosts_.size());
    for (const std::size_t i : live) {
      request.host_name = file_stem(hosts_[i].target);
      profiles.start(i, hosts_[i].target.address(), "Profile", encode_profile_request(request),
                     delay + 2 * duration + kCollectTimeout);
    }
    return profiles;
  }

  static std::string file_stem(const CaptureTarget& target) {
    std::string stem = replace_all(target.address(), ":", "_");
    std::erase_if(stem, [](char c) { return c == '[' || c == ']'; });
    return stem;
  }

  std::string path_on_server(const CaptureTarget& target) const {
    return server_root_ / session_id_ / (file_stem(target) + ".xplane.pb");
  }

  HostCapture receive(const CaptureTarget& target, const CallResult& result) const {
    if (result.status != CallStatus::kOk) return refusing_host(target, result);
    try {
      return keep(target, decode_profile_reply(result.reply.view()));
    } catch (const Error& error) {
      return {target, Outcome::kFailed, "", error.what()};
    }
  }

  HostCapture keep(const CaptureTarget& target, const ProfileReply& reply) const {
    const std::string theirs = path_on_server(target);
    std::error_code error;
    const bool shares_disk = std::filesystem::exists(theirs, error);
    if (reply.empty_trace || (!reply.xspace.empty() && !has_events(reply.xspace))) {
      std::filesystem::remove(theirs, error);
      return {target, Outcome::kIdle, "",
              "the program was idle: it ran no op during the capture.\n"
              "Capture while it trains, or for a longer --duration."};
    }
    if (!reply.xspace.empty()) return save(target, ".xplane.pb", reply.xspace);
    if (!reply.legacy_trace.empty()) {
      return save(target, ".trace", reply.legacy_trace);
    }
    if (shares_disk) {
      HostCapture saved = save(target, ".xplane.pb", map_file(theirs).view());
      std::filesystem::remove(theirs, error);
      return saved;
    }
    return {
        target, Outcome::kOnServer, theirs,
        fmt::format("this server cannot send its profile, and wrote it on its own disk as {}\n"
                    "Fetch it, or next time give -o a folder that both machines share:\n"
                    "  mkdir -p {} && scp {} {}",
                    theirs, shell_quote(run_.path().string()),
                    shell_quote(target.host + ":" + theirs), shell_quote(run_.path().string()))};
  }

  HostCapture save(const CaptureTarget& target, std::string_view suffix,
                   std::string_view content) const {
    std::string name = fmt::format("{}{}", file_stem(target), suffix);
    std::error_code unreadable;
    for (int copy = 2; std::filesystem::exists(run_.absolute() / name, unreadable); ++copy) {
      name = fmt::format("{}-{}{}", file_stem(target), copy, suffix);
    }
    const std::unique_ptr<Output> output = create_output(run_.absolute() / name);
    output->write(content);
    output->commit();
    return {target, Outcome::kSaved, run_.path() / name, ""};
  }

  const CaptureOptions& options_;
  RunFolder run_;
  std::string session_id_;
  std::filesystem::path server_root_;
  std::vector<HostCapture> hosts_;
};

}  // namespace

Capture capture(const CaptureOptions& options, const std::stop_token& end_early,
                const std::stop_token& abandon) {
  find_grpc_program();
  return CaptureSession(options).run(end_early, abandon);
}

}  // namespace opscope
