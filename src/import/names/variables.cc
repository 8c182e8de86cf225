#include "import/names/variables.h"

#include <re2/re2.h>

namespace opscope {

std::optional<ShardName> parse_shard_name(const std::string& name) {
  static const RE2 kShard(R"((.+?)/part_(\d{1,9})(/.*)?)");
  ShardName shard;
  std::string slot;
  if (!RE2::FullMatch(name, kShard, &shard.variable, &shard.number, &slot)) return std::nullopt;
  shard.variable += slot;
  return shard;
}

}  // namespace opscope
