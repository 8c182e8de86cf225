#pragma once

#include <string>

namespace opscope {

// The source of python/opscope/_analyses.py, before formatting: a method for each analysis.
std::string python_methods();

}  // namespace opscope
