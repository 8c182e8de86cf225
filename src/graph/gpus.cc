#include "graph/gpus.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text/text.h"

namespace opscope::graph {
namespace {

using namespace std::chrono_literals;

struct GpuModel {
  std::string_view name;
  int capability;
  int gigabytes_per_second;
};

// By capability, the commonest first. Bandwidths are the maker's peak figures.
constexpr GpuModel kGpuModels[] = {
    {"K40", 35, 288},   {"K80", 37, 240},      {"M40", 52, 288},        {"M60", 52, 160},
    {"P100", 60, 732},  {"GTX 1080", 61, 320}, {"P40", 61, 346},        {"P4", 61, 192},
    {"V100", 70, 900},  {"T4", 75, 320},       {"RTX 2080", 75, 448},   {"A100", 80, 1555},
    {"A30", 80, 933},   {"A10", 86, 600},      {"A10G", 86, 600},       {"A40", 86, 696},
    {"A6000", 86, 768}, {"RTX 3080", 86, 760}, {"RTX 3090", 86, 936},   {"L4", 89, 300},
    {"L40", 89, 864},   {"L40S", 89, 864},     {"RTX 4090", 89, 1008},  {"H100", 90, 3350},
    {"H200", 90, 4800}, {"B200", 100, 8000},   {"RTX 5090", 120, 1792},
};

// A transpose reads and writes each byte, at about this share of the peak...
constexpr double kBandwidthReached = 0.6;
// ...and the smallest kernel takes this long.
constexpr Duration kShortestKernel = 3us;

// "Tesla V100-SXM2" becomes " tesla v100 sxm2 ", in which whole words can be found.
std::string spaced_words(std::string_view text) {
  std::string words = replace_all(replace_all(to_lower(text), "rtx", ""), "gtx", "");
  std::ranges::replace_if(words, [](char c) { return !is_lower(c) && !is_digit(c); }, ' ');
  return fmt::format(" {} ", trim(words));
}

std::optional<int> parse_capability(std::string_view text) {
  constexpr double kOldest = 2;
  constexpr double kNewest = 20;
  const bool is_joined = text.starts_with("sm");
  if (is_joined) text.remove_prefix(text.starts_with("sm_") ? 3 : 2);
  const double number = parse_number<double>(text).value_or(0) / (is_joined ? 10 : 1);
  if (std::isnan(number) || number < kOldest || number > kNewest) return std::nullopt;
  return static_cast<int>(std::lround(number * 10));
}

TargetGpu as_target(const GpuModel& model, int capability) {
  return {std::string(model.name), capability, model.gigabytes_per_second * 1e9};
}

}  // namespace

std::string TargetGpu::capability_text() const {
  return fmt::format("{}.{}", capability / 10, capability % 10);
}

bool TargetGpu::has_tensor_cores_for(DataType type) const {
  if (type == DataType::kHalf) return capability >= 70;
  return (type == DataType::kFloat || type == DataType::kBFloat16) && capability >= 80;
}

Duration TargetGpu::time_to_transpose(std::int64_t bytes) const {
  const std::chrono::duration<double> moving(2 * static_cast<double>(bytes) /
                                             (bytes_per_second * kBandwidthReached));
  return kShortestKernel + std::chrono::round<std::chrono::nanoseconds>(moving);
}

std::vector<TargetGpu> known_gpus() {
  std::vector<TargetGpu> gpus;
  for (const GpuModel& model : kGpuModels) gpus.push_back(as_target(model, model.capability));
  return gpus;
}

TargetGpu parse_gpu(std::string_view text) {
  if (const std::optional<int> capability = parse_capability(trim(text))) {
    const GpuModel* nearest = std::begin(kGpuModels);
    for (const GpuModel& model : kGpuModels) {
      if (model.capability <= *capability && model.capability > nearest->capability)
        nearest = &model;
    }
    return as_target(*nearest, *capability);
  }
  std::vector<std::string> names;
  for (const GpuModel& model : kGpuModels) {
    if (contains(spaced_words(text), spaced_words(model.name)))
      return as_target(model, model.capability);
    names.emplace_back(model.name);
  }
  throw Error(
      "--gpu takes a compute capability such as 7.5, or one of {}; not \"{}\".\nTo find yours: "
      "nvidia-smi --query-gpu=compute_cap --format=csv",
      join(names, ", "), text);
}

}  // namespace opscope::graph
