#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/doctor/machine.h"

namespace opscope {

struct SurveyOptions {
  // By default the python on PATH; under a root, every environment that has a framework.
  std::string python;
  std::string root;  // A mounted Windows drive or an unpacked image; empty for this machine.
  std::optional<std::string> search_path;  // In place of LD_LIBRARY_PATH or Windows's PATH.
};

// Looks, and changes nothing. Throws if the root or the interpreter that was named is not there.
Machine survey_machine(const SurveyOptions& options);

// The interpreter that a command will most likely run; empty if there is none.
std::string python_behind(const std::vector<std::string>& command);

}  // namespace opscope
