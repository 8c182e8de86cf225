#include "features/facts.h"

#include <set>

#include "base/parallel/parallel.h"

namespace opscope {

Facts Facts::of(const Selection& selection, const Needs& types) {
  Facts facts;
  std::vector<Entry*> missing;
  for (const FactType& type : types) {
    const auto [entry, is_new] = facts.entries_.try_emplace(type.id, Entry{type, nullptr});
    if (is_new) missing.push_back(&entry->second);
  }
  parallel_for(missing.size(),
               [&](size_t i) { missing[i]->value = missing[i]->type.of(selection); });
  return facts;
}

void Facts::merge(Facts&& other) {
  Facts rest = std::move(other);
  entries_.merge(rest.entries_);
  for (const auto& [id, entry] : rest.entries_) {
    entry.type.merge(entries_.at(id).value.get(), entry.value.get());
  }
}

void Facts::carry(Packer& packer, const Needs& types) {
  std::set<std::type_index> carried;
  for (const FactType& type : types) {
    if (!carried.insert(type.id).second) continue;
    type.carry(packer, entries_.try_emplace(type.id, Entry{type, nullptr}).first->second.value);
  }
}

}  // namespace opscope
