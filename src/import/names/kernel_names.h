#pragma once

#include <map>
#include <set>
#include <string>

namespace opscope {

// Shortens demangled C++ names to the part that tells them apart. No two get the same one.
//   "void at::native::vectorized_elementwise_kernel<4, at::native::AddFunctor<float>, ...>(int,
//   ...)" becomes "vectorized_elementwise_kernel<AddFunctor>".
std::map<std::string, std::string> shorten_kernel_names(const std::set<std::string>& names);

}  // namespace opscope
