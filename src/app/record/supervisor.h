#pragma once

#include <functional>

#include "base/io/child_process.h"

namespace opscope {

struct Supervised {
  ProcessEnd end;
  bool was_signalled = false;
};

// Runs a program to its end, with our standard streams. Each signal that is sent to us reaches it
// exactly once. `meanwhile` is called several times a second, and must not throw.
// Call it while this process has one thread. Throws std::system_error if the program cannot start.
Supervised supervise(const Launch& launch, const std::function<void(ChildProcess&)>& meanwhile);

// Ends this process by that signal, so that a shell sees what it would have without us.
[[noreturn]] void die_of(int signal);

}  // namespace opscope
