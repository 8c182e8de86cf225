#include "import/names/device_peaks.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"

namespace opscope {
namespace {

// Dense rates. Zero is "none".
struct Rates {
  double single = 0;
  double tensor_single = 0;  // TF32
  double tensor_half = 0;
  double tensor_float8 = 0;
};

struct Product {
  std::string_view name;
  Rates teraflops;
  double gigabytes_per_second;
};

// The makers' figures, without sparsity. The first whose name the model has applies.
constexpr auto kProducts = std::to_array<Product>({
    {"V100-PCIE", {14, 0, 112}, 900},
    {"V100S", {16.4, 0, 130}, 1134},
    {"V100-", {15.7, 0, 125}, 900},
    {"Tesla T4", {8.1, 0, 65}, 320},
    {"A100-SXM4-80GB", {19.5, 156, 312}, 2039},
    {"A800-SXM4-80GB", {19.5, 156, 312}, 2039},
    {"A100 80GB PCIe", {19.5, 156, 312}, 1935},
    {"A100-SXM4-40GB", {19.5, 156, 312}, 1555},
    {"A100-PCIE-40GB", {19.5, 156, 312}, 1555},
    {"A100", {19.5, 156, 312}, 0},
    {"A10G", {35, 35, 70}, 600},
    {"L40S", {91.6, 183, 362, 733}, 864},
    {"L40", {90.5, 90.5, 181, 362}, 864},
    {"NVIDIA L4", {30.3, 60, 121, 242}, 300},
    {"RTX 4090", {82.6, 82.6, 165.2, 330.3}, 1008},
    {"RTX 5090", {105, 0, 209.5, 419}, 1792},
    {"H100 PCIe", {51, 378, 756, 1513}, 2000},
    {"H800 PCIe", {51, 378, 756, 1513}, 2000},
    {"H100 NVL", {60, 417.5, 835.5, 1671}, 3900},
    {"H100", {67, 494.5, 989, 1979}, 3350},
    {"H800", {67, 494.5, 989, 1979}, 3350},
    {"H200 NVL", {60, 417.5, 835.5, 1671}, 4800},
    {"GH200", {67, 494.5, 989, 1979}, 0},
    {"H200", {67, 494.5, 989, 1979}, 4800},
    {"H20", {44, 74, 148, 296}, 0},
    {"GB200", {80, 1250, 2500, 5000}, 8000},
    {"B200", {80, 1125, 2250, 4500}, 8000},
    {"MI300X", {163.4, 653.7, 1307, 2615}, 5300},
    {"MI325X", {163.4, 653.7, 1307, 2615}, 6000},
    {"MI355X", {157.3, 0, 2500, 5000}, 8000},
});

struct Architecture {
  int major;
  int minor;
  Rates multiply_adds;  // Per multiprocessor and clock.
};

// For files that name no product. Later chips of one architecture differ up to fourfold.
constexpr auto kArchitectures = std::to_array<Architecture>({
    {3, 5, {192}},
    {3, 7, {192}},
    {5, 0, {128}},
    {5, 2, {128}},
    {6, 0, {64}},
    {6, 1, {128}},
    {7, 0, {64, 0, 512}},
    {7, 5, {64, 0, 512}},
    {8, 0, {64, 512, 1024}},
});

const Product* product_of(const Device& device) {
  const auto* found = std::ranges::find_if(
      kProducts, [&](const Product& product) { return contains(device.model, product.name); });
  return found == kProducts.end() ? nullptr : found;
}

std::optional<double> if_positive(double value) {
  return value > 0 ? std::optional(value) : std::nullopt;
}

}  // namespace

bool is_nvidia_gpu(const Device& device) {
  return device.is_gpu() &&
         !contains_any(device.model, {"AMD", "Radeon", "Instinct", "gfx", "Intel"});
}

bool has_tensor_cores(const Device& device) {
  constexpr int kVolta = 7;
  // The smaller Turing chips have none.
  return is_nvidia_gpu(device) && device.compute_major >= kVolta &&
         !contains_any(device.model, {"GTX 16", "Quadro T", " MX"});
}

std::optional<double> peak_flops(const Device& device, int element_bytes, bool on_tensor_cores) {
  if (device.peak_flops) return if_positive(*device.peak_flops);
  const auto rate_in = [&](const Rates& rates) {
    if (element_bytes == 4) return on_tensor_cores ? rates.tensor_single : rates.single;
    return element_bytes == 2 ? rates.tensor_half : element_bytes == 1 ? rates.tensor_float8 : 0;
  };
  if (const Product* product = product_of(device))
    return if_positive(rate_in(product->teraflops) * 1e12);
  for (const auto& [major, minor, multiply_adds] : kArchitectures) {
    if (is_nvidia_gpu(device) && device.compute_major == major && device.compute_minor == minor &&
        device.cores && device.clock_khz) {
      return if_positive(2 * rate_in(multiply_adds) * static_cast<double>(*device.cores) *
                         static_cast<double>(*device.clock_khz) * 1e3);
    }
  }
  return std::nullopt;
}

std::optional<double> link_bytes_per_second(std::string_view model) {
  // In one direction, in GB/s.
  constexpr std::pair<std::string_view, double> kLinks[] = {
      {"V100-SXM", 150},       {"A100-SXM", 300}, {"A800-SXM", 200},
      {"H100 80GB HBM3", 450}, {"H200", 450},     {"B200", 900}};
  const auto* found =
      std::ranges::find_if(kLinks, [&](const auto& link) { return contains(model, link.first); });
  return found == std::end(kLinks) || contains(model, "NVL") ? std::nullopt
                                                             : std::optional(found->second * 1e9);
}

std::optional<double> peak_bytes_per_second(const Device& device) {
  if (device.memory_bytes_per_second) return if_positive(*device.memory_bytes_per_second);
  const Product* product = product_of(device);
  return if_positive(product == nullptr ? 0 : product->gigabytes_per_second * 1e9);
}

}  // namespace opscope
