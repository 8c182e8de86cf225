#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "graph/graph.h"

namespace opscope::graph {

// As much of an NVIDIA GPU as a choice of layout depends on.
struct TargetGpu {
  std::string name;    // For a bare capability, a common model that has it.
  int capability = 0;  // 75 for 7.5.
  double bytes_per_second = 0;

  std::string capability_text() const;
  // Whether its tensor cores take this type, and so want channels last.
  bool has_tensor_cores_for(DataType type) const;
  // An estimate, from the bandwidth of its memory.
  Duration time_to_transpose(std::int64_t bytes) const;
};

// The oldest first.
std::vector<TargetGpu> known_gpus();

// Reads "7.5", "sm_75", "T4" or "NVIDIA A100-SXM4-40GB". Throws, listing what it knows.
TargetGpu parse_gpu(std::string_view text);

}  // namespace opscope::graph
