#pragma once

#include <string>

#include "session/chosen_run.h"

// For a process that answers many command lines, one at a time. A run is held under a key, which
// then stands for it wherever a run's name is asked for, whatever has become of its path.
namespace opscope {

void hold_run(const std::string& key, ChosenRun run);
void release_run(const std::string& key);

// Null unless the name is such a key.
const ChosenRun* held_run(const std::string& name);

}  // namespace opscope
