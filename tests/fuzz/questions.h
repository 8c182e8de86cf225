#pragma once

#include "fuzz/target.h"
#include "session/chosen_run.h"

namespace opscope::fuzz {

// The file alone, as a run.
ChosenRun run_of(const RunFile& file);

// Reads the file, and puts it through what comes after: a value that a reader lets in, such as a
// huge time or a cycle, does its harm there.
void read_and_question(const RunFile& file, Choices& choices);

}  // namespace opscope::fuzz
