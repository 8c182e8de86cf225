#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opscope::tune {

enum class Pass : std::uint8_t { kForward, kBackwardData, kBackwardFilter };
enum class Precision : std::uint8_t { kFloat32, kFloat16, kBFloat16 };
// The last is whatever the library likes best, if that is neither of the others.
enum class Layout : std::uint8_t { kNhwc, kNchw, kBlocked };
// Named for the forward pass. A backward pass has gradients in their places.
enum class Tensor : std::uint8_t { kInput, kFilter, kOutput };

constexpr std::array<std::string_view, 3> kPassNames{"forward", "backward_data", "backward_filter"};
constexpr std::array<std::string_view, 3> kPrecisionNames{"float32", "float16", "bfloat16"};
constexpr std::array<std::string_view, 3> kLayoutNames{"NHWC", "NCHW", "blocked"};
constexpr std::array<Layout, 3> kLayouts{Layout::kNhwc, Layout::kNchw, Layout::kBlocked};
constexpr std::array<Layout, 2> kPlainLayouts{Layout::kNhwc, Layout::kNchw};
constexpr std::array<Tensor, 3> kTensors{Tensor::kInput, Tensor::kFilter, Tensor::kOutput};

template <class Enum>
constexpr size_t ordinal(Enum value) {
  return static_cast<size_t>(value);
}

template <class Enum, size_t Count>
std::optional<Enum> named(const std::array<std::string_view, Count>& names, std::string_view name) {
  for (size_t i = 0; i < Count; ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

inline std::string_view name_of(Pass pass) { return kPassNames[ordinal(pass)]; }
inline std::string_view name_of(Precision type) { return kPrecisionNames[ordinal(type)]; }
inline std::string_view name_of(Layout layout) { return kLayoutNames[ordinal(layout)]; }
constexpr size_t bytes_of(Precision type) { return type == Precision::kFloat32 ? 4 : 2; }

using Sizes = std::vector<std::int64_t>;

// One spatial axis.
struct Axis {
  std::int64_t size = 1;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;  // Padding.
  std::int64_t after = 0;

  std::int64_t reach() const { return (kernel - 1) * dilation + 1; }
  std::int64_t output() const { return (size + before + after - reach()) / stride + 1; }
  // TensorFlow's SAME, which puts an odd element after.
  void pad_same();
  auto operator<=>(const Axis&) const = default;
};

// All that decides which algorithm is fastest, but for the layout.
struct Convolution {
  Pass pass = Pass::kForward;
  Precision precision = Precision::kFloat32;
  std::int64_t batch = 1;
  std::int64_t channels = 1;
  std::int64_t filters = 1;
  std::int64_t groups = 1;
  std::vector<Axis> axes;  // Two or three.

  // Why it cannot be run; empty if it can. The other members need it to be empty.
  std::string fault() const;

  // The tensor that the pass computes from the other two.
  Tensor result() const;
  // As libraries take them whatever the layout: N, C, H, W, or for the filter O, I, H, W.
  Sizes dimensions(Tensor tensor) const;
  std::int64_t elements(Tensor tensor) const;
  size_t bytes(Tensor tensor) const;
  double multiplications() const;
  // One member of each axis.
  Sizes along_axes(std::int64_t Axis::* member) const;

  // One line that holds every member.
  std::string key() const;
  static std::optional<Convolution> from_key(std::string_view key);

  auto operator<=>(const Convolution&) const = default;
};

// In elements, for dimensions in the libraries' order.
Sizes strides_of(const Sizes& dimensions, Layout plain);

// Whether NHWC and NCHW put the elements in the same order, as with one channel.
bool is_same_in_both_layouts(const Sizes& dimensions);

// "32x32"
std::string sizes_text(const Sizes& sizes);

}  // namespace opscope::tune
