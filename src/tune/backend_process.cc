#include "tune/backend_process.h"

#include <algorithm>
#include <cstring>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/io/scratch_folder.h"
#include "base/text/text.h"
#include "tune/backends.h"

namespace opscope::tune {
namespace {

// Waking more often would show in the timings of a library that uses every core.
constexpr std::chrono::milliseconds kPollInterval{25};

std::string last_message(std::istream& messages) {
  constexpr size_t kLongest = 400;
  std::string last;
  for (std::string line; std::getline(messages, line);) {
    if (!trim(line).empty()) last = trim(line).substr(0, kLongest);
  }
  return last;
}

// A back end on a full disk cannot say so, and the algorithm that it ran would be blamed.
void throw_if_out_of_room(std::istream& reply) {
  constexpr size_t kSpareBytes = 1 << 16;
  reply.clear();
  const auto written = static_cast<size_t>(std::max<std::streamoff>(reply.tellg(), 0));
  ScratchFolder().write("reply", std::string(written + kSpareBytes, ' '));
}

}  // namespace

BackendProcess::BackendProcess(const std::string& program, const BackendRequest& request,
                               std::chrono::seconds patience)
    : name_(after_last(program, "/")), patience_(patience) {
  // The files are open at both ends before the folder goes, so a kill leaves nothing behind.
  const ScratchFolder files;
  try {
    process_.emplace(Launch{.words = {program},
                            .variables = variables_for(request.libraries.front()),
                            .input = files.write("request", request.to_text()),
                            .output = files.path("reply"),
                            .errors = files.path("messages")});
  } catch (const std::system_error& error) {
    throw Error("cannot start {}: {}.", program, to_lower(error.code().message()));
  }
  reply_.open(files.path("reply"));
  messages_.open(files.path("messages"));
}

std::optional<std::string> BackendProcess::await_line() {
  // Counted in polls, so that time spent stopped by Ctrl-Z is no hang.
  std::string line;
  for (auto waited = kPollInterval * 0; waited < patience_; waited += kPollInterval) {
    const bool had_ended = process_->wait_for().has_value();
    std::string piece;
    reply_.clear();
    std::getline(reply_, piece);
    line += piece;
    if (reply_.good()) return line;
    if (had_ended) break;
    std::this_thread::sleep_for(kPollInterval);
  }
  return std::nullopt;
}

std::string BackendProcess::describe_end() {
  const std::optional<ProcessEnd> end = process_->wait_for();
  if (!end)
    return fmt::format("{} made no progress for {} s (--timeout)", name_, patience_.count());
  throw_if_out_of_room(reply_);
  const std::string message = last_message(messages_);
  return fmt::format("{} {}{}", name_,
                     end->signal != 0 ? fmt::format("was ended by signal {} ({})", end->signal,
                                                    to_lower(::strsignal(end->signal)))
                                      : fmt::format("exited with status {}", end->status),
                     message.empty() ? "" : ": " + message);
}

std::variant<Identity, BackendProcess::Absence> BackendProcess::await_start() {
  const std::optional<std::string> line = await_line();
  if (!line) return Absence{Obstacle::kUnusable, describe_end()};
  const std::vector<std::string_view> views = split(*line, "\t");
  const std::vector<std::string> fields(views.begin(), views.end());
  if (fields.size() == 4 && fields[0] == "ready") return Identity{fields[1], fields[2], fields[3]};
  if (fields.size() == 2) {
    if (const auto cause = named<Obstacle>(kObstacleNames, fields[0]))
      return Absence{*cause, fields[1]};
  }
  return Absence{Obstacle::kUnusable, name_ + " gave an answer that makes no sense"};
}

std::variant<Measurement, BackendProcess::Failure> BackendProcess::await_measurement() {
  std::optional<Casualty> running;
  std::string text;
  while (const std::optional<std::string> line = await_line()) {
    const std::vector<std::string_view> fields = split(*line, "\t");
    if (fields.size() == 2 && fields[0] == "failed") return Failure{std::string(fields[1])};
    if (line->starts_with("running")) {
      const auto layout =
          fields.size() == 3 ? named<Layout>(kLayoutNames, fields[1]) : std::nullopt;
      running = layout ? std::optional(Casualty{*layout, std::string(fields[2])}) : std::nullopt;
      continue;
    }
    text += *line + "\n";
    if (line->starts_with("trial")) continue;
    if (std::optional<Measurement> measurement = Measurement::from_text(text)) return *measurement;
    return Failure{name_ + " gave an answer that makes no sense", true};
  }
  const std::string problem = describe_end();
  if (running) running->problem = problem;
  return Failure{problem, true, running};
}

}  // namespace opscope::tune
