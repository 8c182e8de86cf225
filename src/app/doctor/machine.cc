#include "app/doctor/machine.h"

#include "base/text/text.h"

namespace opscope {

std::string_view CuptiCopy::folder() const {
  return std::string_view(path).substr(0, path.rfind('/'));
}

std::string_view CuptiCopy::name() const { return after_last(path, "/"); }

std::string Machine::show(std::string_view path) const {
  return windows ? drive + replace_all(path, "/", "\\") : std::string(path);
}

}  // namespace opscope
