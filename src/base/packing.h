#pragma once

// Plain values as bytes, between two copies of one build. It is no format for keeping.
// A struct's fields are found by the compiler, so none can be forgotten when one is added.

#include <array>
#include <bit>
#include <cstring>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "base/error.h"
#include "base/text/string_pool.h"

namespace opscope {

// Specialise it for a type with private or inherited fields: `static auto of(T&)` ties them all.
template <class T>
struct FieldsOf;

namespace packing {

struct Anything {
  template <class T>
  operator T() const;  // NOLINT(*-explicit-constructor): it stands for a field of any type.
};

template <class T, class... Fields>
consteval size_t count_fields() {
  if constexpr (requires { T{Fields{}..., Anything{}}; }) {
    return count_fields<T, Fields..., Anything>();
  } else {
    return sizeof...(Fields);
  }
}

template <class T>
auto fields_of(T& value) {
  if constexpr (requires { FieldsOf<T>::of(value); }) {
    return FieldsOf<T>::of(value);
  } else {
    constexpr size_t kCount = count_fields<T>();
    static_assert(kCount >= 1 && kCount <= 17, "Add a line for this many fields.");
    // clang-format off
#define OPSCOPE_TIE(count, ...) \
  if constexpr (kCount == (count)) { auto& [__VA_ARGS__] = value; return std::tie(__VA_ARGS__); }
    OPSCOPE_TIE(1, a)
    OPSCOPE_TIE(2, a, b)
    OPSCOPE_TIE(3, a, b, c)
    OPSCOPE_TIE(4, a, b, c, d)
    OPSCOPE_TIE(5, a, b, c, d, e)
    OPSCOPE_TIE(6, a, b, c, d, e, f)
    OPSCOPE_TIE(7, a, b, c, d, e, f, g)
    OPSCOPE_TIE(8, a, b, c, d, e, f, g, h)
    OPSCOPE_TIE(9, a, b, c, d, e, f, g, h, i)
    OPSCOPE_TIE(10, a, b, c, d, e, f, g, h, i, j)
    OPSCOPE_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
    OPSCOPE_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
    OPSCOPE_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
    OPSCOPE_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    OPSCOPE_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
    OPSCOPE_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    OPSCOPE_TIE(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
#undef OPSCOPE_TIE
    // clang-format on
  }
}

template <class T>
concept HasFields = std::is_aggregate_v<T> || requires(T value) { FieldsOf<T>::of(value); };
template <class T>
// NOLINTNEXTLINE(*-type-traits): tuple_size_v is a hard error for other types.
concept TupleLike = requires { std::tuple_size<T>::value; };
template <class T>
concept Optional = requires(T value) { value.reset(), value.emplace(); };

// A map's key is constant, and must be filled in before it goes there.
template <class T>
struct Element {
  using Type = T::value_type;
};
template <class T>
  requires requires { typename T::mapped_type; }
struct Element<T> {
  using Type = std::pair<typename T::key_type, typename T::mapped_type>;
};

}  // namespace packing

// Packs or unpacks. One walk does both, so that the two cannot disagree.
class Packer {
 public:
  Packer() = default;
  explicit Packer(std::string_view packed) : unread_(packed), is_unpacking_(true) {}

  // Throws when unpacking runs out of bytes.
  template <class T>
  void carry(T& value) {
    if constexpr (std::is_const_v<T>) {
      // Only packing meets constants, and it changes nothing.
      carry(const_cast<std::remove_const_t<T>&>(value));
    } else if constexpr (requires { FieldsOf<T>::carry(*this, value); }) {
      FieldsOf<T>::carry(*this, value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      value.resize(carry_size(value.size()));
      carry_bytes(value.data(), value.size());
    } else if constexpr (std::is_same_v<T, bool>) {
      std::uint8_t byte = value ? 1 : 0;
      carry_bytes(&byte, 1);
      if (is_unpacking_) value = byte != 0;
    } else if constexpr (packing::Optional<T>) {
      carry_optional(value);
    } else if constexpr (packing::TupleLike<T>) {
      std::apply([this](auto&... parts) { (this->carry(parts), ...); }, value);
    } else if constexpr (std::ranges::range<T>) {
      carry_container(value);
    } else if constexpr (packing::HasFields<T>) {
      std::apply([this](auto&... parts) { (this->carry(parts), ...); }, packing::fields_of(value));
    } else {
      static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                    "Specialise FieldsOf for this type.");
      carry_bytes(&value, sizeof value);
    }
  }

  bool is_unpacking() const { return is_unpacking_; }
  bool is_at_end() const { return unread_.empty(); }
  std::string take() && { return std::move(packed_); }

 private:
  template <class T>
  void carry_optional(T& value) {
    const bool present = carry_size(value ? 1 : 0) != 0;
    if (is_unpacking_ && present) value.emplace();
    if (is_unpacking_ && !present) value.reset();
    if (value) carry(*value);
  }

  template <class T>
  void carry_container(T& values) {
    const size_t count = carry_size(values.size());
    if (!is_unpacking_) {
      for (auto& value : values) carry(value);
      return;
    }
    values.clear();
    for (size_t i = 0; i < count; ++i) {
      typename packing::Element<T>::Type value{};
      carry(value);
      values.insert(values.end(), std::move(value));
    }
  }

  size_t carry_size(size_t size) {
    auto narrow_size = static_cast<std::uint32_t>(size);
    if (narrow_size != size) throw Error("it is too large to send.");
    carry_bytes(&narrow_size, sizeof narrow_size);
    // Everything counted takes at least a byte, so a damaged count cannot fill the memory.
    if (is_unpacking_) need(narrow_size);
    return narrow_size;
  }

  void carry_bytes(void* bytes, size_t size) {
    if (!is_unpacking_) {
      packed_.append(static_cast<const char*>(bytes), size);
      return;
    }
    need(size);
    std::memcpy(bytes, unread_.data(), size);
    unread_.remove_prefix(size);
  }

  void need(size_t size) const {
    if (size > unread_.size()) throw Error("it is cut short.");
  }

  std::string packed_;
  std::string_view unread_;
  bool is_unpacking_ = false;
};

template <>
struct FieldsOf<StringPool> {
  static void carry(Packer& packer, StringPool& pool) {
    std::vector<std::string> strings;
    for (StringId id = 0; id < pool.size(); ++id) strings.emplace_back(pool[id]);
    packer.carry(strings);
    if (!packer.is_unpacking()) return;
    for (const std::string& text : strings) pool.intern(text);
  }
};

}  // namespace opscope
