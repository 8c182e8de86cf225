#include "tune/convolution.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/text/text.h"

namespace opscope::tune {
namespace {

// Both libraries index with 32 bits in places.
constexpr std::int64_t kMostElements = INT32_MAX;

constexpr std::array kAxisMembers{&Axis::size,     &Axis::kernel, &Axis::stride,
                                  &Axis::dilation, &Axis::before, &Axis::after};

double product_of(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, [](double product, std::int64_t size) {
    return product * static_cast<double>(size);
  });
}

std::optional<Sizes> sizes_in_text(std::string_view text) {
  Sizes sizes;
  for (const std::string_view part : split(text, "x")) {
    const auto size = parse_number<std::int64_t>(part);
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

}  // namespace

void Axis::pad_same() {
  const std::int64_t outputs = (size + stride - 1) / stride;
  const std::int64_t total = std::max<std::int64_t>((outputs - 1) * stride + reach() - size, 0);
  before = total / 2;
  after = total - before;
}

std::string Convolution::fault() const {
  if (axes.size() != 2 && axes.size() != 3) return "it has neither two nor three spatial axes";
  Sizes counts{batch, channels, filters, groups};
  for (const Axis& axis : axes) {
    if (axis.before < 0 || axis.after < 0) return "its padding is negative";
    counts.insert(counts.end(), {axis.size, axis.kernel, axis.stride, axis.dilation,
                                 std::max<std::int64_t>({axis.before, axis.after, 1})});
  }
  if (std::ranges::min(counts) < 1) return "one of its sizes is below 1";
  if (std::ranges::max(counts) > kMostElements) return "one of its sizes is 2^31 or more";
  if (channels % groups != 0 || filters % groups != 0) {
    return "its " + std::to_string(groups) + " groups do not divide both its " +
           std::to_string(channels) + " channels and its " + std::to_string(filters) + " filters";
  }
  for (const Axis& axis : axes) {
    if (axis.reach() > axis.size + axis.before + axis.after)
      return "its kernel is larger than its padded input";
  }
  for (const Tensor tensor : kTensors) {
    if (product_of(dimensions(tensor)) > kMostElements)
      return "one of its tensors has 2^31 elements or more";
  }
  return "";
}

Tensor Convolution::result() const {
  if (pass == Pass::kForward) return Tensor::kOutput;
  return pass == Pass::kBackwardData ? Tensor::kInput : Tensor::kFilter;
}

Sizes Convolution::dimensions(Tensor tensor) const {
  Sizes sizes{batch, tensor == Tensor::kInput ? channels : filters};
  if (tensor == Tensor::kFilter) sizes = {filters, channels / groups};
  for (const Axis& axis : axes) {
    if (tensor == Tensor::kInput) sizes.push_back(axis.size);
    if (tensor == Tensor::kFilter) sizes.push_back(axis.kernel);
    if (tensor == Tensor::kOutput) sizes.push_back(axis.output());
  }
  return sizes;
}

std::int64_t Convolution::elements(Tensor tensor) const {
  return static_cast<std::int64_t>(product_of(dimensions(tensor)));
}

size_t Convolution::bytes(Tensor tensor) const {
  return static_cast<size_t>(elements(tensor)) * bytes_of(precision);
}

double Convolution::multiplications() const {
  return product_of(dimensions(Tensor::kOutput)) * product_of(dimensions(Tensor::kFilter)) /
         static_cast<double>(filters);
}

Sizes Convolution::along_axes(std::int64_t Axis::* member) const {
  Sizes values;
  for (const Axis& axis : axes) values.push_back(axis.*member);
  return values;
}

std::string Convolution::key() const {
  std::vector<std::string> words{std::string(name_of(pass)), std::string(name_of(precision)),
                                 sizes_text({batch, channels, filters, groups})};
  for (const auto member : kAxisMembers) words.push_back(sizes_text(along_axes(member)));
  return join(words, " ");
}

std::optional<Convolution> Convolution::from_key(std::string_view key) {
  constexpr size_t kFirstAxisWord = 3;
  const std::vector<std::string_view> words = split(key, " ");
  if (words.size() != kFirstAxisWord + kAxisMembers.size()) return std::nullopt;
  const auto pass = named<Pass>(kPassNames, words[0]);
  const auto precision = named<Precision>(kPrecisionNames, words[1]);
  const Sizes counts = sizes_in_text(words[2]).value_or(Sizes());
  if (!pass || !precision || counts.size() != 4) return std::nullopt;
  Convolution read{*pass, *precision, counts[0], counts[1], counts[2], counts[3]};
  for (size_t i = 0; i < kAxisMembers.size(); ++i) {
    const Sizes values = sizes_in_text(words[kFirstAxisWord + i]).value_or(Sizes());
    if (i == 0) read.axes.resize(values.size());
    if (values.size() != read.axes.size()) return std::nullopt;
    for (size_t axis = 0; axis < values.size(); ++axis)
      read.axes[axis].*kAxisMembers[i] = values[axis];
  }
  if (!read.fault().empty()) return std::nullopt;
  return read;
}

Sizes strides_of(const Sizes& dimensions, Layout plain) {
  std::vector<size_t> outermost_first(dimensions.size());
  std::iota(outermost_first.begin(), outermost_first.end(), 0);
  if (plain == Layout::kNhwc)
    std::rotate(outermost_first.begin() + 1, outermost_first.begin() + 2, outermost_first.end());
  Sizes strides(dimensions.size());
  std::int64_t stride = 1;
  for (size_t i = dimensions.size(); i-- > 0;) {
    strides[outermost_first[i]] = stride;
    stride *= dimensions[outermost_first[i]];
  }
  return strides;
}

bool is_same_in_both_layouts(const Sizes& dimensions) {
  return dimensions[1] == 1 || product_of({dimensions.begin() + 2, dimensions.end()}) == 1;
}

std::string sizes_text(const Sizes& sizes) {
  std::vector<std::string> parts;
  for (const std::int64_t size : sizes) parts.push_back(std::to_string(size));
  return join(parts, "x");
}

}  // namespace opscope::tune
