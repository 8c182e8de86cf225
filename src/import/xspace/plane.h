#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash_map.h"
#include "import/names/fields.h"
#include "import/wire.h"

// The parts of an XSpace that its events refer to. Field numbers are those of xplane.proto.
namespace opscope::xspace {

struct Stat {
  enum Type : std::uint8_t { kEmpty, kDouble = 2, kUnsigned, kSigned, kString, kBytes, kReference };

  std::uint64_t id = 0;
  Type type = kEmpty;
  std::uint64_t bits = 0;
  std::string_view bytes;
};

inline Stat parse_stat(std::string_view message) {
  Stat stat;
  for (WireReader reader(message); reader.next();) {
    switch (reader.key()) {
      case varint_field(1):
        stat.id = reader.unsigned_value();
        break;
      case double_field(Stat::kDouble):
      case varint_field(Stat::kUnsigned):
      case varint_field(Stat::kSigned):
      case varint_field(Stat::kReference):
        stat.type = static_cast<Stat::Type>(reader.key() >> 3);
        stat.bits = reader.unsigned_value();
        break;
      case bytes_field(Stat::kString):
      case bytes_field(Stat::kBytes):
        stat.type = static_cast<Stat::Type>(reader.key() >> 3);
        stat.bytes = reader.bytes();
        break;
      default:
        break;
    }
  }
  return stat;
}

// Where each message keeps its stats.
constexpr std::uint64_t kEventStats = bytes_field(4);
constexpr std::uint64_t kMetadataStats = bytes_field(5);
constexpr std::uint64_t kPlaneStats = bytes_field(6);

// Values by id. Ids count up from 1 in most planes and are 64-bit hashes in a few.
template <class Value>
class IdTable {
 public:
  void set(std::uint64_t id, Value value) { sparse_[id] = value; }

  // Makes small ids quick to look up. Call it after the last `set`.
  void seal() {
    for (const auto& [id, value] : sparse_) {
      if (id >= kDenseIdsPerEntry * sparse_.size()) continue;
      if (id >= dense_.size()) dense_.resize(id + 1);
      dense_[id] = value;
    }
  }

  // A default Value when there is none.
  Value operator[](std::uint64_t id) const {
    if (id < dense_.size()) return dense_[id];
    const auto found = sparse_.find(id);
    return found == sparse_.end() ? Value{} : found->second;
  }

 private:
  static constexpr std::uint64_t kDenseIdsPerEntry = 8;

  std::vector<Value> dense_;
  HashMap<std::uint64_t, Value> sparse_;
};

struct EventMetadata {
  std::uint64_t id = 0;
  std::string_view name;
  std::string_view message;
};

struct Line {
  std::string_view message;
  std::uint64_t id = 0;
  std::string_view name;
  std::int64_t timestamp_ns = 0;
  std::size_t events = 0;
};

// Holds views into the file.
class Plane {
 public:
  explicit Plane(std::string_view message);

  std::string_view message() const { return message_; }
  std::string_view name() const { return name_; }
  std::vector<Line>& lines() { return lines_; }

  // Where reading stopped at bytes that are no field, if it did.
  const char* damage() const { return damage_; }

  // Entry 0 stands for any id that the plane lacks.
  const std::vector<EventMetadata>& event_metadata() const { return event_metadata_; }
  std::uint32_t event_index(std::uint64_t id) const { return event_indices_[id]; }

  Field field_of(std::uint64_t stat_id) const { return fields_[stat_id]; }
  std::string_view stat_name(std::uint64_t id) const { return stat_names_[stat_indices_[id]]; }
  std::string text_of(const Stat& stat) const;

 private:
  std::string_view message_;
  std::string_view name_;
  const char* damage_ = nullptr;
  std::vector<Line> lines_;
  std::vector<EventMetadata> event_metadata_ = std::vector<EventMetadata>(1);
  IdTable<std::uint32_t> event_indices_;
  std::vector<std::string_view> stat_names_ = std::vector<std::string_view>(1);
  IdTable<std::uint32_t> stat_indices_;
  IdTable<Field> fields_;
};

// Fills in a line that has only its message. Its own fields may lie on either side of its events.
void read_line_header(Line& line);

}  // namespace opscope::xspace
