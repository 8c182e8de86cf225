#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace opscope {

struct ShardName {
  std::string variable;
  std::int64_t number = 0;
};

// Nothing for a variable that is whole. An optimiser's slot for a shard is "table/part_0/Adam",
// and its variable "table/Adam".
std::optional<ShardName> parse_shard_name(const std::string& name);

}  // namespace opscope
