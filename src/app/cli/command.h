#pragma once

#include <functional>
#include <string>
#include <vector>

#include "derive/selection/option_values.h"
#include "derive/selection/request.h"
#include "result/result.h"

namespace opscope {

enum class ExitStatus : std::uint8_t { kDone = 0, kGateFailed = 1, kUnusable = 2 };

struct Flag {
  OptionSpec spec;
  std::string group = "Options";  // Its heading in the help. Empty hides it.
  std::string alias;              // Such as "-o".
  bool required = false;
  bool may_be_blank = false;  // An empty value then counts as none.
};

class OpenRuns;

// What a command with tables gives, for the command line to print or Python to return.
struct Answer {
  Result result;
  ExitStatus status = ExitStatus::kDone;
  std::string message;              // Why, if the status is another.
  std::optional<std::string> text;  // What was asked for in place of the tables.
  std::string note;                 // For standard error, as what was written.
};

// `given` holds each positional and flag that was typed or has a fallback, under its spec's name.
// Their values are checked before a command runs.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Flag> positionals;
  std::vector<Flag> flags;
  std::string footer;
  // One of the two.
  std::function<ExitStatus(const Options& given)> run;
  std::function<Answer(const Options& given, const OpenRuns& held)> answer;
  bool takes_program = false;  // A command line of its own, after "--".
  bool is_internal = false;    // Not listed, and not promised to stay.
  bool stays_up = false;       // It must hand back the memory that it frees.
};

const std::vector<Command>& commands();

// The words after "--", for a command that takes a program.
std::vector<std::string> program_in(const Options& given);

// What every command that opens a run takes.
Flag path_positional();
Flag run_flag();
// Applied before any command runs.
inline constexpr Option kThreads{"threads", "N", "Use at most this many threads", CountValue{}};
std::vector<Flag> filter_flags();

}  // namespace opscope
