#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/io/stream.h"
#include "base/text/string_pool.h"

namespace opscope {

// Python's pickle, as data alone: dicts, lists, tuples, strings and numbers. Nothing in it can run.
// Whatever the file shares stays shared, and nothing here recurses.
class Pickle {
 public:
  // Equal for equal strings, and for the same container. The default is None.
  struct Value {
    enum Tag : std::uint8_t { kSmall, kWide, kString, kContainer };

    std::uint32_t bits = kString;

    Tag tag() const { return static_cast<Tag>(bits & 3); }
    std::uint32_t index() const { return bits >> 2; }
    bool operator==(const Value&) const = default;
  };

  // Throws if it needs a class or a function, is damaged, or passes a limit.
  explicit Pickle(Stream& file);

  Value root() const { return root_; }
  Value string(std::string_view text);

  // Each of these takes any value, and gives nothing for one of another type.
  std::optional<std::int64_t> integer(Value value) const;
  std::string_view text(Value value) const;
  // A dict's keys and values alternate. Looking at them is charged.
  std::span<const Value> items(Value container);
  Value get(Value dict, Value key);
  // The same for lists that hold the same shared items. Zero for an empty one.
  std::uint64_t identity(Value list) const;

  // Throws once the work is out of all proportion to the file, as shared references can make it.
  void charge(std::size_t work);

 private:
  friend class Unpickler;

  // Its items lie in one of `pages_`, from the place `first` among all. Or they are
  // `grown_[first]`.
  struct Container {
    static constexpr std::uint32_t kGrown = UINT32_MAX;

    std::uint32_t first = 0;
    std::uint32_t size = 0;
  };

  static constexpr std::size_t kPageItems = 1 << 14;

  std::span<const Value> items_of(Container container) const;

  // Vectors of this size would leave as much again behind them as they grew.
  StringPool strings_;
  std::deque<std::int64_t> wide_;
  std::deque<Container> containers_;
  std::vector<std::vector<Value>> pages_;
  std::vector<std::vector<Value>> grown_;
  Value root_;
  std::uint64_t allowance_ = 0;
};

// From protocol 2 on, which Python 3 never falls below.
bool is_pickle(std::string_view head);

}  // namespace opscope
