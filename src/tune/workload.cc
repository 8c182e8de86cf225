#include "tune/workload.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"

namespace opscope::tune {
namespace {

// Empty when every axis has 1.
std::string step_text(std::string_view sign, const Sizes& steps) {
  const auto [least, most] = std::ranges::minmax(steps);
  if (most == 1) return "";
  return fmt::format(" {}{}", sign, least == most ? std::to_string(most) : sizes_text(steps));
}

}  // namespace

std::string input_text(const Layer& layer) {
  Sizes sizes = layer.convolution.dimensions(Tensor::kInput);
  if (layer.layout == Layout::kNhwc) std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
  return sizes_text(sizes);
}

std::string filter_text(const Convolution& convolution) {
  Sizes sizes = convolution.along_axes(&Axis::kernel);
  sizes.insert(sizes.end(), {convolution.channels / convolution.groups, convolution.filters});
  return sizes_text(sizes);
}

std::string padding_text(const Convolution& convolution) {
  std::vector<std::string> margins;
  bool is_valid = true;
  bool is_same = true;
  for (const Axis& axis : convolution.axes) {
    Axis same = axis;
    same.pad_same();
    is_same = is_same && same == axis;
    is_valid = is_valid && axis.before == 0 && axis.after == 0;
    margins.push_back(fmt::format("{}+{}", axis.before, axis.after));
  }
  if (is_valid) return "valid";
  return is_same ? "same" : join(margins, "x");
}

std::string shape_text(const Layer& layer) {
  const Convolution& convolution = layer.convolution;
  const std::string padding = padding_text(convolution);
  return fmt::format("{} * {}{}{}{}", input_text(layer), filter_text(convolution),
                     step_text("/", convolution.along_axes(&Axis::stride)),
                     step_text("dilated ", convolution.along_axes(&Axis::dilation)),
                     padding == "valid" ? "" : " " + padding);
}

}  // namespace opscope::tune
