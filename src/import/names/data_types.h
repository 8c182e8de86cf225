#pragma once

#include <string>

namespace opscope {

// "float" for TensorFlow's DT_FLOAT; empty for an invalid or unknown number.
std::string data_type_name(int number);

}  // namespace opscope
