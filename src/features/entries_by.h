#pragma once

#include <algorithm>
#include <utility>
#include <vector>

namespace opscope {

// A map's entries from the least `order_of(key, value)` up. Ties keep the map's order, so that a
// table's rows never depend on the order in which facts were merged.
template <class Map, class OrderOf>
auto entries_by(const Map& map, OrderOf order_of) {
  std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>> entries(map.begin(),
                                                                                    map.end());
  std::ranges::stable_sort(entries, {},
                           [&](const auto& entry) { return order_of(entry.first, entry.second); });
  return entries;
}

}  // namespace opscope
