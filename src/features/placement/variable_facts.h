#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "features/facts.h"

namespace opscope {

// Where a variable, an op or one end of a transfer is. Either part is empty when unknown.
struct Site {
  std::string host;
  std::string device;

  static Site of(const Profile& profile, std::uint32_t device);
  auto operator<=>(const Site&) const = default;
};

// The shards of one variable that lie on one device; a variable that is not cut is its only shard.
struct ShardedVariable {
  static constexpr std::int64_t kWhole = -1;

  std::map<std::int64_t, Variable> shards;  // By number.

  void merge(ShardedVariable&& other);

  const Variable& first() const { return shards.begin()->second; }
  bool is_cut() const { return !shards.contains(kWhole); }
  // Whether its shards' numbers leave no gap, and there are several.
  bool seems_complete() const;
  // The axis along which the shards' shapes join.
  std::size_t cut_axis() const;
  std::optional<std::vector<std::int64_t>> shape() const;
  Variable::Access access() const;

  // Sums over the shards; unknown unless known for each.
  std::optional<std::int64_t> requested_bytes() const;
  std::optional<std::int64_t> allocated_bytes() const;
  std::optional<std::int64_t> gathered_bytes() const;
  std::int64_t size_bytes() const {
    return allocated_bytes().value_or(requested_bytes().value_or(0));
  }
};

struct VariableKey {
  std::string name;  // Without "/part_N".
  Site site;

  auto operator<=>(const VariableKey&) const = default;
};

struct VariableFacts {
  static constexpr bool kNeedsMemory = true;

  std::map<VariableKey, ShardedVariable> variables;

  static VariableFacts of(const Selection& selection);
  void merge(VariableFacts&& other) { merge_values(variables, std::move(other.variables)); }

  // The largest first.
  std::vector<const std::pair<const VariableKey, ShardedVariable>*> ranked() const;
};

// "host" or "device"; empty when unknown.
std::string_view memory_of(const Variable& variable, const Site& site);

// "[50,2]"; empty when unknown.
std::string shape_text(const std::optional<std::vector<std::int64_t>>& shape);

}  // namespace opscope
