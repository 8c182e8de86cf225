#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What TensorFlow's layout optimizer makes of each op type, and how it names what it adds.
namespace opscope::graph {

enum class Layout : std::uint8_t { kChannelsLast, kChannelsFirst };

constexpr Layout opposite(Layout layout) {
  return layout == Layout::kChannelsLast ? Layout::kChannelsFirst : Layout::kChannelsLast;
}

constexpr std::string_view name_of(Layout layout, int rank = 4) {
  if (layout == Layout::kChannelsLast) return rank == 5 ? "NDHWC" : "NHWC";
  return rank == 5 ? "NCDHW" : "NCHW";
}

// "NHWC_to_NCHW"
std::string direction_into(Layout layout, int rank = 4);

// Op types that the optimizer converts in the same way.
enum class OpFamily : std::uint8_t {
  kUnconvertible,
  // These have a data_format, and start a region.
  kImage,
  kBiasAdd,
  kBiasAddGrad,
  kAvgPoolGrad,
  kFilterGrad,
  kInputGrad,
  kBatchNormEx,
  kBatchNormGrad,
  kMaxPoolV2,
  kMaxPoolGrad,
  kMaxPoolGradV2,
  // These work in any layout, and join a region that they follow.
  kUnary,
  kBinary,
  kUnaryGrad,
  kTernary,
  kAddN,
  kConcat,
  kReduce,
  kPad,
  kSlice,
  kStridedSlice,
  kSplit,
  kSplitV,
  kSqueeze,
  kSelect,
  kShape,
  kShapeN,
  kFill,
  kTile,
  kReverse,
  kIdentityN,
  kMerge,
  kSwitch,
};

OpFamily family_of(std::string_view type);

constexpr bool is_agnostic(OpFamily family) { return family >= OpFamily::kUnary; }
constexpr bool is_sensitive(OpFamily family) {
  return family != OpFamily::kUnconvertible && !is_agnostic(family);
}

// In any framework's spelling, gradients included.
bool is_convolution(std::string_view type);

// A transpose that the optimizer added, as its name describes it.
struct AddedTranspose {
  Layout into = Layout::kChannelsFirst;
  int rank = 4;
  // The converted node that it stands beside.
  std::string_view node;
  // A name with one number is that of an input, so `into` is the optimizer's target.
  bool is_before_node = false;
};

std::optional<AddedTranspose> parse_added_transpose(std::string_view name);

}  // namespace opscope::graph
