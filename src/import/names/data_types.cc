#include "import/names/data_types.h"

#include "base/text/text.h"
#include "graph.pb.h"

namespace opscope {

std::string data_type_name(int number) {
  if (number == graph_proto::DT_INVALID || !graph_proto::DataType_IsValid(number)) return "";
  constexpr std::string_view kPrefix = "DT_";
  return to_lower(graph_proto::DataType_Name(static_cast<graph_proto::DataType>(number)))
      .substr(kPrefix.size());
}

}  // namespace opscope
