#include "tune/measure/reference.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/hash_map.h"

namespace opscope::tune {
namespace {

// Operands are multiples of 1/64, for which bfloat16's eight bits are enough.
constexpr int kLevels = 128;
// Multiplications spent on a reference: some tens of milliseconds.
constexpr double kReferenceBudget = 4e6;
constexpr std::int64_t kFewestSamples = 16;

size_t level_of(Tensor tensor, std::int64_t element) {
  return mix_bits(static_cast<std::uint64_t>(element) * 4 + ordinal(tensor) + 1) % kLevels;
}

double value_of_level(size_t level) { return 2.0 * static_cast<double>(level) / kLevels - 1; }

// For a value that the precision holds exactly, as a normal number or zero.
std::uint32_t bits_of(float value, Precision precision) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (precision == Precision::kFloat32 || value == 0) return bits;
  if (precision == Precision::kBFloat16) return bits >> 16;
  constexpr std::uint32_t kBiasGap = (127 - 15) << 10;
  return ((bits >> 16) & 0x8000) | (((bits & 0x7fffffff) >> 13) - kBiasGap);
}

float float_of_half(std::uint32_t half) {
  if ((half & 0x7c00) == 0x7c00) return std::numeric_limits<float>::quiet_NaN();
  return std::bit_cast<float>(((half & 0x8000) << 16) | ((half & 0x7fff) << 13)) * 0x1p112F;
}

using Point = std::array<std::int64_t, 3>;

// Where an element of a tensor is: its image or filter, its place, and its channel.
struct Position {
  std::int64_t outer = 0;
  Point place{};
  std::int64_t channel = 0;
};

// A tensor as one with three spatial axes.
class Volume {
 public:
  Volume(const Convolution& convolution, Tensor tensor) : tensor_(tensor) {
    const Sizes dimensions = convolution.dimensions(tensor);
    channels_ = dimensions[1];
    std::copy_backward(dimensions.begin() + 2, dimensions.end(), extent_.end());
  }

  std::int64_t channels() const { return channels_; }
  std::int64_t places() const { return extent_[0] * extent_[1] * extent_[2]; }
  Point place(std::int64_t number) const {
    return {number / extent_[2] / extent_[1], number / extent_[2] % extent_[1],
            number % extent_[2]};
  }
  Position position(std::int64_t element) const {
    return {element / channels_ / places(), place(element / channels_ % places()),
            element % channels_};
  }

  // Zero in the padding.
  double at(std::int64_t outer, const Point& place, std::int64_t channel) const {
    std::int64_t element = outer;
    for (size_t axis = 0; axis < place.size(); ++axis) {
      if (place[axis] < 0 || place[axis] >= extent_[axis]) return 0;
      element = element * extent_[axis] + place[axis];
    }
    return operand_value(tensor_, element * channels_ + channel);
  }

 private:
  Tensor tensor_;
  std::int64_t channels_ = 0;
  Point extent_{1, 1, 1};
};

class Definition {
 public:
  explicit Definition(const Convolution& convolution)
      : input_(convolution, Tensor::kInput),
        filter_(convolution, Tensor::kFilter),
        output_(convolution, Tensor::kOutput),
        batch_(convolution.batch),
        group_filters_(convolution.filters / convolution.groups) {
    std::ranges::copy_backward(convolution.axes, axes_.end());
  }

  double forward(std::int64_t element) const {
    const auto [image, place, filter] = output_.position(element);
    double sum = 0;
    for (std::int64_t number = 0; number < filter_.places(); ++number) {
      const Point tap = filter_.place(number);
      const Point source = source_of(place, tap);
      for (std::int64_t channel = 0; channel < filter_.channels(); ++channel) {
        sum += input_.at(image, source, first_channel(filter) + channel) *
               filter_.at(filter, tap, channel);
      }
    }
    return sum;
  }

  double backward_data(std::int64_t element) const {
    const auto [image, place, channel] = input_.position(element);
    const std::int64_t first = channel / filter_.channels() * group_filters_;
    double sum = 0;
    for (std::int64_t number = 0; number < filter_.places(); ++number) {
      const Point tap = filter_.place(number);
      const Point target = target_of(place, tap);
      for (std::int64_t filter = first; filter < first + group_filters_; ++filter) {
        sum += output_.at(image, target, filter) *
               filter_.at(filter, tap, channel % filter_.channels());
      }
    }
    return sum;
  }

  double backward_filter(std::int64_t element) const {
    const auto [filter, tap, channel] = filter_.position(element);
    double sum = 0;
    for (std::int64_t number = 0; number < output_.places(); ++number) {
      const Point place = output_.place(number);
      const Point source = source_of(place, tap);
      for (std::int64_t image = 0; image < batch_; ++image) {
        sum += input_.at(image, source, first_channel(filter) + channel) *
               output_.at(image, place, filter);
      }
    }
    return sum;
  }

 private:
  std::int64_t first_channel(std::int64_t filter) const {
    return filter / group_filters_ * filter_.channels();
  }

  // The input that a tap of the filter reads for an output.
  Point source_of(const Point& place, const Point& tap) const {
    Point source{};
    for (size_t i = 0; i < source.size(); ++i)
      source[i] = place[i] * axes_[i].stride + tap[i] * axes_[i].dilation - axes_[i].before;
    return source;
  }

  // The reverse. Outside the output if the stride steps over it.
  Point target_of(const Point& place, const Point& tap) const {
    Point target{};
    for (size_t i = 0; i < target.size(); ++i) {
      const std::int64_t offset = place[i] + axes_[i].before - tap[i] * axes_[i].dilation;
      target[i] = offset % axes_[i].stride == 0 ? offset / axes_[i].stride : -1;
    }
    return target;
  }

  Volume input_, filter_, output_;
  std::int64_t batch_;
  std::int64_t group_filters_;
  std::array<Axis, 3> axes_{};
};

}  // namespace

double operand_value(Tensor tensor, std::int64_t element) {
  return value_of_level(level_of(tensor, element));
}

std::string operand_bytes(const Convolution& convolution, Tensor tensor) {
  static_assert(std::endian::native == std::endian::little);
  std::array<std::uint32_t, kLevels> bits{};
  for (size_t level = 0; level < bits.size(); ++level)
    bits[level] = bits_of(static_cast<float>(value_of_level(level)), convolution.precision);
  const size_t width = bytes_of(convolution.precision);
  const std::int64_t elements = convolution.elements(tensor);
  // Copies of a fixed size are much the faster, and the next overwrites what is too much.
  std::string bytes(convolution.bytes(tensor) + sizeof bits[0], '\0');
  for (std::int64_t element = 0; element < elements; ++element) {
    std::memcpy(&bytes[static_cast<size_t>(element) * width], &bits[level_of(tensor, element)],
                sizeof bits[0]);
  }
  bytes.resize(convolution.bytes(tensor));
  return bytes;
}

double element_of(std::string_view bytes, Precision precision, std::int64_t element) {
  const char* const place = &bytes[static_cast<size_t>(element) * bytes_of(precision)];
  if (precision == Precision::kFloat32) {
    float value = 0;
    std::memcpy(&value, place, sizeof value);
    return value;
  }
  std::uint16_t bits = 0;
  std::memcpy(&bits, place, sizeof bits);
  if (precision == Precision::kFloat16) return float_of_half(bits);
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

double reference_value(const Convolution& convolution, std::int64_t element) {
  const Definition definition(convolution);
  if (convolution.pass == Pass::kForward) return definition.forward(element);
  if (convolution.pass == Pass::kBackwardData) return definition.backward_data(element);
  return definition.backward_filter(element);
}

// Winograd and FFT lose a few digits, and TF32 keeps only three. One product left out of 5,000
// is still above the first figure.
double tolerance_of(Precision precision) { return precision == Precision::kFloat32 ? 0.01 : 0.05; }

Reference::Reference(const Convolution& convolution)
    : convolution_(convolution), elements_(convolution.elements(convolution.result())) {
  // Finding an element costs about as much as this many multiplications.
  constexpr double kOverhead = 40;
  const double each = convolution.multiplications() / static_cast<double>(elements_) + kOverhead;
  const auto count = std::max(static_cast<std::int64_t>(kReferenceBudget / each), kFewestSamples);
  if (count >= elements_) {
    for (std::int64_t element = 0; element < elements_; ++element) sample(element);
  } else {
    sample(0);
    sample(elements_ - 1);
    for (std::uint64_t i = 2; std::ssize(samples_) < count; ++i)
      sample(static_cast<std::int64_t>(mix_bits(i) % static_cast<std::uint64_t>(elements_)));
  }
  // A stride can leave most of a gradient zero, and those say nothing of its size.
  double squares = 0;
  double nonzero = 0;
  for (const Sample& known : samples_) {
    squares += known.value * known.value;
    nonzero += known.value != 0 ? 1 : 0;
  }
  typical_ = nonzero > 0 ? std::sqrt(squares / nonzero) : 1;
}

void Reference::sample(std::int64_t element) {
  samples_.push_back({element, reference_value(convolution_, element)});
}

double Reference::error_of(std::string_view result) const {
  const Precision precision = convolution_.precision;
  for (std::int64_t element = 0; element < elements_; ++element) {
    if (!std::isfinite(element_of(result, precision, element)))
      return std::numeric_limits<double>::infinity();
  }
  double largest = 0;
  for (const auto& [element, value] : samples_) {
    const double gap = std::abs(element_of(result, precision, element) - value);
    largest = std::max(largest, gap / (std::abs(value) + typical_));
  }
  return largest;
}

void Reference::sample_widest_gap(std::string_view result, std::string_view other) {
  if (result == other) return;
  double widest = 0;
  std::int64_t where = 0;
  for (std::int64_t element = 0; element < elements_; ++element) {
    const double gap = std::abs(element_of(result, convolution_.precision, element) -
                                element_of(other, convolution_.precision, element));
    if (gap > widest) {
      widest = gap;
      where = element;
    }
  }
  sample(where);
}

}  // namespace opscope::tune
