#include "app/record/cuda/trace_xspace.h"

#include <fmt/format.h>

#include <bit>
#include <protozero/pbf_writer.hpp>

namespace opscope {
namespace {

using protozero::pbf_writer;

// Field numbers of xplane.proto.
constexpr int kSpacePlanes = 1;
constexpr int kSpaceWarnings = 3;
constexpr int kSpaceHostNames = 4;
constexpr int kId = 1;  // Of a plane, a line, metadata or a map's entry; of an event's metadata.
constexpr int kName = 2;
constexpr int kMapValue = 2;
constexpr int kPlaneLines = 3;
constexpr int kPlaneEventMetadata = 4;
constexpr int kPlaneStatMetadata = 5;
constexpr int kPlaneStatList = 6;
constexpr int kLineEvents = 4;
constexpr int kEventOffset = 2;
constexpr int kEventDuration = 3;
constexpr int kEventStatList = 4;
constexpr int kMetadataStatList = 5;
constexpr int kStatDouble = 2;
constexpr int kStatUnsigned = 3;
constexpr int kStatSigned = 4;
constexpr int kStatReference = 7;

// No thread has this id.
constexpr std::uint32_t kStepLine = 0x7fffffff;

class PlaneWriter {
 public:
  PlaneWriter(std::string name, std::int64_t origin_ns)
      : name_(std::move(name)), origin_ns_(origin_ns) {}

  template <class Value>
  void add_stat(pbf_writer& holder, int field, std::string_view name, Value value) {
    pbf_writer stat(holder, field);
    stat.add_uint64(kId, stat_names_.intern(name));
    if constexpr (std::is_floating_point_v<Value>) {
      stat.add_double(kStatDouble, value);
    } else if constexpr (std::is_unsigned_v<Value>) {
      stat.add_uint64(kStatUnsigned, value);
    } else if constexpr (std::is_integral_v<Value>) {
      stat.add_int64(kStatSigned, value);
    } else {
      stat.add_uint64(kStatReference, stat_names_.intern(value));
    }
  }

  template <class Value>
  void add_plane_stat(std::string_view name, Value value) {
    pbf_writer plane(tail_);
    add_stat(plane, kPlaneStatList, name, value);
  }

  using TextStats = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // The id of the metadata for events with that `key`, which is made at the first.
  std::uint64_t metadata(std::uint64_t key, std::string_view name, TextStats stats = {}) {
    const auto [known, is_new] = metadata_ids_.try_emplace(key, metadata_ids_.size() + 1);
    if (!is_new) return known->second;
    pbf_writer plane(tail_);
    pbf_writer entry(plane, kPlaneEventMetadata);
    entry.add_uint64(kId, known->second);
    pbf_writer value(entry, kMapValue);
    value.add_uint64(kId, known->second);
    value.add_string(kName, name.data(), name.size());
    for (const auto& [stat, text] : stats) {
      if (!text.empty()) add_stat(value, kMetadataStatList, stat, text);
    }
    return known->second;
  }

  template <class Event, class AddStats>
  void add_event(std::uint32_t line, std::uint64_t metadata, const Event& times,
                 AddStats add_stats) {
    pbf_writer events(events_of_line_[line]);
    pbf_writer event(events, kLineEvents);
    event.add_uint64(kId, metadata);
    event.add_int64(kEventOffset, picoseconds_between(origin_ns_, times.start_ns));
    event.add_int64(kEventDuration, picoseconds_between(times.start_ns, times.end_ns));
    add_stats(
        [&](std::string_view name, auto value) { add_stat(event, kEventStatList, name, value); });
  }

  template <class NameOfLine>
  void finish(pbf_writer& space, NameOfLine name_of_line) {
    std::string bytes;
    pbf_writer plane(bytes);
    plane.add_string(kName, name_);
    for (auto& [id, events] : events_of_line_) {
      std::string head;
      pbf_writer line(head);
      line.add_uint64(kId, id);
      line.add_string(kName, name_of_line(id));
      plane.add_bytes_vectored(kPlaneLines, head, std::exchange(events, {}));
    }
    for (StringId id = 1; id < stat_names_.size(); ++id) {
      pbf_writer entry(plane, kPlaneStatMetadata);
      entry.add_uint64(kId, id);
      pbf_writer value(entry, kMapValue);
      value.add_uint64(kId, id);
      value.add_string(kName, stat_names_[id].data(), stat_names_[id].size());
    }
    space.add_bytes_vectored(kSpacePlanes, bytes, tail_);
  }

 private:
  // Unsigned, so that a garbled time wraps.
  static std::int64_t picoseconds_between(std::int64_t from_ns, std::int64_t to_ns) {
    return static_cast<std::int64_t>(
        (static_cast<std::uint64_t>(to_ns) - static_cast<std::uint64_t>(from_ns)) * 1000);
  }

  std::string name_;
  std::int64_t origin_ns_;
  std::map<std::uint32_t, std::string> events_of_line_;
  std::string tail_;  // The plane's event metadata and its own stats.
  StringPool stat_names_;
  HashMap<std::uint64_t, std::uint64_t> metadata_ids_;
};

// Keeps the keys of different sorts of metadata apart.
enum class Sort : std::uint8_t { kCall, kRange, kMark, kStep };
std::uint64_t key_of(Sort sort, std::uint32_t id) {
  return std::uint64_t{static_cast<std::uint8_t>(sort)} << 32 | id;
}

void add_range(const ProcessTrace& trace, const ProcessTrace::Range& range, PlaneWriter& plane) {
  const ProcessTrace::RangeName& name = trace.range_names[range.name];
  const StringPool& text = trace.strings;
  const bool is_mark = range.form == ProcessTrace::Range::Form::kMark;
  const std::uint64_t metadata =
      plane.metadata(key_of(is_mark ? Sort::kMark : Sort::kRange, range.name), text[name.message],
                     {{"traced_by", "nvtx"},
                      {"domain", text[name.domain]},
                      {"op_name", is_mark ? "" : text[name.op]},
                      {"op", is_mark ? "" : text[name.type]}});
  plane.add_event(range.thread, metadata, range, [&](auto add) {
    using enum spool::Payload;
    if (range.is_async) add("_a", 1);
    if (!range.is_finished) add("unfinished", 1);
    if (range.category != 0) add("category", text[range.category]);
    if (range.payload_type == kUnsigned) add("payload", range.payload);
    if (range.payload_type == kSigned) add("payload", static_cast<std::int64_t>(range.payload));
    if (range.payload_type == kDouble) add("payload", std::bit_cast<double>(range.payload));
  });
}

void add_host_plane(const ProcessTrace& trace, const RangeSteps& steps, pbf_writer& space) {
  PlaneWriter plane("/host:CPU", trace.start_ns);
  if (steps.most_at_once > 1) plane.add_plane_stat("steps_at_once", steps.most_at_once);
  // Ranges and calls are merged, because other readers expect a line in start order.
  auto range = trace.ranges.begin();
  for (const ProcessTrace::Call& call : trace.calls) {
    for (; range != trace.ranges.end() && range->start_ns <= call.start_ns; ++range) {
      add_range(trace, *range, plane);
    }
    plane.add_event(call.thread,
                    plane.metadata(key_of(Sort::kCall, call.name), trace.strings[call.name]), call,
                    [&](auto add) { add("correlation_id", std::int64_t{call.correlation}); });
  }
  for (; range != trace.ranges.end(); ++range) add_range(trace, *range, plane);

  std::int64_t number = steps.first_number;
  const std::string step_name = fmt::format("Step ({})", steps.name);
  for (const RangeSteps::Span& step : steps.steps) {
    plane.add_event(kStepLine, plane.metadata(key_of(Sort::kStep, 0), step_name), step,
                    [&](auto add) { add("step_num", number++); });
  }
  plane.finish(space, [&](std::uint32_t thread) -> std::string {
    if (thread == kStepLine) return "NVTX steps";
    const auto name = trace.thread_names.find(thread);
    return fmt::format("thread {}{}", thread,
                       name == trace.thread_names.end() ? "" : " (" + name->second + ")");
  });
}

void describe_gpu(const ProcessTrace::Device& device, PlaneWriter& plane) {
  const spool::Device& properties = device.properties;
  plane.add_plane_stat("device_vendor", "Nvidia");
  plane.add_plane_stat("gpu_device_name", std::string_view(device.model));
  plane.add_plane_stat("clock_rate", std::int64_t{properties.clock_khz});
  plane.add_plane_stat("core_count", std::int64_t{properties.cores});
  plane.add_plane_stat("memory_bandwidth", properties.memory_bytes_per_second);
  plane.add_plane_stat("memory_size", properties.memory_bytes);
  plane.add_plane_stat("compute_cap_major", std::int64_t{properties.compute_major});
  plane.add_plane_stat("compute_cap_minor", std::int64_t{properties.compute_minor});
}

void add_gpu_planes(const ProcessTrace& trace, pbf_writer& space) {
  std::map<std::uint32_t, PlaneWriter> planes;
  const auto plane_of = [&](std::uint32_t device) -> PlaneWriter& {
    if (const auto known = planes.find(device); known != planes.end()) return known->second;
    return planes.try_emplace(device, fmt::format("/device:GPU:{}", device), trace.start_ns)
        .first->second;
  };
  for (const ProcessTrace::Work& item : trace.work) {
    if (!item.is_timed()) continue;
    constexpr std::array kDetailsOfForm{"kernel_details", "memcpy_details", "Memset_details"};
    PlaneWriter& plane = plane_of(item.device);
    plane.add_event(
        item.stream, plane.metadata(item.name, trace.strings[item.name]), item, [&](auto add) {
          add("correlation_id", std::int64_t{item.correlation});
          add(kDetailsOfForm[static_cast<size_t>(item.form)], trace.strings[item.details]);
        });
  }
  // An empty plane is how a profile says that a GPU's work is missing.
  if (planes.empty() && trace.header.gpu_state != spool::GpuState::kUnused) {
    plane_of(trace.devices.empty() ? 0 : trace.devices.begin()->first);
  }
  for (auto& [id, plane] : planes) {
    if (trace.devices.contains(id)) describe_gpu(trace.devices.at(id), plane);
    plane.finish(space, [](std::uint32_t stream) { return fmt::format("Stream #{}", stream); });
  }
}

}  // namespace

std::string to_xspace(const ProcessTrace& trace, const RangeSteps& steps,
                      const XSpaceContext& context) {
  std::string bytes;
  pbf_writer space(bytes);
  add_host_plane(trace, steps, space);
  add_gpu_planes(trace, space);

  PlaneWriter environment("Task Environment", 0);
  const auto offset = static_cast<std::uint64_t>(context.wall_clock_offset_ns);
  environment.add_plane_stat("profile_start_time",
                             static_cast<std::uint64_t>(trace.start_ns) + offset);
  environment.add_plane_stat("profile_stop_time",
                             static_cast<std::uint64_t>(trace.end_ns) + offset);
  environment.finish(space, [](std::uint32_t) { return std::string(); });

  for (const std::string& warning : context.warnings) space.add_string(kSpaceWarnings, warning);
  space.add_string(kSpaceHostNames, context.host);
  return bytes;
}

}  // namespace opscope
