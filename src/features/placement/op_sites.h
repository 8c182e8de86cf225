#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "features/placement/variable_facts.h"

namespace opscope {

// How an op's device is known; the later says more.
enum class Basis : std::uint8_t {
  kUnknown,
  kAllocator,  // It allocated that device's memory.
  kKernels,    // It launched work there.
  kHostWork,   // It took long on the host, and launched nothing.
  kOnlyDevice,
  kInput,  // It runs for the input pipeline.
  kRecorded,
  kFallback,
};

// Empty when unknown.
std::string_view name_of(Basis basis);

struct PlacedOp {
  Site site;
  std::string name;
  std::string type;

  auto operator<=>(const PlacedOp&) const = default;
};

struct OpSites {
  static constexpr bool kNeedsMemory = true;

  struct Totals {
    Basis basis = Basis::kUnknown;
    WideDuration self{};  // On that device.

    Totals& operator+=(const Totals& other) {
      basis = std::max(basis, other.basis);
      self += other.self;
      return *this;
    }
  };

  std::map<PlacedOp, Totals> ops;

  static OpSites of(const Selection& selection);
  void merge(OpSites&& other) { merge_values(ops, std::move(other.ops)); }
};

}  // namespace opscope
