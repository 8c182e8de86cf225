#pragma once

#include <limits>
#include <optional>
#include <string_view>

#include "base/text/json_writer.h"
#include "sql/model.h"

namespace opscope::sql {

// Walks the selected events in order of id, using that order to skip those that cannot pass.
class EventScan {
 public:
  struct Bounds {
    std::optional<double> id;
    std::optional<double> track;
    std::optional<double> parent;
    double earliest_start_us = -std::numeric_limits<double>::infinity();
    double latest_start_us = std::numeric_limits<double>::infinity();
    std::optional<double> earliest_end_us;
    bool is_empty = false;
  };

  explicit EventScan(const Model& model) : model_(model) {}

  void start(const Bounds& bounds);
  bool at_end() const { return track_ >= end_track_; }
  void next();

  std::size_t track_id() const { return track_; }
  const Model::RunTrack& track() const { return model_.tracks()[track_]; }
  EventIndex event() const { return event_; }
  std::int64_t id() const { return track().first_event + event_; }
  // A JSON object, or empty if the reader kept none. It is valid until the next call.
  std::string_view arguments();

 private:
  void enter_track();
  void settle();

  const Model& model_;
  Bounds bounds_;
  std::size_t track_ = 0;
  std::size_t end_track_ = 0;
  EventIndex event_ = 0;
  EventIndex end_event_ = 0;
  StringOutput arguments_;
  JsonWriter json_{arguments_};
};

}  // namespace opscope::sql
