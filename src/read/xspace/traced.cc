#include "read/xspace/traced.h"

#include <fmt/core.h>

namespace opscope::xspace {

LabelSpec describe_nvtx_event(std::string_view name, const Fields& fields) {
  // A range is an op, so that the kernels launched in it are its own.
  return {.name = std::string(name),
          .category = "nvtx",
          .kind = fields.has(Field::kOpName) ? Kind::kOp : Kind::kOther,
          .op_name = std::string(fields[Field::kOpName]),
          .op_type = std::string(fields[Field::kOp])};
}

Warning overlapping_steps_warning(std::int64_t most_at_once) {
  return {"overlapping-steps",
          fmt::format("up to {} of the ranges that mark steps ran at once. A step is then the time "
                      "from one's end to the next one's end: it measures throughput, not latency.",
                      most_at_once)};
}

}  // namespace opscope::xspace
