#pragma once

#include <string>
#include <vector>

#include "app/doctor/machine.h"
#include "app/doctor/tree.h"

namespace opscope {

// Fills `copies` and `cached`, from the folders that the machine's loader and frameworks search,
// from these site-packages folders, and from wherever toolkits, conda and distributions put CUPTI.
void find_cupti_copies(const Tree& tree, const std::vector<std::string>& site_folders,
                       Machine& machine);

}  // namespace opscope
