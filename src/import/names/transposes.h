#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace opscope {

enum class TransposeKind : std::uint8_t {
  kAdded,              // By TensorFlow's layout optimizer.
  kExplicit,           // The model's own Transpose op.
  kContiguous,         // PyTorch's copy of a strided view, which may not be a transposed one.
  kInOp,               // A TensorFlow op converts its own images.
  kInLibrary,          // cuDNN, MIOpen or oneDNN converts for its own kernels.
  kCompiled,           // XLA's, for a convolution...
  kCompiledElsewhere,  // ...or for anything else.
  kFilter,             // Of a convolution's weights, which TensorFlow does in either layout.
};

// "optimizer", "model" or "kernel".
std::string_view source_of(TransposeKind kind);

// Whether choosing the images' layout well would remove it.
constexpr bool is_layout_cost(TransposeKind kind) {
  return kind != TransposeKind::kContiguous && kind != TransposeKind::kCompiledElsewhere &&
         kind != TransposeKind::kFilter;
}

struct TransposeClass {
  TransposeKind kind = TransposeKind::kAdded;
  std::string direction;  // Empty when unknown.

  auto operator<=>(const TransposeClass&) const = default;
};

// Nothing for work that is no transpose. `kernel` is empty for an op that ran on the host.
std::optional<TransposeClass> classify_transpose(std::string_view kernel, std::string_view op,
                                                 std::string_view type);

}  // namespace opscope
