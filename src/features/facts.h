#pragma once

#include <algorithm>
#include <concepts>
#include <map>
#include <memory>
#include <typeindex>
#include <utility>
#include <vector>

#include "base/packing.h"
#include "derive/selection/selection.h"

namespace opscope {

// Typed facts reduce from one profile, hold no pointer into it, and merge in any order.
// They may also declare `static constexpr bool kNeedsDetails`, `kNeedsMemory` or `kUsesOptions`.
template <class T>
concept Reducible = std::default_initializable<T> && requires(T facts, const Selection& selection) {
  { T::of(selection) } -> std::same_as<T>;
  facts.merge(std::move(facts));
};

// One such type, for code that handles them all alike.
struct FactType {
  std::type_index id;
  bool needs_details = false;  // Of the reader: every event's arguments, and all else.
  bool needs_memory = false;   // Of the reader: allocations, variables and dataflow.
  bool uses_options = false;   // Else they hold for every request with the same filter.
  std::shared_ptr<void> (*of)(const Selection&) = nullptr;
  void (*merge)(void* into, void* from) = nullptr;
  // Packs the value for another machine, or unpacks one into a null `value`.
  void (*carry)(Packer&, std::shared_ptr<void>& value) = nullptr;
};

template <Reducible T>
FactType fact_type() {
  return {
      .id = typeid(T),
      .needs_details = requires { requires T::kNeedsDetails; },
      .needs_memory = requires { requires T::kNeedsMemory; },
      .uses_options = requires { requires T::kUsesOptions; },
      .of = [](const Selection& selection) -> std::shared_ptr<void> {
        return std::make_shared<T>(T::of(selection));
      },
      .merge = [](void* into,
                  void* from) { static_cast<T*>(into)->merge(std::move(*static_cast<T*>(from))); },
      .carry =
          [](Packer& packer, std::shared_ptr<void>& value) {
            if (!value) value = std::make_shared<T>();
            packer.carry(*static_cast<T*>(value.get()));
          }};
}

using Needs = std::vector<FactType>;

template <Reducible... Types>
Needs needs() {
  return {fact_type<Types>()...};
}

// At most one value of each type.
class Facts {
 public:
  static Facts of(const Selection& selection, const Needs& types);
  void merge(Facts&& other);
  // Packs or unpacks those of `types`, which both ends derive from the same question.
  void carry(Packer& packer, const Needs& types);

  template <Reducible T>
  const T& get() const {
    return *static_cast<const T*>(entries_.at(typeid(T)).value.get());
  }

  bool has(const FactType& type) const { return entries_.contains(type.id); }

  // Refers to `other`'s value of that type. Neither may be merged into afterwards.
  void share(const FactType& type, const Facts& other) {
    entries_.insert_or_assign(type.id, other.entries_.at(type.id));
  }

 private:
  struct Entry {
    FactType type;
    std::shared_ptr<void> value;
  };

  std::map<std::type_index, Entry> entries_;
};

// Merges two maps whose values have a `merge` or a `+=`.
template <class Map>
void merge_values(Map& into, Map&& from) {
  into.merge(from);
  for (auto& [key, value] : from) {
    if constexpr (requires { value += value; }) {
      into.at(key) += value;
    } else {
      into.at(key).merge(std::move(value));
    }
  }
}

// Merges two sorted lists into one.
template <class T, class Key = std::identity>
void merge_sorted(std::vector<T>& into, std::vector<T>&& from, Key key = {}) {
  const auto known = std::ssize(into);
  into.insert(into.end(), std::make_move_iterator(from.begin()),
              std::make_move_iterator(from.end()));
  std::ranges::inplace_merge(into, into.begin() + known, {}, key);
}

}  // namespace opscope
