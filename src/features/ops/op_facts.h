#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "features/facts.h"
#include "result/table.h"

namespace opscope {

enum class Side : std::uint8_t { kDevice, kHost };

constexpr std::string_view name_of(Side side) { return side == Side::kHost ? "host" : "device"; }

struct OpKey {
  Side side = Side::kHost;
  std::string name;
  std::string type;

  // `op` is kNone for work with no op.
  Row cells() const { return {name_of(side), name, type}; }
  static OpKey of(const Profile& profile, Side side, OpId op);
  auto operator<=>(const OpKey&) const = default;
};

struct OpTotals {
  std::int64_t count = 0;
  WideDuration total{};
  WideDuration self{};
  WideDuration pipeline_self{};  // The part of `self` that ran for the input pipeline.
  bool is_wait = false;          // It waits for input or for a tensor, and computes nothing.

  OpTotals& operator+=(const OpTotals& other) {
    count += other.count;
    total += other.total;
    self += other.self;
    pipeline_self += other.pipeline_self;
    is_wait = is_wait || other.is_wait;
    return *this;
  }
  bool operator==(const OpTotals&) const = default;
};

struct OpFacts {
  std::map<OpKey, OpTotals> ops;

  static OpFacts of(const Selection& selection);
  void merge(OpFacts&& other) { merge_values(ops, std::move(other.ops)); }
};

}  // namespace opscope
