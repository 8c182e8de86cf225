#pragma once

#include <string>
#include <string_view>

namespace opscope {

// False for the files of Python itself and of installed packages.
bool is_users_file(std::string_view path);

// "train.py:46" for the first such file in PyTorch's "a.py(3): f;train.py(46): g"; else empty.
std::string user_line_in_stack(std::string_view frames);

}  // namespace opscope
