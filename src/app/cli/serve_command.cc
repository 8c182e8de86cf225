#include "app/cli/serve_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "app/cli/console.h"
#include "app/record/interrupts.h"
#include "app/server/site.h"
#include "base/error.h"
#include "base/io/file.h"
#include "base/io/machine.h"
#include "base/io/parent.h"
#include "base/text/text.h"
#include "base/text/unicode.h"

namespace opscope {
namespace {

// TensorBoard's.
constexpr std::uint16_t kDefaultPort = 6006;
constexpr int kDefaultPortsToTry = 100;
// The job that is being profiled often shares the machine.
constexpr std::uint64_t kMemoryPerCacheByte = 4;

constexpr Option kCacheMebibytes{
    "cache-mb", "N", "MiB of runs to keep open; by default a quarter of memory", CountValue{0}};

void refuse_both(const Options& given, std::string_view one, std::string_view other) {
  if (given.contains(one) && given.contains(other)) {
    throw Error("give --{} or --{}, not both.", one, other);
  }
}

std::string path_in(const Options& given) {
  if (given.contains("path") && given.contains("logdir")) {
    throw Error("give a path or --logdir, not both.");
  }
  const std::string path = value_of(given, given.contains("path") ? "path" : "logdir");
  if (contains(path, "://")) {
    throw Error(
        "cannot serve {}: this program reads local files.\nCopy or mount it first, or use the "
        "command that opscope's wheel installs.",
        path);
  }
  return expand_home(path);
}

std::string prefix_in(const Options& given) {
  std::string prefix = value_of(given, "path_prefix");
  while (prefix.ends_with('/')) prefix.pop_back();
  const auto is_plain = [](char c) { return is_word(c) || contains("/-.~@:", {&c, 1}); };
  if (!prefix.empty() && (!prefix.starts_with('/') || !std::ranges::all_of(prefix, is_plain))) {
    throw Error("--path_prefix takes a plain path such as /profiler, not \"{}\".", prefix);
  }
  return prefix;
}

std::unique_ptr<server::Listener> listen(const Options& given) {
  refuse_both(given, "host", "bind_all");
  std::string host = value_of(given, "host");
  if (host.empty() && !given.contains("bind_all")) host = "localhost";
  const std::string typed = value_of(given, "port");
  if (!given.contains("port") || typed == "default") {
    return std::make_unique<server::Listener>(host, kDefaultPort, kDefaultPortsToTry);
  }
  const std::optional<std::uint16_t> port = parse_number<std::uint16_t>(typed);
  if (!port) throw Error("--port takes a number from 0 to 65535, not \"{}\".", typed);
  return std::make_unique<server::Listener>(host, *port, 1);
}

server::Access access_for(const Options& given, const server::Listener& listener) {
  refuse_both(given, "token", "no-token");
  server::Access access{.own_names = machine_names(),
                        .cookie = fmt::format("opscope-token-{}", listener.port())};
  if (given.contains("host")) access.own_names.push_back(to_lower(given.at("host")));
  for (const std::string& name : items_in(to_lower(value_of(given, "allow-host")))) {
    access.proxy_names.emplace_back(before_first(name, ":"));
  }
  // On loopback too: every account on the machine can reach that.
  if (!given.contains("no-token")) access.token = random_token();
  return access;
}

void announce(const Options& given, const server::Listener& listener,
              const server::SiteOptions& options) {
  const server::Access& access = options.access;
  std::string host = listener.is_everywhere() ? access.own_names.front() : value_of(given, "host");
  if (host.empty()) host = "localhost";
  if (contains(host, ":")) host = "[" + host + "]";
  print_text(fmt::format("opscope is serving {} at http://{}:{}{}/{} (press Ctrl-C to quit)\n",
                         options.path.empty() ? "uploads" : printable(options.path), host,
                         listener.port(), options.path_prefix,
                         access.token.empty() ? "" : "?token=" + access.token));
  if (!listener.is_loopback() && access.token.empty()) {
    print_message("warning: with --no-token, anyone who can reach this port sees the profiles.");
  }
}

// Most people look at the newest run, so it is read while they reach for the browser.
void read_ahead(server::Site& site) {
  try {
    const auto listing = site.catalog().listing();
    if (!listing->found.runs.empty()) {
      site.load("");
    } else if (!listing->path.empty() && listing->unfinished.empty() && listing->graphs.empty()) {
      std::vector<std::string> lines{"no profile yet; one will appear as soon as it is written."};
      for (const std::string& reason : listing->passed_over) lines.push_back(printable(reason));
      print_message(join(lines, "\n  "));
    }
  } catch (const std::exception& error) {
    print_message(error.what());
  }
}

ExitStatus serve(const Options& given) {
  exit_when_interrupted();
  read_zeros_if_mapping_breaks();
  const std::optional<std::int64_t> cache_mb = kCacheMebibytes.in(given);
  server::SiteOptions options{.path = path_in(given),
                              .path_prefix = prefix_in(given),
                              .cache_bytes = cache_mb
                                                 ? static_cast<std::uint64_t>(*cache_mb) << 20
                                                 : usable_memory_bytes() / kMemoryPerCacheByte};
  if (given.contains("allow-capture")) {
    options.capture_targets = parse_targets(given.at("allow-capture"));
  }
  const std::unique_ptr<server::Listener> listener = listen(given);
  options.access = access_for(given, *listener);
  server::Site site(options);
  // Ctrl-C does not reach a capture's own processes, so they are ended first.
  const Interrupts interrupts;
  const auto quit = [&site] {
    site.captures().close();
    std::_Exit(0);
  };
  const std::stop_callback on_interrupt(interrupts.first(), quit);
  if (given.contains("python-child")) when_parent_ends(quit);
  announce(given, *listener, options);
  const std::jthread reader([&site] { read_ahead(site); });
  listener->serve(site);
}

}  // namespace

Command serve_command() {
  Command command{
      .name = "serve",
      .summary = "All of it in a browser, with a timeline",
      .positionals = {{{"path", "PATH", "A folder to watch, a profile or an archive"}}},
      .flags = {{{"logdir", "DIR", "The same as PATH"}},
                {{"port", "N", "By default 6006, or the next that is free; 0 takes any"}},
                {{"host", "ADDRESS", "Where to listen; by default localhost"}},
                {{"bind_all", "", "Listen on every interface"}},
                {{"no-token", "", "Let in anyone who can reach the port"}},
                {{"token", "", "Let in only those who have the printed link (the default)"}},
                {{"allow-host", "NAME,...", "More names of this machine, or of a proxy before it"}},
                {{"allow-capture", "HOST:PORT,...",
                  "Profiler servers that Capture may reach, beside loopback"}},
                {{"path_prefix", "PATH", "Serve the page under this path, such as /profiler"}},
                {kCacheMebibytes},
                {kThreads}},
      .footer = "With no path, it serves only the files that are dropped on the page.",
      .run = serve,
      .stays_up = true};
  // Commands pasted from TensorBoard often have these, which mean nothing here.
  for (const char* name : {"load_fast", "reload_interval", "reload_multifile", "samples_per_plugin",
                           "max_reload_threads", "window_title"}) {
    command.flags.push_back({{name, "VALUE", "Ignored"}, ""});
  }
  command.flags.push_back({{"python-child", "", "End with the parent process"}, ""});
  return command;
}

}  // namespace opscope
