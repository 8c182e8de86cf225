#include "features/placement/variable_facts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

#include "import/names/allocators.h"
#include "import/names/variables.h"

namespace opscope {
namespace {

std::optional<std::int64_t> sum_of(const ShardedVariable& variable,
                                   std::optional<std::int64_t> Variable::* part) {
  std::int64_t sum = 0;
  for (const auto& [number, shard] : variable.shards) {
    const std::optional<std::int64_t>& bytes = shard.*part;
    if (!bytes) return std::nullopt;
    sum = std::min(sum + *bytes, kMostBytes);
  }
  return sum;
}

}  // namespace

Site Site::of(const Profile& profile, std::uint32_t device) {
  const Device& own = profile.devices[device];
  return {profile.host_of(own), own.name == "unknown" ? "" : own.name};
}

void ShardedVariable::merge(ShardedVariable&& other) {
  shards.merge(other.shards);
  for (auto& [number, shard] : other.shards) {
    Variable& own = shards.at(number);
    const auto detail = [](const Variable& each) {
      return std::tie(each.allocated_bytes, each.requested_bytes, each.gathered_bytes);
    };
    const Variable::Access access = std::max(own.access, shard.access);
    if (detail(shard) > detail(own)) own = std::move(shard);
    own.access = access;
  }
}

bool ShardedVariable::seems_complete() const {
  return shards.size() > 1 && shards.begin()->first == 0 &&
         shards.rbegin()->first == std::ssize(shards) - 1;
}

// Equal shards could have been cut along any axis; every partitioner's default is the first.
size_t ShardedVariable::cut_axis() const {
  const auto& large = first().shape;
  const auto& small = shards.rbegin()->second.shape;
  if (!large || !small || large->size() != small->size() || large == small) return 0;
  return static_cast<size_t>(std::ranges::mismatch(*large, *small).in1 - large->begin());
}

std::optional<std::vector<std::int64_t>> ShardedVariable::shape() const {
  std::optional<std::vector<std::int64_t>> whole = first().shape;
  if (shards.size() == 1 || !whole) return whole;
  const size_t axis = cut_axis();
  if (axis >= whole->size()) return std::nullopt;
  std::int64_t& length = (*whole)[axis] = 0;
  for (const auto& [number, shard] : shards) {
    if (!shard.shape || shard.shape->size() != whole->size()) return std::nullopt;
    length = std::min(length + (*shard.shape)[axis], kMostBytes);
  }
  return whole;
}

Variable::Access ShardedVariable::access() const {
  Variable::Access most = Variable::Access::kUnknown;
  for (const auto& [number, shard] : shards) most = std::max(most, shard.access);
  return most;
}

std::optional<std::int64_t> ShardedVariable::requested_bytes() const {
  return sum_of(*this, &Variable::requested_bytes);
}

std::optional<std::int64_t> ShardedVariable::allocated_bytes() const {
  return sum_of(*this, &Variable::allocated_bytes);
}

std::optional<std::int64_t> ShardedVariable::gathered_bytes() const {
  return sum_of(*this, &Variable::gathered_bytes);
}

VariableFacts VariableFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const std::string& match = selection.request().filter.match;
  const RE2 pattern(match, RE2::Quiet);
  VariableFacts facts;
  for (const Variable& variable : profile.variables) {
    if (!selection.has_device(variable.device) || !RE2::PartialMatch(variable.name, pattern))
      continue;
    Site site = Site::of(profile, variable.device);
    // A pasted fragment names no device, though its allocator may.
    if (site.device.empty()) site.device = device_of_allocator(variable.allocator);
    auto [parent, number] =
        parse_shard_name(variable.name).value_or(ShardName{variable.name, ShardedVariable::kWhole});
    facts.variables[{std::move(parent), std::move(site)}].shards.emplace(number, variable);
  }
  return facts;
}

std::vector<const std::pair<const VariableKey, ShardedVariable>*> VariableFacts::ranked() const {
  std::vector<const std::pair<const VariableKey, ShardedVariable>*> all;
  all.reserve(variables.size());
  for (const auto& entry : variables) all.push_back(&entry);
  std::ranges::stable_sort(all, std::greater(),
                           [](const auto* entry) { return entry->second.size_bytes(); });
  return all;
}

std::string_view memory_of(const Variable& variable, const Site& site) {
  if (!variable.allocator.empty())
    return is_device_allocator(variable.allocator) ? "device" : "host";
  if (site.device.empty()) return "";
  return site.device.starts_with("CPU") ? "host" : "device";
}

std::string shape_text(const std::optional<std::vector<std::int64_t>>& shape) {
  return shape ? fmt::format("[{}]", fmt::join(*shape, ",")) : "";
}

}  // namespace opscope
