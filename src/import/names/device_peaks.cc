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
};

struct Product {
  std::string_view name;
  Rates teraflops;
  double gigabytes_per_second;
};

// The first whose name the model has.
constexpr auto kProducts = std::to_array<Product>({
    {"V100-PCIE", {14, 0, 112}, 900},
    {"V100S", {16.4, 0, 130}, 1134},
    {"V100-", {15.7, 0, 125}, 900},
    {"Tesla T4", {8.1, 0, 65}, 320},
    {"A100-SXM4-80GB", {19.5, 156, 312}, 2039},
    {"A100 80GB PCIe", {19.5, 156, 312}, 1935},
    {"A100-SXM4-40GB", {19.5, 156, 312}, 1555},
    {"A100-PCIE-40GB", {19.5, 156, 312}, 1555},
    {"A100-", {19.5, 156, 312}, 0},
    {"H100 PCIe", {51, 378, 756}, 2000},
    {"H100 80GB HBM3", {67, 495, 989}, 3350},
});

struct Architecture {
  int major;
  int minor;
  Rates multiply_adds;  // Per multiprocessor and clock.
};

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
    {8, 6, {128, 256, 512}},
    {8, 9, {128, 256, 512}},
    {9, 0, {128, 1024, 2048}},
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
  if (!is_nvidia_gpu(device)) return std::nullopt;
  const auto rate_in = [&](const Rates& rates) {
    if (element_bytes == 4) return on_tensor_cores ? rates.tensor_single : rates.single;
    return element_bytes == 2 && on_tensor_cores ? rates.tensor_half : 0;
  };
  for (const auto& [major, minor, multiply_adds] : kArchitectures) {
    if (device.compute_major == major && device.compute_minor == minor && device.cores &&
        device.clock_khz) {
      return if_positive(2 * rate_in(multiply_adds) * static_cast<double>(*device.cores) *
                         static_cast<double>(*device.clock_khz) * 1e3);
    }
  }
  const Product* product = product_of(device);
  return if_positive(product == nullptr ? 0 : rate_in(product->teraflops) * 1e12);
}

std::optional<double> peak_bytes_per_second(const Device& device) {
  if (device.memory_bytes_per_second) return if_positive(*device.memory_bytes_per_second);
  const Product* product = product_of(device);
  return if_positive(product == nullptr ? 0 : product->gigabytes_per_second * 1e9);
}

}  // namespace opscope
