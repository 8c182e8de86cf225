#include "app/cli/capture_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/cli/console.h"
#include "app/cli/recording_flags.h"
#include "app/record/capture.h"
#include "app/record/interrupts.h"
#include "base/text/units.h"

namespace opscope {
namespace {

constexpr Option kCaptureDuration{"duration", "TIME", "How long to capture", kDurationValue, "2s"};
constexpr Option kCaptureDelay{
    "delay", "TIME", "Until the common start; by default, enough to reach every host", kDelayValue};

Capture capture_until_interrupted(const Options& given) {
  const std::chrono::milliseconds duration = *in_milliseconds(kCaptureDuration.in(given));
  const CaptureOptions options{
      .targets = parse_targets(given.at("targets")),
      .log_folder = given.at("output"),
      .run_name = value_of(given, "run"),
      .duration = duration,
      .delay = in_milliseconds(kCaptureDelay.in(given)),
      .host_tracer_level = std::stoi(given.at("host-tracer-level")),
      .python_tracer = given.contains("python-tracer"),
      .server_folder = value_of(given, "server-dir"),
      .on_start = [&](std::size_t servers) {
        print_message(fmt::format("capturing {} from {}. Ctrl-C ends it early and keeps it.",
                                  format_duration(duration),
                                  count_of(static_cast<std::int64_t>(servers), "server")));
      }};
  const Interrupts interrupts;
  const std::stop_callback announce(interrupts.first(), [] {
    print_message("collecting what there is. Ctrl-C again gives it up.");
  });
  return capture(options, interrupts.first(), interrupts.second());
}

ExitStatus run_capture(const Options& given) {
  const Capture captured = capture_until_interrupted(given);
  const bool is_on_a_server = std::ranges::count(captured.hosts, HostCapture::Outcome::kOnServer,
                                                 &HostCapture::outcome) > 0;
  const bool has_profile = is_on_a_server || !captured.folder.empty();
  for (const HostCapture& host : captured.hosts) {
    if (host.message.empty()) continue;
    print_message(fmt::format("{}{}: {}", has_profile ? "warning: " : "", host.target.address(),
                              host.message));
  }
  if (!captured.folder.empty()) report_recording(captured.folder, given, StandardStream::kOutput);
  return has_profile ? ExitStatus::kDone : ExitStatus::kUnusable;
}

}  // namespace

Command capture_command() {
  return {
      .name = "capture",
      .summary = "A profile of a running program",
      .positionals = {{.spec = {"targets", "TARGETS", "Its profiler servers, as HOST:PORT[,...]"},
                       .required = true}},
      .flags = recording_flags({
          {kCaptureDuration},
          {kCaptureDelay},
          {{"host-tracer-level", "", "3 adds shapes and cheap ops", {"1", "2", "3"}, "2"}},
          {{"python-tracer", "", "Record Python calls too, which slows them"}},
          {{"server-dir", "DIR", "The log folder on a server that cannot send its profile"}},
      }),
      .footer =
          "The program must have called tf.profiler.experimental.server.start(PORT) or\n"
          "jax.profiler.start_server(PORT).",
      .run = run_capture};
}

}  // namespace opscope
