#include "sql/model_tables.h"

#include <algorithm>
#include <array>

#include "model/issuing_step.h"

namespace opscope::sql {
namespace {

template <class Record>
struct Located {
  const Model::File* file;
  const Record* record;

  const Profile& profile() const { return file->selection->profile(); }
  Value text(StringId id) const { return text_value(profile().strings[id]); }
};

template <class Record>
struct RecordColumn {
  Column column;
  Value (*read)(const Located<Record>&);
};

template <class Record>
using RecordColumns = std::vector<RecordColumn<Record>>;

// Surrounds a table's own columns with those that all records have.
template <class Record>
RecordColumns<Record> with_time_and_place(RecordColumns<Record> columns) {
  using At = const Located<Record>&;
  columns.insert(
      columns.begin(),
      {{"time_us", Unit::kMicroseconds, "Since the first event of its host or rank"},
       [](At at) -> Value { return to_microseconds(at.profile().offset + at.record->time); }});
  columns.insert(
      columns.end(),
      {{{"step", Unit::kId, "The step at that time"},
        [](At at) { return step_at(at.profile(), at.record->time); }},
       {{"host", Unit::kText, "Its machine"}, [](At at) { return text_value(at.profile().host); }},
       {{"rank", Unit::kId, "Its rank"}, [](At at) { return integer_value(at.profile().rank); }},
       {{"file", Unit::kId, "Its file's number"},
        [](At at) -> Value { return std::int64_t{at.profile().file_number}; }}});
  return columns;
}

RecordColumns<Allocation> allocation_columns() {
  using At = const Located<Allocation>&;
  return with_time_and_place<Allocation>(
      {{{"allocator", Unit::kText, "Its allocator"},
        [](At at) { return at.text(at.record->allocator); }},
       {{"bytes", Unit::kBytes, "Its size; negative for a free, 0 for one of unstated size"},
        [](At at) -> Value { return at.record->bytes; }},
       {{"requested_bytes", Unit::kBytes, "The size asked for"},
        [](At at) { return integer_value(at.record->requested_bytes); }},
       {{"in_use_bytes", Unit::kBytes, "What the allocator had in use afterwards"},
        [](At at) { return integer_value(at.record->in_use_bytes); }},
       {{"reserved_bytes", Unit::kBytes, "What it had reserved afterwards"},
        [](At at) { return integer_value(at.record->reserved_bytes); }},
       {{"address", Unit::kId, "The same in an allocation and in its free"},
        [](At at) { return integer_value(at.record->address); }},
       {{"op", Unit::kText, "The op, where the record names one"},
        [](At at) { return at.text(at.record->op); }},
       {{"dtype", Unit::kText, "The tensor's type"},
        [](At at) { return at.text(at.record->dtype); }},
       {{"shape", Unit::kText, "The tensor's shape"},
        [](At at) { return at.text(at.record->shape); }},
       {{"source", Unit::kText,
         "Its innermost line of Python outside the framework, in a snapshot"},
        [](At at) { return at.text(at.record->source); }},
       {{"stack", Unit::kText, "Python's frames, the innermost first, in a snapshot"},
        [](At at) { return at.text(at.record->stack); }},
       {{"earlier", Unit::kFlag, "Whether the block was alive when the capture began"},
        [](At at) -> Value { return std::int64_t{at.record->is_earlier ? 1 : 0}; }},
       {{"estimated", Unit::kFlag,
         "Whether it is worked out from when a tensor is made and last used"},
        [](At at) -> Value { return std::int64_t{at.record->estimated ? 1 : 0}; }},
       {{"track", Unit::kId, "The id of the track that recorded it"}, [](At at) -> Value {
          if (at.record->track == kNone) return {};
          return static_cast<std::int64_t>(at.file->first_track + at.record->track);
        }}});
}

RecordColumns<CounterSample> counter_columns() {
  using At = const Located<CounterSample>&;
  return with_time_and_place<CounterSample>(
      {{{"name", Unit::kText, "The counter"}, [](At at) { return at.text(at.record->counter); }},
       {{"series", Unit::kText, "Which of its values"},
        [](At at) { return at.text(at.record->series); }},
       {{"value", Unit::kNumber, "The value"}, [](At at) -> Value { return at.record->value; }},
       {{"process", Unit::kText, "Its process"},
        [](At at) { return text_value(at.profile().processes[at.record->process]); }}});
}

template <class Record>
TableSchema schema_of(std::string name, std::string summary, const RecordColumns<Record>& columns) {
  TableSchema schema{std::move(name), std::move(summary)};
  for (const RecordColumn<Record>& each : columns) schema.columns.push_back(each.column);
  return schema;
}

template <class Record>
Rows record_rows(const Model& model, std::vector<Record> Profile::* list,
                 RecordColumns<Record> columns) {
  std::vector<Located<Record>> records;
  for (const Model::File& file : model.files()) {
    const Profile& profile = file.selection->profile();
    const std::optional<StepRange>& steps = file.selection->request().filter.steps;
    for (const Record& record : profile.*list) {
      if (steps) {
        const Value step = step_at(profile, record.time);
        const auto* number = std::get_if<std::int64_t>(&step);
        if (number == nullptr || *number < steps->first || *number > steps->last) continue;
      }
      records.push_back({&file, &record});
    }
  }
  const TableSchema schema = schema_of("", "", columns);
  const size_t count = records.size();
  return {schema, count,
          [records = std::move(records), columns = std::move(columns)](size_t row, size_t column) {
            return columns[column].read(records[row]);
          }};
}

}  // namespace

std::string_view side_of(const Track& track) {
  if (track.on_host()) return "host";
  return track.on_device() ? "device" : "";
}

Value step_at(const Profile& profile, Duration time) {
  const std::uint32_t step = step_holding(profile.steps, time);
  if (step == kNone) return {};
  return profile.steps[step].number;
}

TableSchema tracks_schema() {
  return {
      "tracks",
      "The threads and streams that hold the events",
      {{"id", Unit::kId, "Its number in the run"},
       {"name", Unit::kText, "Its name"},
       {"process", Unit::kText, "The process or plane that holds it"},
       {"role", Unit::kText, "thread, stream or core; or mirror or async, which are not counted"},
       {"side", Unit::kText, "host or device; null if it is not counted"},
       {"events", Unit::kCount, "All its events"},
       {"device", Unit::kText, "CPU:0, GPU:0 or TPU:0"},
       {"host", Unit::kText, "Its machine"},
       {"rank", Unit::kId, "Its rank"},
       {"file", Unit::kId, "Its file's number"},
       {"number", Unit::kId, "Its number in that file, as a finding's evidence gives it"}}};
}

Table tracks_table(const Model& model) {
  constexpr std::array kRoles{"thread", "stream", "core", "mirror", "async"};
  Table table{tracks_schema()};
  for (size_t id = 0; id < model.tracks().size(); ++id) {
    const Model::RunTrack& on = model.tracks()[id];
    if (!on.is_selected) continue;
    const Profile& profile = *on.profile;
    const Track& track = *on.track;
    const Device& device = profile.devices[track.device];
    table.rows.push_back({id, track.name, text_or_null(profile.processes[track.process]),
                          kRoles[static_cast<size_t>(track.role)], text_or_null(side_of(track)),
                          track.size(), device.name, text_or_null(profile.host_of(device)),
                          profile.rank, profile.file_number, on.number});
  }
  return table;
}

TableSchema allocations_schema() {
  return schema_of("allocations", "Every allocation and free", allocation_columns());
}

Rows allocation_rows(const Model& model) {
  return record_rows(model, &Profile::allocations, allocation_columns());
}

TableSchema counters_schema() {
  return schema_of("counters", "The samples of a trace's counters", counter_columns());
}

Rows counter_rows(const Model& model) {
  return record_rows(model, &Profile::counters, counter_columns());
}

}  // namespace opscope::sql
