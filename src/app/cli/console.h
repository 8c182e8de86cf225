#pragma once

#include <string_view>
#include <thread>
#include <vector>

#include "app/cli/command.h"
#include "base/io/terminal.h"
#include "base/parallel/progress.h"
#include "result/result.h"

namespace opscope {

// Standard output, as it is.
void print_text(std::string_view text);

// Standard error. Lines are kept; other control characters are spelt out.
void print_message(std::string_view message);
void print_warnings(const std::vector<Warning>& warnings);

inline constexpr Option kTop{
    "top", "N", "Rows per table; text shows 20 unless told, the others all", CountValue{}};

// --format, --table and --top.
std::vector<Flag> output_flags();
// Writes the result to `stream` as those flags say, and its warnings to standard error.
void print_result(Result result, const Options& given,
                  StandardStream stream = StandardStream::kOutput);

ExitStatus print_answer(Answer answer, const Options& given);

// While it lives, shows how far the work has come, if that takes long and someone is watching.
class ProgressBar {
 public:
  explicit ProgressBar(const char* verb = "Reading");
  Progress* progress() { return &progress_; }

 private:
  Progress progress_;
  std::jthread painter_;
};

}  // namespace opscope
