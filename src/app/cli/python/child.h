#pragma once

#include <string_view>

#include "app/cli/command.h"

// The process behind the Python API. It runs the command lines that its parent sends down a pipe,
// on runs that it keeps in memory. The protocol is private: python/opscope/_child.py is its other
// end, and the two ship together.
namespace opscope {

constexpr std::string_view kPythonChildFlag = "--python-child";

ExitStatus answer_python();

}  // namespace opscope
