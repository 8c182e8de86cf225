#include "read/conventions/data_types.h"

#include "base/text.h"
#include "step_stats.pb.h"

namespace opscope {

std::string data_type_name(int number) {
  if (number == proto::DT_INVALID || !proto::DataType_IsValid(number)) return "";
  constexpr std::string_view kPrefix = "DT_";
  return to_lower(proto::DataType_Name(static_cast<proto::DataType>(number)))
      .substr(kPrefix.size());
}

}  // namespace opscope
