#pragma once

#include "app/cli/command.h"

namespace opscope {

// What may follow `words`, which lack the program's name and end with the word being typed.
struct Completions {
  std::vector<std::string> words;
  bool files = false;  // The shell should offer file names too.
};
Completions complete(std::vector<std::string> words);

Command completion_command();
// What the shells' scripts call. They know no command or flag, so they never go stale.
Command complete_command();

}  // namespace opscope
