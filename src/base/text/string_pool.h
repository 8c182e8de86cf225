#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/arena.h"
#include "base/hash_map.h"

namespace opscope {

using StringId = std::uint32_t;

// Numbers distinct strings in order of first sight. Id 0 is the empty string.
class StringPool {
 public:
  StringId intern(std::string_view text) {
    if (text.empty()) return 0;
    const std::size_t hash = Hash{}(text);
    if (const auto known = ids_.find(text, hash); known != ids_.end()) return known->second;
    strings_.push_back(arena_.copy(text));
    return ids_.emplace(strings_.back(), static_cast<StringId>(size() - 1)).first->second;
  }

  std::string_view operator[](StringId id) const { return strings_[id]; }
  std::size_t size() const { return strings_.size(); }

 private:
  Arena arena_;
  std::vector<std::string_view> strings_{std::string_view()};
  // Stored hashes spare a growing table from hashing long kernel names again.
  tsl::robin_map<std::string_view, StringId, Hash, std::equal_to<>,
                 std::allocator<std::pair<std::string_view, StringId>>, true>
      ids_;
};

// For strings that come in the same order again and again, as a program's events do. What followed
// the last one before is tried first, which spares hashing it.
class SequencePool {
 public:
  StringId intern(std::string_view text) {
    StringId id = next_[last_];
    if (pool_[id] != text) {
      id = next_[last_] = pool_.intern(text);
      if (id == next_.size()) next_.push_back(id);
    }
    return last_ = id;
  }

  std::string_view operator[](StringId id) const { return pool_[id]; }
  std::size_t size() const { return pool_.size(); }

 private:
  StringPool pool_;
  std::vector<StringId> next_{0};
  StringId last_ = 0;
};

}  // namespace opscope
