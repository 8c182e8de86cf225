#pragma once

#include <functional>
#include <string>
#include <vector>

#include "derive/selection/request.h"

namespace opscope {

enum class ExitStatus : std::uint8_t { kDone = 0, kGateFailed = 1, kUnusable = 2 };

struct Flag {
  OptionSpec spec;  // With no placeholder and no choices, a switch.
  std::string group = "Options";
  std::string alias;  // Such as "-o".
  bool required = false;
};

// `given` holds each positional and flag that was typed or has a fallback, under its spec's name.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Flag> positionals;
  std::vector<Flag> flags;
  std::string footer;
  std::function<ExitStatus(const Options& given)> run;
  bool takes_program = false;  // A command line of its own, after "--".
  bool is_internal = false;    // Not listed, and not promised to stay.
  bool stays_up = false;       // It must hand back the memory that it frees.
};

const std::vector<Command>& commands();

// Throws unless the flag, if given, is a whole number of at least `least`.
std::optional<std::int64_t> count_in(const Options& given, std::string_view name,
                                     std::int64_t least);

// The words after "--", for a command that takes a program.
std::vector<std::string> program_in(const Options& given);

// What every command that opens a run takes.
Flag path_positional();
Flag run_flag();
Flag threads_flag();  // Applied before any command runs.
std::vector<Flag> filter_flags();

}  // namespace opscope
