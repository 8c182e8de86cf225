#include "import/names/transposes.h"

#include <re2/re2.h>

#include "base/text/text.h"
#include "graph/layout_ops.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

using graph::direction_into;
using graph::Layout;

std::optional<TransposeClass> classify_library_kernel(std::string_view kernel,
                                                      bool in_convolution) {
  if (contains_any(kernel, {"nchwToNhwc", "nchwToFoldedNhwc"})) {
    return TransposeClass{TransposeKind::kInLibrary, direction_into(Layout::kChannelsLast)};
  }
  if (contains_any(kernel, {"nhwcToNchw", "foldedNhwcToNchw"})) {
    return TransposeClass{TransposeKind::kInLibrary, direction_into(Layout::kChannelsFirst)};
  }
  // Not cuBLAS's transpose_readWrite kernel: that is a step of an FFT convolution in any layout.
  if (contains(kernel, "tensorTransformGeneric") ||
      (in_convolution &&
       starts_with_any(kernel, {"batched_transpose", "transpose_NCHW", "transpose_CNHW"}))) {
    return TransposeClass{TransposeKind::kInLibrary};
  }
  return std::nullopt;
}

// TensorFlow swaps [N, HW, C] with [N, C, HW] for images, and permutes filters in other ways.
std::optional<TransposeClass> classify_tensorflow_kernel(std::string_view kernel,
                                                         std::string_view type) {
  static const RE2 kSwap(R"(SwapDimension1And2InTensor3|ShuffleInTensor3Simple<[^,]*, 0, 2, 1)");
  if (!graph::is_convolution(type) && !contains_any(type, {"Pool", "BatchNorm"}))
    return std::nullopt;
  if (RE2::PartialMatch(kernel, kSwap)) return TransposeClass{TransposeKind::kInOp};
  if (contains_any(kernel, {"ShuffleInTensor3Simple", "SwapDimension0And2InTensor3"})) {
    return TransposeClass{TransposeKind::kFilter, "filter"};
  }
  return std::nullopt;
}

std::optional<TransposeClass> classify_xla_kernel(std::string_view kernel, bool in_convolution) {
  static const RE2 kTranspose(
      R"(%?(?:(?:input|loop)_transpose_fusion|wrapped_transpose|transpose)(?:[._]\d+)*(?:\.kd| =.*)?)");
  static const RE2 kCopy(R"(%?(?:wrapped_)?copy(?:[._]\d+)*(?:\.kd| =.*)?)");
  if (RE2::FullMatch(kernel, kTranspose) || (in_convolution && RE2::FullMatch(kernel, kCopy))) {
    return TransposeClass{in_convolution ? TransposeKind::kCompiled
                                         : TransposeKind::kCompiledElsewhere};
  }
  return std::nullopt;
}

}  // namespace

std::string_view source_of(TransposeKind kind) {
  if (kind == TransposeKind::kAdded) return "optimizer";
  return kind == TransposeKind::kExplicit || kind == TransposeKind::kContiguous ? "model"
                                                                                : "kernel";
}

std::optional<TransposeClass> classify_transpose(std::string_view kernel, std::string_view op,
                                                 std::string_view type) {
  if (const auto added = graph::parse_added_transpose(op)) {
    return TransposeClass{TransposeKind::kAdded, direction_into(added->into, added->rank)};
  }
  if (equals_any(type, {"Transpose", "ConjugateTranspose", "_MklTranspose", "transpose"})) {
    return TransposeClass{TransposeKind::kExplicit};
  }
  if (names::kContiguousOps.has(type)) return TransposeClass{TransposeKind::kContiguous};
  if (equals_any(type, {"ReorderInput", "ReorderOutput", "_MklToTf"})) {
    return TransposeClass{TransposeKind::kInLibrary};
  }
  const bool in_convolution = graph::is_convolution(type);
  if (auto found = classify_library_kernel(kernel, in_convolution)) return found;
  if (auto found = classify_tensorflow_kernel(kernel, type)) return found;
  return classify_xla_kernel(kernel, in_convolution);
}

}  // namespace opscope
