#include "import/xspace/plane.h"

#include <fmt/format.h>

namespace opscope::xspace {
namespace {

constexpr int kEntryKey = 1;
constexpr int kEntryValue = 2;
constexpr int kMetadataName = 2;
constexpr int kMetadataDisplayName = 4;

}  // namespace

Plane::Plane(std::string_view message) : message_(message) {
  WireReader reader(message);
  while (reader.next()) {
    switch (reader.key()) {
      case bytes_field(2):
        name_ = reader.bytes();
        break;
      case bytes_field(3):
        lines_.push_back({.message = reader.bytes()});
        break;
      case bytes_field(4): {
        if (reader.damaged()) break;
        const std::uint64_t id = varint_in(reader.bytes(), kEntryKey);
        const std::string_view metadata = bytes_in(reader.bytes(), kEntryValue);
        const std::string_view name = bytes_in(metadata, kMetadataName);
        event_indices_.set(id, static_cast<std::uint32_t>(event_metadata_.size()));
        event_metadata_.push_back(
            {id, name.empty() ? bytes_in(metadata, kMetadataDisplayName) : name, metadata});
        break;
      }
      case bytes_field(5): {
        if (reader.damaged()) break;
        const std::uint64_t id = varint_in(reader.bytes(), kEntryKey);
        stat_indices_.set(id, static_cast<std::uint32_t>(stat_names_.size()));
        stat_names_.push_back(bytes_in(bytes_in(reader.bytes(), kEntryValue), kMetadataName));
        fields_.set(id, field_named(stat_names_.back()));
        break;
      }
      default:
        break;
    }
  }
  if (reader.damaged()) damage_ = reader.field_start();
  event_indices_.seal();
  stat_indices_.seal();
  fields_.seal();
}

std::string Plane::text_of(const Stat& stat) const {
  switch (stat.type) {
    case Stat::kDouble:
      return fmt::format("{}", std::bit_cast<double>(stat.bits));
    case Stat::kUnsigned:
      return std::to_string(stat.bits);
    case Stat::kSigned:
      return std::to_string(static_cast<std::int64_t>(stat.bits));
    case Stat::kString:
      return std::string(stat.bytes);
    case Stat::kReference:
      return std::string(stat_name(stat.bits));
    case Stat::kBytes:
      return fmt::format("<{} bytes>", stat.bytes.size());
    default:
      return "";
  }
}

void read_line_header(Line& line) {
  std::string_view display_name;
  for (WireReader reader(line.message); reader.next();) {
    switch (reader.key()) {
      case bytes_field(4):
        ++line.events;
        break;
      case varint_field(1):
        line.id = reader.unsigned_value();
        break;
      case bytes_field(2):
        line.name = reader.bytes();
        break;
      case varint_field(3):
        line.timestamp_ns = reader.signed_value();
        break;
      case bytes_field(11):
        display_name = reader.bytes();
        break;
      default:
        break;
    }
  }
  if (line.name.empty()) line.name = display_name;
}

}  // namespace opscope::xspace
