#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/time.h"
#include "support/test_files.h"

namespace opscope {

// Encodes one plane of an XSpace. Planes joined with + make a file.
class TestPlane {
 public:
  using Stats = std::vector<std::pair<std::string, std::variant<std::int64_t, std::string>>>;

  explicit TestPlane(std::string name, const Stats& properties = {})
      : name_(std::move(name)), properties_(encode_stats(6, properties)) {}

  TestPlane& line(std::string_view name, std::int64_t timestamp_ns = 0) {
    lines_.push_back(number_field(1, lines_.size() + 1) + message_field(2, name) +
                     number_field(3, timestamp_ns));
    return *this;
  }

  TestPlane& event(const std::string& name, Duration start, Duration end, const Stats& stats = {}) {
    lines_.back() +=
        message_field(4, number_field(1, id_in(event_ids_, name)) + number_field(2, start.count()) +
                             number_field(3, (end - start).count()) + encode_stats(4, stats));
    return *this;
  }

  // Names come first, as a test that cuts the file short needs them to.
  std::string encode() const {
    std::string plane = message_field(2, name_) + encode_names(4, event_ids_) +
                        encode_names(5, stat_ids_) + properties_;
    for (const std::string& line : lines_) plane += message_field(3, line);
    return message_field(1, plane);
  }

 private:
  using Ids = std::map<std::string, std::uint64_t>;

  static std::uint64_t id_in(Ids& ids, const std::string& name) {
    return ids.try_emplace(name, ids.size() + 1).first->second;
  }

  static std::string encode_names(int field, const Ids& ids) {
    std::string bytes;
    for (const auto& [name, id] : ids) {
      const std::string key = number_field(1, id);
      bytes += message_field(field, key + message_field(2, key + message_field(2, name)));
    }
    return bytes;
  }

  std::string encode_stats(int field, const Stats& stats) {
    std::string bytes;
    for (const auto& [name, value] : stats) {
      const auto* text = std::get_if<std::string>(&value);
      bytes += message_field(field, number_field(1, id_in(stat_ids_, name)) +
                                        (text ? message_field(5, *text)
                                              : number_field(4, std::get<std::int64_t>(value))));
    }
    return bytes;
  }

  std::string name_;
  Ids event_ids_;
  Ids stat_ids_;
  std::string properties_;
  std::vector<std::string> lines_;
};

}  // namespace opscope
