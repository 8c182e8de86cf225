#pragma once

#include <algorithm>
#include <utility>
#include <vector>

namespace opscope {

// A map's entries from the least `order_of(key, value)` up. Ties keep the map's order, so that a
// table's rows never depend on the order in which facts were merged.
template <class Map, class OrderOf>
auto entries_by(const Map& map, OrderOf order_of) {
  // Entries hold names, and are slow to move.
  std::vector<const typename Map::value_type*> order;
  order.reserve(map.size());
  for (const auto& entry : map) order.push_back(&entry);
  std::ranges::stable_sort(
      order, {}, [&](const auto* entry) { return order_of(entry->first, entry->second); });
  std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>> entries;
  entries.reserve(map.size());
  for (const auto* entry : order) entries.emplace_back(*entry);
  return entries;
}

}  // namespace opscope
