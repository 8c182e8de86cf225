#pragma once

#include <cstdint>
#include <vector>

#include "base/io/stream.h"
#include "result/finding.h"

namespace opscope {

struct LogDiagnosis {
  std::vector<Finding> findings;  // In the order of their lines.
  std::int64_t lines = 0;
};

// The first real error of each kind in a job's output, without its echoes.
LogDiagnosis explain_log(Stream& log);

}  // namespace opscope
