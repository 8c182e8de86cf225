#include "import/xspace/arguments.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <utility>

#include "base/text/json_writer.h"
#include "base/text/text.h"

namespace opscope::xspace {
namespace {

class StatDecoder final : public ArgumentDecoder {
 public:
  StatDecoder(Bytes file, std::shared_ptr<const Plane> plane)
      : file_(std::move(file)), plane_(std::move(plane)) {}

  void write(std::string_view event, JsonWriter& json) const override {
    const EventMetadata& metadata =
        plane_->event_metadata()[plane_->event_index(varint_in(event, 1))];
    std::array<std::byte, 1024> room;  // NOLINT(*-member-init)
    std::pmr::monotonic_buffer_resource on_stack(room.data(), room.size());
    std::pmr::vector<Stat> stats(&on_stack);
    collect(metadata.message, kMetadataStats, stats);
    collect(event, kEventStats, stats);
    json.begin_object();
    // A TPU op is shown under its instruction's name, and this is the rest of it.
    if (metadata.name.starts_with('%')) json.key("long_name").string(metadata.name);
    for (const Stat& stat : stats) write_value(stat, json.key(plane_->stat_name(stat.id)));
    json.end_object();
  }

 private:
  static void collect(std::string_view message, std::uint64_t key, std::pmr::vector<Stat>& stats) {
    for (WireReader reader(message); reader.next(key);) {
      const Stat stat = parse_stat(reader.bytes());
      std::erase_if(stats, [&](const Stat& earlier) { return earlier.id == stat.id; });
      stats.push_back(stat);
    }
  }

  void write_value(const Stat& stat, JsonWriter& json) const {
    // JavaScript would round larger ones, so they go as text.
    constexpr std::int64_t kLargestExact = std::int64_t{1} << 53;
    const auto value = static_cast<std::int64_t>(stat.bits);
    const std::int64_t least = stat.type == Stat::kSigned ? -kLargestExact : 0;
    if (stat.type == Stat::kDouble) {
      json.number(std::bit_cast<double>(stat.bits));
    } else if ((stat.type == Stat::kSigned || stat.type == Stat::kUnsigned) && value >= least &&
               value <= kLargestExact) {
      json.integer(value);
    } else {
      json.string(plane_->text_of(stat));
    }
  }

  Bytes file_;
  std::shared_ptr<const Plane> plane_;
};

}  // namespace

std::shared_ptr<const ArgumentDecoder> stat_decoder(Bytes file,
                                                    std::shared_ptr<const Plane> plane) {
  return std::make_shared<StatDecoder>(std::move(file), std::move(plane));
}

}  // namespace opscope::xspace
