#include "import/names/gpu.h"

#include <re2/re2.h>

#include "base/text/text.h"

namespace opscope {
namespace {

// The text after "key:", up to the next space.
std::string_view value_after(std::string_view details, std::string_view key) {
  for (size_t at = details.find(key); at != std::string_view::npos;
       at = details.find(key, at + 1)) {
    if (at > 0 && !is_space(details[at - 1])) continue;
    const std::string_view rest = trim(details.substr(at + key.size()));
    return rest.substr(0, rest.find_first_of(" \n@"));
  }
  return {};
}

}  // namespace

bool names_a_copy(std::string_view name) {
  // "memcpy32_post" and the like are real kernels.
  static const RE2 kPattern("(?i)mem(cpy|set)($| |[adhp](2|to)[adhp]|other|async|_\\w*to)");
  re2::StringPiece rest(name.data(), name.size());
  return RE2::Consume(&rest, kPattern);
}

CopyKind copy_kind_in(std::string_view text) {
  const std::string lower = to_lower(text);
  if (lower.starts_with("memset")) return CopyKind::kMemset;
  if (contains_any(lower, {"h2d", "htod", "htoa", "m2d", "hosttodevice"}))
    return CopyKind::kHostToDevice;
  if (contains_any(lower, {"d2h", "dtoh", "atoh", "d2m", "devicetohost"}))
    return CopyKind::kDeviceToHost;
  if (contains_any(lower, {"d2d", "dtod", "p2p", "ptop", "dtoa", "atod", "devicetodevice"})) {
    return CopyKind::kDeviceToDevice;
  }
  return contains_any(lower, {"h2h", "htoh"}) ? CopyKind::kHostToHost : CopyKind::kUnknown;
}

void describe_driver_call(LabelSpec& spec) {
  spec.kind = contains(spec.name, "Synchronize") ? Kind::kWait : Kind::kLaunch;
  spec.work.in_graph = contains(spec.name, "GraphLaunch");
  if (spec.work.in_graph) spec.fallback_op = "(graph launch)";
}

bool waits_for_whole_device(std::string_view call) {
  return contains_any(call, {"DeviceSynchronize", "CtxSynchronize"});
}

bool manages_device_memory(std::string_view call) {
  return starts_with_any(call, {"cu", "hip"}) &&
         contains_any(call, {"Malloc", "Free", "MemAlloc", "HostAlloc", "MemCreate", "MemMap"});
}

Kind kind_of_overhead(std::string_view name) {
  const std::string words = replace_all(to_lower(name), "_", " ");
  if (contains_any(words, {"module loading", "function loading"})) return Kind::kLoading;
  const bool is_own =
      contains_any(words, {"buffer request", "buffer flush", "instrumentation", "cuda profiling"});
  return is_own ? Kind::kProfiler : Kind::kOther;
}

void parse_kernel_details(std::string_view details, WorkDetails& work) {
  const auto number = [&](std::string_view key) {
    return parse_number<std::uint32_t>(value_after(details, key)).value_or(0);
  };
  work.shape = {.grid = parse_dimensions(value_after(details, "grid:")),
                .block = parse_dimensions(value_after(details, "block:")),
                .registers = number("regs:"),
                .shared_bytes = std::uint64_t{number("shm:")} + number("static_shared:") +
                                number("dynamic_shared:") + number("group_mem:")};
  // ROCm writes 0 for an occupancy that it did not work out.
  const double percent = parse_number<double>(value_after(details, "occ_pct:")).value_or(0);
  if (percent > 0 && percent <= 100) work.occupancy = percent / 100;
}

std::optional<std::int64_t> bytes_in_details(std::string_view details) {
  static const RE2 kPattern(R"((?:size|bytes): ?(\d+)|(\d+) bytes)");
  std::string after_key;
  std::string before_unit;
  if (!RE2::PartialMatch(details, kPattern, &after_key, &before_unit)) return std::nullopt;
  return parse_number<std::int64_t>(after_key + before_unit);
}

std::array<std::uint32_t, 3> parse_dimensions(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::vector<std::string_view> parts = split(text, ",");
  if (parts.empty() || parts.size() > 3) return {};
  std::array<std::uint32_t, 3> sizes{1, 1, 1};
  for (size_t axis = 0; axis < parts.size(); ++axis) {
    const std::optional<std::uint32_t> size = parse_number<std::uint32_t>(trim(parts[axis]));
    if (!size) return {};
    sizes[axis] = *size;
  }
  return sizes;
}

}  // namespace opscope
