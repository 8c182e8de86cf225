// The export that `nsys export --type sqlite` makes. Events get the categories and arguments that
// PyTorch gives to the same things, so that a converted trace reads the same.

#include "import/reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

#include "base/arena.h"
#include "base/error.h"
#include "base/hash_map.h"
#include "base/text/json_writer.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "import/names/gpu.h"
#include "import/names/kernel_kinds.h"
#include "import/names/nvtx_ranges.h"
#include "import/nsight/database.h"
#include "import/reading.h"

namespace opscope {
namespace nsight {
namespace {

// A globalTid is the machine, then 24 bits of process, then 24 of thread. A globalPid has no
// thread.
constexpr int kIdBits = 24;
constexpr std::int64_t kIdMask = (std::int64_t{1} << kIdBits) - 1;
constexpr size_t kMostProcesses = 1024;

constexpr std::string_view kKernels = "CUPTI_ACTIVITY_KIND_KERNEL";
constexpr std::string_view kGraphs = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";

// Those that ran kernels, each as its globalPid without the bits of a thread.
std::vector<std::int64_t> working_processes(const Database& database) {
  std::set<std::int64_t> ids;
  for (const std::string_view table : {kKernels, kGraphs}) {
    for (Rows rows = database.rows(table, "globalPid"); rows.next();)
      ids.insert(rows.number(0) >> kIdBits);
  }
  if (ids.size() > kMostProcesses) throw Error("it holds more than {} processes.", kMostProcesses);
  return {ids.begin(), ids.end()};
}

std::string host_of(const Database& database) {
  Rows rows = database.rows("TARGET_INFO_SYSTEM_ENV");
  while (rows.next()) {
    if (rows.text(rows.column("name")) == "Hostname")
      return to_valid_utf8(rows.text(rows.column("value")));
  }
  return "";
}

class KeptArguments final : public ArgumentDecoder {
 public:
  void write(std::string_view encoded, JsonWriter& json) const override { json.raw(encoded); }

  Arena texts;
};

class ExportReader {
 public:
  ExportReader(const Bytes& file, Reading& reading)
      : database_(file), reading_(reading), builder_(reading.builder) {}

  void read() {
    Profile& profile = reading_.profile();
    profile.host = host_of(database_);
    if (reading_.part) {
      const std::vector<std::int64_t> processes = working_processes(database_);
      if (*reading_.part >= processes.size()) throw Error("it changed while it was being read.");
      process_ = processes[*reading_.part];
      profile.host += fmt::format("{}pid{}", profile.host.empty() ? "" : ".", *process_ & kIdMask);
    }
    if (Rows start = database_.rows("TARGET_INFO_SESSION_START_TIME"); start.next()) {
      profile.origin = WideDuration(Int128{start.number(start.column("utcEpochNs"))} * 1000);
    }
    size_t text_bytes = 0;
    for (Rows rows = database_.rows("StringIds", "id, value"); rows.next();) {
      text_bytes += rows.text(1).size();
      // A file may hold its text as UTF-16, which grows by up to half.
      if (text_bytes > 2 * database_.bytes()) fail_as_overlapping();
      strings_[rows.number(0)] = texts_.copy(rows.text(1));
    }
    for (Rows rows = database_.rows("ThreadNames", "globalTid, nameId"); rows.next();) {
      thread_names_[rows.number(0)] = strings_[rows.number(1)];
    }
    read_kernels();
    read_graphs();
    read_copies("CUPTI_ACTIVITY_KIND_MEMCPY");
    read_copies("CUPTI_ACTIVITY_KIND_MEMSET");
    describe_devices();
    read_calls();
    read_ranges();
    read_overhead();
  }

 private:
  // The rows of this process, with the columns that all events have.
  struct Events : Rows {
    int start = column("start");
    int end = column("end");
    int correlation = column("correlationId");
    int thread = column("globalTid");
    int device = column("deviceId");
    int stream = column("streamId");
    int graph_node = column("graphNodeId");
  };

  Events events_in(std::string_view table, std::string_view owner) const {
    return {database_.rows(
        table, "*", process_ ? fmt::format("WHERE {} >> {} = {}", owner, kIdBits, *process_) : "")};
  }

  // Interprets each distinct combination of numbers once.
  template <class Describe>
  LabelId label_for(std::initializer_list<std::int64_t> numbers, Describe describe) {
    const std::string_view key(reinterpret_cast<const char*>(numbers.begin()),
                               numbers.size() * sizeof(std::int64_t));
    if (const auto known = labels_.find(key); known != labels_.end()) return known->second;
    LabelSpec spec;
    describe(spec);
    return labels_[std::string(key)] = builder_.label(spec);
  }

  TrackId add_track(std::string_view process, std::string_view device, std::string name,
                    Track::Role role) {
    const TrackId id = builder_.add_track(builder_.process(process), builder_.device(device),
                                          std::move(name), role);
    if (reading_.details) builder_.track(id).decoder = arguments_;
    return id;
  }

  TrackId stream_of(const Events& row) {
    const auto [entry, is_new] =
        streams_.try_emplace({row.number(row.device), row.number(row.stream)});
    if (is_new) {
      const std::string device = fmt::format("GPU:{}", entry->first.first);
      entry->second = add_track(device, device, fmt::format("stream {}", entry->first.second),
                                Track::Role::kStream);
    }
    return entry->second;
  }

  TrackId thread_of(const Events& row, Track::Role role = Track::Role::kThread) {
    const std::int64_t id = row.number(row.thread);
    const auto [entry, is_new] = threads_.try_emplace({id, role});
    if (is_new) {
      const std::string name = fmt::format("thread {} {}{}", id & kIdMask, thread_names_[id],
                                           role == Track::Role::kThread ? "" : " (not counted)");
      entry->second = add_track(fmt::format("process {}", id >> kIdBits & kIdMask), "CPU:0",
                                std::string(trim(name)), role);
    }
    return entry->second;
  }

  void add(const Events& row, TrackId id, LabelId label) {
    ++reading_.profile().file.events;
    const WideDuration start(Int128{row.number(row.start)} * 1000);
    const WideDuration end(Int128{row.integer(row.end).value_or(row.number(row.start))} * 1000);
    if (!row.integer(row.start) || !within_time_limit(start, end - start)) {
      ++untimed_;
      return;
    }
    Track& track = builder_.track(id);
    const EventIndex event = track.add(narrow(start), narrow(end - start), label);
    const std::optional<std::int64_t> correlation = row.integer(row.correlation);
    if (correlation) {
      (track.on_device() ? track.effects : track.causes)
          .push_back({static_cast<std::uint64_t>(*correlation), Link::kCorrelation, event});
    }
    if (reading_.details)
      track.arguments.push_back(arguments_->texts.copy(arguments_of(row, label)));
  }

  std::string arguments_of(const Events& row, LabelId label) const {
    const WorkDetails& work = reading_.profile().labels[label].work;
    std::vector<std::string> members;
    for (const auto& [name, value] :
         {std::pair("correlation", row.integer(row.correlation)),
          std::pair("device", row.integer(row.device)),
          std::pair("stream", row.integer(row.stream)), std::pair("bytes", work.bytes),
          std::pair("step_num", reading_.profile().labels[label].step_number)}) {
      if (value) members.push_back(fmt::format(R"("{}":{})", name, *value));
    }
    if (work.in_graph && row.device >= 0) {
      members.push_back(fmt::format(R"("graph id":{})",
                                    std::max<std::int64_t>(row.number(row.column("graphId")), 1)));
    }
    if (const LaunchShape& shape = work.shape; shape.grid[0] != 0) {
      members.push_back(
          fmt::format(R"("grid":[{}],"block":[{}],"registers per thread":{},"shared memory":{})",
                      fmt::join(shape.grid, ","), fmt::join(shape.block, ","), shape.registers,
                      shape.shared_bytes));
    }
    return "{" + join(members, ",") + "}";
  }

  void read_kernels() {
    Events row = events_in(kKernels, "globalPid");
    const auto columns = [&](auto... names) { return std::array{row.column(names)...}; };
    const auto at =
        columns("demangledName", "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ",
                "registersPerThread", "staticSharedMemory", "dynamicSharedMemory");
    while (row.next()) {
      std::array<std::uint32_t, at.size()> values{};
      std::ranges::transform(at, values.begin(), [&](int column) {
        return static_cast<std::uint32_t>(row.number(column));
      });
      const auto [name, gx, gy, gz, bx, by, bz, registers, fixed, dynamic] = values;
      const LaunchShape shape{
          {gx, gy, gz}, {bx, by, bz}, registers, std::uint64_t{fixed} + dynamic};
      const std::int64_t in_graph = row.number(row.graph_node) != 0 ? 1 : 0;
      add(row, stream_of(row),
          label_for({name, gx, gy, gz, bx, by, bz, registers, fixed, dynamic, in_graph},
                    [&](LabelSpec& spec) {
                      spec = {.name = std::string(strings_[row.number(at[0])]),
                              .category = "kernel",
                              .work = {.shape = shape, .in_graph = in_graph != 0}};
                      classify_kernel(spec);
                    }));
    }
  }

  // Unless told to trace their nodes, Nsight times a graph as a whole.
  void read_graphs() {
    labels_.clear();
    Events row = events_in(kGraphs, "globalPid");
    for (const int graph = row.column("graphId"); row.next();) {
      add(row, stream_of(row), label_for({row.number(graph)}, [&](LabelSpec& spec) {
            spec = {.name = fmt::format("CUDA graph {}", row.number(graph)),
                    .category = "kernel",
                    .kind = Kind::kKernel,
                    .work = {.in_graph = true}};
          }));
    }
  }

  void read_copies(std::string_view table) {
    // CUPTI's kinds, in order from 1. An array is on the device.
    constexpr std::array kDirections{"",     "HtoD", "DtoH", "HtoA", "AtoH", "DtoD", "AtoD",
                                     "DtoA", "DtoD", "HtoH", "PtoP", "HtoD", "DtoH", "DtoD"};
    constexpr std::int64_t kPageable = 0;
    labels_.clear();
    Events row = events_in(table, "globalPid");
    const std::array at{row.column("copyKind"), row.column("bytes"), row.column("srcKind"),
                        row.column("dstKind")};
    while (row.next()) {
      const std::int64_t kind = row.number(at[0]);
      const bool is_pageable = row.integer(at[2]) == kPageable || row.integer(at[3]) == kPageable;
      const std::int64_t in_graph = row.number(row.graph_node) != 0 ? 1 : 0;
      add(row, stream_of(row),
          label_for({kind, row.number(at[1]), is_pageable ? 1 : 0, in_graph}, [&](LabelSpec& spec) {
            const char* direction =
                kind > 0 && kind < std::ssize(kDirections) ? kDirections[kind] : "";
            spec.name =
                at[0] < 0 ? "Memset"
                          : fmt::format("Memcpy {}{}", direction, is_pageable ? " (Pageable)" : "");
            spec.category = at[0] < 0 ? "gpu_memset" : "gpu_memcpy";
            spec.kind = Kind::kCopy;
            spec.work = {.in_graph = in_graph != 0,
                         .is_pageable = is_pageable,
                         .copy_kind = copy_kind_in(spec.name),
                         .bytes = row.integer(at[1])};
          }));
    }
  }

  void describe_devices() {
    std::map<std::int64_t, std::int64_t> gpu_of;  // By the process's own number for it.
    for (Rows row = database_.rows("TARGET_INFO_CUDA_DEVICE"); row.next();) {
      if (process_ && row.number(row.column("pid")) != (*process_ & kIdMask)) continue;
      gpu_of[row.number(row.column("cudaId"))] = row.number(row.column("gpuId"));
    }
    for (Rows row = database_.rows("TARGET_INFO_GPU"); row.next();) {
      const auto value = [&](std::string_view name) { return row.integer(row.column(name)); };
      // A display adapter has no multiprocessors.
      if (value("smCount").value_or(0) <= 0) continue;
      for (Device& device : reading_.profile().devices) {
        const auto number = parse_number<std::int64_t>(after_last(device.name, ":"));
        if (!number || (gpu_of.contains(*number)
                            ? value("id") != gpu_of[*number]
                            : value("cuDevice").value_or(value("id").value_or(0)) != number))
          continue;
        device.model = to_valid_utf8(row.text(row.column("name")));
        device.compute_major = value("computeMajor");
        device.compute_minor = value("computeMinor");
        device.cores = value("smCount");
        device.clock_khz = value("clockRate").value_or(0) / 1000;
        device.memory_bytes = value("totalMemory");
        device.memory_bytes_per_second = value("memoryBandwidth");
      }
    }
  }

  void read_calls() {
    labels_.clear();
    Events row = events_in("CUPTI_ACTIVITY_KIND_RUNTIME", "globalTid");
    for (const int name = row.column("nameId"); row.next();) {
      add(row, thread_of(row), label_for({row.number(name)}, [&](LabelSpec& spec) {
            // "cudaLaunchKernel_v7000" has the version of its interface.
            spec = {.name = std::string(before_first(strings_[row.number(name)], "_v")),
                    .category = "cuda_runtime"};
            describe_driver_call(spec);
            if (contains(spec.name, "Launch")) reading_.profile().drives_gpu = true;
          }));
    }
  }

  void read_ranges() {
    constexpr std::int64_t kMark = 34;
    constexpr std::int64_t kPushPop = 59;
    constexpr std::int64_t kStartEnd = 60;
    const auto text_in = [&](const Events& row, std::array<int, 2> at) {
      return NvtxText::of(row.integer(at[1]) ? strings_[row.number(at[1])] : row.text(at[0]));
    };
    Events row = events_in("NVTX_EVENTS", "globalTid");
    const std::array text{row.column("text"), row.column("textId")};
    // A program's own ranges can come long before the first op.
    bool has_ops = false;
    for (Events ahead = events_in("NVTX_EVENTS", "globalTid"); !has_ops && ahead.next();) {
      has_ops = text_in(ahead, text).is_from_pytorch;
    }
    if (has_ops) reading_.profile().framework = Framework::kPyTorch;
    StringPool names;
    labels_.clear();
    for (const int type = row.column("eventType"); row.next();) {
      const std::int64_t what = row.number(type);
      if (what != kMark && what != kPushPop && what != kStartEnd) continue;
      const NvtxText range = text_in(row, text);
      const bool is_op = what != kMark && (has_ops ? range.is_from_pytorch : !range.name.empty());
      const LabelId label =
          label_for({names.intern(range.name), is_op ? 1 : 0}, [&](LabelSpec& spec) {
            spec = {.name = std::string(range.name),
                    .category = is_op ? "cpu_op" : "user_annotation"};
            describe_nvtx_range(is_op, spec);
          });
      // Such a range need not nest, and can end on another thread.
      const bool is_async =
          what == kStartEnd && reading_.profile().labels[label].kind != Kind::kStepMarker;
      add(row, thread_of(row, is_async ? Track::Role::kMirror : Track::Role::kThread), label);
    }
  }

  void read_overhead() {
    labels_.clear();
    Events row = events_in("PROFILER_OVERHEAD", "globalTid");
    for (const int name = row.column("nameId"); row.next();) {
      add(row, thread_of(row, Track::Role::kAsync),
          label_for({row.number(name)}, [&](LabelSpec& spec) {
            spec = {.name = std::string(strings_[row.number(name)]), .category = "overhead"};
            spec.kind = kind_of_overhead(spec.name);
          }));
    }
    if (untimed_ == 0) return;
    reading_.profile().warnings.push_back(
        {"bad-time", count_of(untimed_, "event") + " left out for a missing or impossible time.",
         untimed_});
  }

  Database database_;
  Reading& reading_;
  ProfileBuilder& builder_;
  std::optional<std::int64_t> process_;
  Arena texts_;
  HashMap<std::int64_t, std::string_view> strings_;
  HashMap<std::int64_t, std::string_view> thread_names_;
  HashMap<std::string, LabelId> labels_;  // Of the current table.
  std::map<std::pair<std::int64_t, std::int64_t>, TrackId> streams_;
  std::map<std::pair<std::int64_t, Track::Role>, TrackId> threads_;
  std::shared_ptr<KeptArguments> arguments_ = std::make_shared<KeptArguments>();
  std::int64_t untimed_ = 0;
};

bool is_export(std::string_view head, Detection& /*detection*/) {
  return head.starts_with("SQLite format 3") &&
         contains_any(head, {"StringIds", "CUPTI_ACTIVITY_KIND_", "ENUM_NSYS_", "TARGET_INFO_"});
}

Provenance provenance_of_export(const Source& source) {
  const Database database(source.load().bytes);
  return {.host = host_of(database),
          .merged_hosts = static_cast<std::uint32_t>(working_processes(database).size())};
}

}  // namespace
}  // namespace nsight

const Reader kNsightReader{
    .format = Format::kNsight,
    .name = "nsight-sqlite",
    .syntax = Syntax::kBinary,
    .recognise = nsight::is_export,
    .read = [](const Bytes& file, Reading& reading) { nsight::ExportReader(file, reading).read(); },
    .provenance = nsight::provenance_of_export};

}  // namespace opscope
