#include "app/cli/console.h"

#include <fmt/format.h>

#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <system_error>

#include "base/io/output.h"
#include "base/io/terminal.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "result/render.h"

namespace opscope {
namespace {

using namespace std::chrono_literals;

void print_to_error(std::string_view text) {
  // There is nowhere left to report a failure.
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

void paint_until_stopped(const std::stop_token& stop, const Progress& progress, const char* verb) {
  constexpr int kCells = 30;
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  const auto stopped_within = [&](auto time) {
    return never.wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
  };
  if (stopped_within(500ms)) return;
  for (bool stopped = false; !stopped; stopped = stopped_within(100ms)) {
    std::string bar;
    for (int cell = 0; cell < kCells; ++cell) bar += cell < progress.share() * kCells ? "█" : "░";
    print_to_error(fmt::format("\r{} {} {:3.0f}%", verb, bar, progress.share() * 100));
  }
  print_to_error("\r\x1b[K");
}

}  // namespace

void print_text(std::string_view text) { write_output("-", text); }

void print_message(std::string_view message) {
  std::string text = "opscope: ";
  for (const std::string_view line : split(message, "\n")) text += printable(line) + "\n";
  print_to_error(text);
}

void print_warnings(const std::vector<Warning>& warnings) {
  for (const Warning& warning : warnings) print_message("warning: " + printable(warning.message));
}

std::vector<Flag> output_flags() {
  return {{{"format", "", "How to write the result", {"text", "json", "csv", "markdown"}, "text"},
           "Output"},
          {{"table", "NAME", "Only this table; CSV holds the first unless told"}, "Output"},
          {kTop, "Output"}};
}

void print_result(Result result, const Options& given, StandardStream stream) {
  if (given.contains("table")) result.keep_only(given.at("table"));
  const std::optional<size_t> top = kTop.in(given);
  const std::string format = value_of(given, "format");
  print_warnings(result.warnings);

  const std::unique_ptr<Output> output =
      stream == StandardStream::kError ? create_error_output() : create_output("-");
  const Terminal terminal = describe_terminal(stream);
  write_result(std::move(result), format, {terminal.width, terminal.colour, top}, *output);
  if (format == "json") output->write("\n");
  output->commit();
}

ExitStatus print_answer(Answer answer, const Options& given) {
  if (answer.text) {
    print_warnings(answer.result.warnings);
    print_text(*answer.text);
  } else {
    print_result(std::move(answer.result), given);
  }
  if (!answer.note.empty()) print_message(answer.note);
  if (!answer.message.empty()) print_message(answer.message);
  return answer.status;
}

ProgressBar::ProgressBar(const char* verb) {
  if (!describe_terminal(StandardStream::kError).interactive) return;
  try {
    painter_ = std::jthread(
        [this, verb](const std::stop_token& stop) { paint_until_stopped(stop, progress_, verb); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): reading needs no bar.
  }
}

}  // namespace opscope
