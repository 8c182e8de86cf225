#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/doctor/machine.h"

namespace opscope {

// A copy of CUPTI, to be offered under the name that a framework asks for.
struct Repair {
  std::string name;
  CuptiCopy source;
};

// Nothing unless the framework's load fails, and a folder first on the search path would mend it.
std::optional<Repair> plan_repair(const Machine& machine, const FrameworkInstall& install);
// For every framework, each name once.
std::vector<Repair> plan_repairs(const Machine& machine);

// A folder of the user's: on the examined drive for Windows, and otherwise on this machine.
std::string default_repair_folder(const Machine& machine);

struct AppliedRepairs {
  std::string folder;
  std::string activation;  // For the examined machine's shell.
  std::string undoing;     // For ours.
};

// Links on this machine, and copies for another. Outside the default folder, it throws rather than
// replace a file.
AppliedRepairs apply_repairs(const std::vector<Repair>& repairs, const Machine& machine,
                             const std::string& folder);

}  // namespace opscope
