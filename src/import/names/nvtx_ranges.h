#pragma once

#include <string_view>

#include "model/builder.h"

namespace opscope {

// A range of PyTorch's emit_nvtx: "aten::mm, seq = 7, op_id = 912, sizes = [[8, 8], [8, 8]]".
struct NvtxText {
  std::string_view name;
  bool is_from_pytorch = false;

  static NvtxText of(std::string_view text);
};

// Where PyTorch's ops are ranges, the program's own are labels. Elsewhere they are its ops.
void describe_nvtx_range(bool is_op, LabelSpec& spec);

}  // namespace opscope
