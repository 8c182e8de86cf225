#pragma once

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace opscope {

// Ids are often multiples of a power of two, which an open-addressing table takes badly unmixed.
constexpr std::uint64_t mix_bits(std::uint64_t value) {
  value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
  return value ^ (value >> 32);
}

struct Hash {
  using is_transparent = void;
  std::size_t operator()(std::uint64_t value) const { return mix_bits(value); }
  std::size_t operator()(std::string_view text) const {
    return std::hash<std::string_view>{}(text);
  }
};

template <class Key, class Value>
using HashMap = tsl::robin_map<Key, Value, Hash, std::equal_to<>>;

template <class Key>
using HashSet = tsl::robin_set<Key, Hash, std::equal_to<>>;

}  // namespace opscope
