#pragma once

#include <string_view>
#include <vector>

#include "app/doctor/machine.h"
#include "result/finding.h"

namespace opscope {

// Why GPU tracing will fail here. `fix_command` is what runs `doctor --fix` on the same machine.
std::vector<Finding> check_cupti(const Machine& machine, std::string_view fix_command);

// Why TensorBoard will not show a profile.
std::vector<Finding> check_viewer(const Machine& machine, const PythonEnvironment& environment);

// Nothing if it has none.
const PythonPackage* profile_plugin_in(const PythonEnvironment& environment);

// Shared with the rules for logs.
extern const std::string_view kPrivilegesFix;

}  // namespace opscope
