#include "sql/event_tables.h"

#include <algorithm>

#include "import/json_parser.h"
#include "sql/event_scan.h"
#include "sql/model_tables.h"

namespace opscope::sql {
namespace {

using enum Constraint::Test;

// Plans are made before the run is read, so these are guesses; only their ratios matter.
constexpr double kTypicalEvents = 1e6;
constexpr double kTypicalTracks = 30;
constexpr double kTypicalChildren = 5;
constexpr double kTypicalArguments = 5;
constexpr double kShareOfOneBound = 0.1;

// In the order of events_schema().
enum EventColumn : std::uint8_t {
  kId,
  kName,
  kKind,
  kSide,
  kStart,
  kDuration,
  kEnd,
  kSelf,
  kOp,
  kOpType,
  kCategory,
  kStep,
  kTrack,
  kParent,
  kLaunch,
  kBytes,
  kDevice,
  kHost,
  kRank,
  kFile,
  kArgumentsColumn,
};

enum ArgumentColumn : std::uint8_t { kEvent, kKey, kValue };

bool narrows_events(const Constraint& constraint) {
  const size_t column = constraint.column;
  return column == kStart || column == kEnd ||
         (constraint.test == kEqual && (column == kId || column == kTrack || column == kParent));
}

EventScan::Bounds bounds_of(std::span<const Constraint> constraints) {
  EventScan::Bounds bounds;
  for (const auto& [column, test, value] : constraints) {
    if (std::holds_alternative<std::monostate>(value)) bounds.is_empty = true;
    const std::optional<double> number = number_in(value);
    if (!number) continue;
    if (column == kId) bounds.id = number;
    if (column == kTrack) bounds.track = number;
    if (column == kParent) bounds.parent = number;
    if (column == kStart && test != kAtMost) {
      bounds.earliest_start_us = std::max(bounds.earliest_start_us, *number);
    }
    if (column == kEnd && test != kAtMost) bounds.earliest_end_us = number;
    if ((column == kStart || column == kEnd) && test != kAtLeast) {
      bounds.latest_start_us = std::min(bounds.latest_start_us, *number);
    }
  }
  return bounds;
}

Value running_step(const Profile& profile, Duration time) {
  const auto step = std::ranges::partition_point(
      profile.steps, [&](const Step& each) { return each.time.end <= time; });
  return step != profile.steps.end() && step->time.contains(time) ? step->number : Value();
}

class EventCursor final : public Cursor {
 public:
  explicit EventCursor(const Model& model) : model_(model), scan_(model) {}

  void start(std::span<const Constraint> constraints) override {
    scan_.start(bounds_of(constraints));
  }
  bool at_end() const override { return scan_.at_end(); }
  void next() override { scan_.next(); }
  std::int64_t row_id() const override { return scan_.id(); }

  Value value(size_t column) override {
    const Model::RunTrack& on = scan_.track();
    const Profile& profile = *on.profile;
    const Track& track = *on.track;
    const EventIndex event = scan_.event();
    const Label& label = profile.label_of(track, event);
    switch (column) {
      case kId:
        return scan_.id();
      case kName:
        return profile.strings[label.name];
      case kKind:
        return track.role == Track::Role::kMirror ? "mirror" : name_of(label.kind);
      case kSide:
        return text_value(side_of(track));
      case kStart:
        return on.time_us(track.start[event]);
      case kDuration:
        return to_microseconds(track.duration[event]);
      case kEnd:
        return on.time_us(track.end(event));
      case kCategory:
        return text_value(profile.strings[label.category]);
      case kTrack:
        return static_cast<std::int64_t>(scan_.track_id());
      case kBytes:
        return integer_value(label.work.bytes);
      case kDevice:
        return text_value(profile.devices[track.device].name);
      case kHost:
        return text_value(profile.host_of(profile.devices[track.device]));
      case kRank:
        return integer_value(profile.rank);
      case kFile:
        return std::int64_t{profile.file_number};
      case kArgumentsColumn:
        return text_value(scan_.arguments());
      default:
        return side_of(track).empty() ? Value() : derived_value(column, label);
    }
  }

 private:
  // What only counted tracks have.
  Value derived_value(size_t column, const Label& label) const {
    const Model::RunTrack& on = scan_.track();
    const Profile& profile = *on.profile;
    const Track& track = *on.track;
    const EventIndex event = scan_.event();
    if (column == kParent) {
      return track.parent[event] == kNone ? Value() : on.first_event + track.parent[event];
    }
    if (column == kSelf) {
      return track.has_self_time(label) ? to_microseconds(track.self[event]) : Value();
    }
    const bool has_origin = track.on_device() && is_work(label.kind);
    const Origin origin = has_origin ? track.origin[event] : Origin{.op = label.op};
    if (column == kLaunch) return origin.launch ? model_.event_id(on.file, origin.launch) : Value();
    if (column == kStep) {
      if (track.on_host()) return step_at(profile, track.start[event]);
      if (!has_origin) return running_step(profile, track.start[event]);
      return origin.step == kNone ? Value() : profile.steps[origin.step].number;
    }
    if (origin.op == kNone) return {};
    const Op& op = profile.ops[origin.op];
    return text_value(profile.strings[column == kOp ? op.name : op.type]);
  }

  const Model& model_;
  EventScan scan_;
};

class ArgumentCursor final : public Cursor {
 public:
  explicit ArgumentCursor(const Model& model) : scan_(model) {}

  void start(std::span<const Constraint> constraints) override {
    // Its one constraint is on the first column, which holds the same ids in both tables.
    static_assert(static_cast<int>(kEvent) == static_cast<int>(kId));
    scan_.start(bounds_of(constraints));
    settle();
  }
  bool at_end() const override { return scan_.at_end(); }
  void next() override {
    if (++member_ < members_.size()) return;
    scan_.next();
    settle();
  }
  std::int64_t row_id() const override { return (scan_.id() << 24) + member_; }

  Value value(size_t column) override {
    if (column == kEvent) return scan_.id();
    const auto& [key, json] = members_[member_];
    if (column == kKey) return key;
    if (json.is_string()) return json.get_string().value_unsafe();
    if (json.is_null()) return {};
    if (json.is_bool()) return std::int64_t{json.get_bool().value_unsafe() ? 1 : 0};
    if (json.is_int64()) return json.get_int64().value_unsafe();
    if (json.is_double() && !json.is_uint64()) return json.get_double().value_unsafe();
    text_ = simdjson::minify(json);
    return std::string_view(text_);
  }

 private:
  // Goes on to an event that has arguments.
  void settle() {
    members_.clear();
    for (member_ = 0; !scan_.at_end(); scan_.next()) {
      const std::string_view json = scan_.arguments();
      simdjson::dom::object object;
      if (json.size() <= 2 || parser_.parse(json).get(object) != simdjson::SUCCESS) continue;
      for (const auto [key, value] : object) members_.emplace_back(key, value);
      if (!members_.empty()) return;
    }
  }

  EventScan scan_;
  JsonParser parser_;
  std::vector<std::pair<std::string_view, simdjson::dom::element>> members_;  // In the parser.
  std::uint32_t member_ = 0;
  std::string text_;
};

}  // namespace

TableSchema events_schema() {
  return {"events",
          "Every event, by track and in order of start",
          {{"id", Unit::kId, "Its number in the run"},
           {"name", Unit::kText, "Its name"},
           {"kind", Unit::kText, "op, step, launch, kernel, copy and so on"},
           {"side", Unit::kText, "host or device; null if its track is not counted"},
           {"start_us", Unit::kMicroseconds, "Since the first event of its host or rank"},
           {"duration_us", Unit::kMicroseconds, "Its length"},
           {"end_us", Unit::kMicroseconds, "When it ended"},
           {"self_us", Unit::kMicroseconds, "For an op or device work, its time as ops counts it"},
           {"op", Unit::kText, "The op that it is, or that launched it"},
           {"op_type", Unit::kText, "That op's type"},
           {"category", Unit::kText, "Its category in the file"},
           {"step", Unit::kId, "The step in which it started, or that launched it"},
           {"track", Unit::kId, "Its track's id"},
           {"parent", Unit::kId, "The id of the event around it"},
           {"launch", Unit::kId, "For device work, the id of the host's event that launched it"},
           {"bytes", Unit::kBytes, "The size of a copy"},
           {"device", Unit::kText, "CPU:0, GPU:0 or TPU:0"},
           {"host", Unit::kText, "Its machine"},
           {"rank", Unit::kId, "Its rank"},
           {"file", Unit::kId, "Its file's number"},
           {"arguments", Unit::kText, "Its arguments as a JSON object"}}};
}

Plan plan_events(std::span<const Constraint> constraints) {
  Plan plan{.rows = kTypicalEvents, .orders = {{kId}, {kTrack, kId}, {kTrack, kStart}}};
  double most = kTypicalEvents;
  for (const Constraint& constraint : constraints) {
    plan.uses.push_back(narrows_events(constraint));
    if (!plan.uses.back()) continue;
    if (constraint.column == kId) most = 1;
    if (constraint.column == kParent) most = std::min(most, kTypicalChildren);
    if (constraint.column == kTrack) plan.orders.push_back({kStart});
    plan.rows *= constraint.column == kTrack ? 1 / kTypicalTracks : kShareOfOneBound;
  }
  plan.rows = std::clamp(plan.rows, 1.0, most);
  return plan;
}

std::unique_ptr<Cursor> open_events(const Model& model) {
  return std::make_unique<EventCursor>(model);
}

TableSchema arguments_schema() {
  return {"arguments",
          "The events' arguments, one a row",
          {{"event", Unit::kId, "The event's id"},
           {"key", Unit::kText, "The argument's name"},
           {"value", Unit::kVaries, "A number or text; a list or an object as JSON"}}};
}

Plan plan_arguments(std::span<const Constraint> constraints) {
  Plan plan{.rows = kTypicalEvents * kTypicalArguments, .orders = {{kEvent}}};
  for (const Constraint& constraint : constraints) {
    plan.uses.push_back(constraint.column == kEvent && constraint.test == kEqual);
    if (plan.uses.back()) plan.rows = kTypicalArguments;
  }
  return plan;
}

std::unique_ptr<Cursor> open_arguments(const Model& model) {
  return std::make_unique<ArgumentCursor>(model);
}

}  // namespace opscope::sql
