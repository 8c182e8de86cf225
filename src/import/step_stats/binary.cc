#include "import/step_stats/binary.h"

#include "base/text/text.h"
#include "import/step_stats/event_file.h"
#include "import/step_stats/records.h"
#include "import/wire.h"

namespace opscope {
namespace {

using step_stats::Record;
using step_stats::RowRecords;
using step_stats::Rows;

// Gathers records from messages that lie anywhere in one file.
class Collector {
 public:
  Collector(std::string_view file, Reading& reading) : file_(file), reading_(reading) {}

  void add_run_metadata(std::string_view message) {
    each(message, bytes_field(1), [&](std::string_view stats) { add_step_stats(stats); });
    if (reading_.memory) graphs_.add_run_metadata(message);
  }

  void add_source_graph(std::string_view graph) {
    if (reading_.memory) graphs_.add_source_graph(graph);
  }

  void add_step_stats(std::string_view message) {
    each(message, bytes_field(1), [&](std::string_view device) { add_device(device); });
  }

  void add_local_trace() {
    std::map<std::uint64_t, std::string_view> device_names;
    each(file_, bytes_field(1), [&](std::string_view entry) {
      const std::string_view device = bytes_in(entry, 2);
      RowRecords& row = rows_.named(device_names[varint_in(entry, 1)] = bytes_in(device, 1));
      for (WireReader threads(device); threads.next(bytes_field(3));) {
        const std::string_view name = bytes_in(bytes_in(threads.bytes(), 2), 1);
        const auto thread = static_cast<std::uint32_t>(varint_in(threads.bytes(), 1));
        if (!name.empty()) row.thread_names[thread] = name;
      }
    });
    for (WireReader events(file_); events.next(bytes_field(4)) && !events.damaged();) {
      const std::string_view event = events.bytes();
      rows_.named(device_names[varint_in(event, 1)]).records.push_back(trace_record(event));
    }
  }

  void finish() { add_rows(rows_, graphs_, reading_); }

 private:
  std::uint64_t offset_of(const char* place) const {
    return static_cast<std::uint64_t>(place - file_.data());
  }

  template <class Visit>
  void each(std::string_view message, std::uint64_t key, Visit visit) {
    WireReader reader(message);
    while (reader.next(key)) visit(reader.bytes());
    if (!reader.damaged()) return;
    if (message.end() != file_.end()) {
      reading_.faults.damaged.add(offset_of(reader.field_start()));
    } else if (reading_.faults.truncated.count == 0) {
      reading_.faults.truncated.add(offset_of(reader.field_start()));
    }
  }

  void add_device(std::string_view device) {
    RowRecords& row = rows_.named(bytes_in(device, 1));
    each(device, bytes_field(2), [](std::string_view) {});
    for (WireReader reader(device); reader.next() && !reader.damaged();) {
      if (reader.key() == bytes_field(3)) {
        const auto thread = static_cast<std::uint32_t>(varint_in(reader.bytes(), 1));
        row.thread_names[thread] = bytes_in(reader.bytes(), 2);
      } else if (reader.key() == bytes_field(2)) {
        Record record{.offset = offset_of(reader.field_start())};
        if (parse_record(reader.bytes(), record)) {
          row.records.push_back(record);
        } else {
          reading_.faults.damaged.add(record.offset);
        }
      }
    }
  }

  Record trace_record(std::string_view event) const {
    Record record{.node_name = bytes_in(event, 3),
                  .start = WideDuration(varint_in(event, 9)),
                  .duration = WideDuration(varint_in(event, 10)),
                  .thread = static_cast<std::uint32_t>(varint_in(event, 2)),
                  .offset = offset_of(event.data())};
    for (WireReader arguments(event); arguments.next(bytes_field(11));) {
      const std::string_view key = bytes_in(arguments.bytes(), 1);
      if (key == "long name") record.node_name = bytes_in(arguments.bytes(), 2);
      if (key == "label") record.label = bytes_in(arguments.bytes(), 2);
    }
    return record;
  }

  std::string_view file_;
  Reading& reading_;
  Rows rows_;
  step_stats::Graphs graphs_;
};

}  // namespace

void read_run_metadata(const Bytes& bytes, Reading& reading) {
  const std::string_view file = bytes.view();
  reading.profile().is_step_stats = true;
  Collector collector(file, reading);
  collector.add_run_metadata(file);
  collector.finish();
}

void read_step_stats(const Bytes& bytes, Reading& reading) {
  const std::string_view file = bytes.view();
  reading.profile().is_step_stats = true;
  Collector collector(file, reading);
  collector.add_step_stats(file);
  collector.finish();
}

void read_event_file(const Bytes& bytes, Reading& reading) {
  const std::string_view file = bytes.view();
  reading.profile().is_step_stats = true;
  Collector collector(file, reading);
  const EventFileContent content = find_in_event_file(file, reading.faults);
  for (const std::string_view run : content.timed_runs) collector.add_run_metadata(run);
  for (const std::string_view run : content.untimed_runs) collector.add_run_metadata(run);
  for (const std::string_view graph : content.graphs) collector.add_source_graph(graph);
  collector.finish();
}

void read_local_trace(const Bytes& bytes, Reading& reading) {
  const std::string_view file = bytes.view();
  reading.profile().is_step_stats = true;
  reading.profile().framework = Framework::kTensorFlow;
  Collector collector(file, reading);
  collector.add_local_trace();
  collector.finish();
}

}  // namespace opscope
