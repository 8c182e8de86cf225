#pragma once

#include <string>
#include <vector>

#include "app/cli/command.h"

namespace opscope {

// A command to run, or else the help or version text that was asked for.
struct Invocation {
  const Command* command = nullptr;
  Options given;
  std::string text;
};

// `words` leaves out the program's name. Throws for wrong usage.
Invocation parse_arguments(std::vector<std::string> words);

}  // namespace opscope
