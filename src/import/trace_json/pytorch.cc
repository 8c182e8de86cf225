// PyTorch's traces: Kineto's, old and new, and the bare array that came before.

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "import/json_parser.h"
#include "import/names/gpu.h"
#include "import/names/kernel_kinds.h"
#include "import/names/messages.h"
#include "import/names/op_costs.h"
#include "import/names/own_track.h"
#include "import/names/pytorch_ranges.h"
#include "import/names/source_lines.h"
#include "import/trace_json/dialect.h"
#include "import/trace_json/repair.h"

namespace opscope::trace_json {
namespace {

enum class Category : std::uint8_t {
  kUnknown,
  kOp,
  kAnnotation,
  kPythonFrame,
  kOtherOnHost,
  kDriverCall,
  kKernel,
  kCopy,
  kDeviceWait,
  kDeviceAnnotation,
  kProfilerItself,
};

Category category_of(const Fields& fields) {
  const std::string name = to_lower(fields[Field::kEventCategory]);
  if (equals_any(name, {"cpu_op", "operator"})) return Category::kOp;
  if (name == "user_annotation") return Category::kAnnotation;
  if (name == "python_function") return Category::kPythonFrame;
  if (name == "cpu_instant_event") return Category::kOtherOnHost;
  if (name.ends_with("runtime") || name.ends_with("_driver")) return Category::kDriverCall;
  if (equals_any(name, {"kernel", "mtia_ccp_events"})) return Category::kKernel;
  if (equals_any(name, {"gpu_memcpy", "gpu_memset", "memcpy", "memset"})) return Category::kCopy;
  if (name == "cuda_sync") return Category::kDeviceWait;
  if (name == "gpu_user_annotation") return Category::kDeviceAnnotation;
  return equals_any(name, {"trace", "overhead"}) ? Category::kProfilerItself : Category::kUnknown;
}

bool is_on_device(Category category) {
  return category >= Category::kKernel && category <= Category::kDeviceAnnotation;
}

// The exporter before Kineto timed each op on the GPU as a whole, under the op's own name.
constexpr std::string_view kLegacyHost = "CPU functions";
constexpr std::string_view kLegacyDevice = "CUDA functions";

enum Context : std::uint8_t { kKineto, kLegacyOnHost, kLegacyOnDevice };

void describe_copy(const Fields& fields, LabelSpec& spec) {
  spec.kind = Kind::kCopy;
  spec.work.copy_kind = copy_kind_in(fmt::format("{} {}", spec.name, fields[Field::kCopyKind]));
  spec.work.bytes = fields.number(Field::kBytes);
  // Intel calls the host's pageable memory M.
  spec.work.is_pageable = contains_any(spec.name, {"Pageable", "M2D", "D2M"}) ||
                          fields[Field::kSourceMemory] == "pageable" ||
                          fields[Field::kTargetMemory] == "pageable";
}

void describe_kernel(const Fields& fields, LabelSpec& spec) {
  classify_kernel(spec);
  describe_pytorch_message(fields, spec);
  if (spec.name.starts_with("nccl")) {
    // Some versions of NCCL run every collective in the kernel that is named for SendRecv.
    const bool is_named =
        spec.work.collective != CollectiveKind::kOther &&
        (spec.work.collective != CollectiveKind::kSendRecv || fields.has(Field::kCollectiveName));
    spec.fallback_op =
        fmt::format("nccl:{}", is_named ? name_of(spec.work.collective) : "collective");
  }
  spec.work.shape = {
      .grid = parse_dimensions(fields[Field::kGrid]),
      .block = parse_dimensions(fields[Field::kBlock]),
      .registers = fields.number<std::uint32_t>(Field::kRegisters).value_or(0),
      .shared_bytes = fields.number<std::uint64_t>(Field::kSharedMemory).value_or(0)};
  const std::optional<double> percent = fields.number<double>(Field::kOccupancy);
  if (percent && *percent >= 0 && *percent <= 100) spec.work.occupancy = *percent / 100;
}

// Traces that were pasted together each number their own launches and ops. A process's streams
// follow its threads in the file.
void keep_processes_apart(Profile& profile) {
  constexpr unsigned kIdBits = 48;
  const auto is_launch = [](const Link& link) { return link.space == Link::kCorrelation; };
  std::map<std::uint32_t, std::uint64_t> numbers;
  for (const Track& track : profile.tracks) {
    if (std::ranges::any_of(track.causes, is_launch)) {
      numbers.try_emplace(track.process, numbers.size());
    }
  }
  if (numbers.size() < 2) return;
  std::uint64_t number = 0;
  for (Track& track : profile.tracks) {
    if (track.on_host() && numbers.contains(track.process)) number = numbers[track.process];
    for (Link& link : track.causes) link.id ^= number << kIdBits;
    for (Link& link : track.effects) link.id ^= number << kIdBits;
  }
}

template <class Value>
std::optional<Value> value_in(simdjson::dom::element object, std::string_view key) {
  Value value{};
  return object[key].get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
}

class PyTorchDialect final : public Dialect {
 public:
  PyTorchDialect(RawTrace& trace, Reading& reading, std::vector<Category> categories)
      : Dialect(trace, reading), categories_(std::move(categories)) {
    for (size_t thread = 0; thread < trace.threads.size(); ++thread) separate_sides(thread);
  }

  std::string_view format() const override { return "pytorch-json"; }

  Placement place(const RawThread& thread) override {
    Placement placement = Dialect::place(thread);
    const RawProcess& process = trace().processes[thread.process];
    const std::vector<LabelId>& signatures = thread.events.label;
    const auto on_device = std::ranges::find_if(
        signatures, [&](StringId signature) { return is_on_device(categories_[signature]); });
    if (process.name == kLegacyHost) {
      placement.context = kLegacyOnHost;
    } else if (process.name == kLegacyDevice) {
      placement.context = kLegacyOnDevice;
      placement.role = Track::Role::kCore;
      placement.device =
          fmt::format("GPU:{}", parse_id(after_last(placement.name, " ")).value_or(0));
    } else if (on_device != signatures.end()) {
      placement.role = Track::Role::kStream;
      placement.process = placement.device = gpu_of(process, trace().fields_of(*on_device));
      placement.stream = parse_number<std::int64_t>(thread.id);
      if (thread.name.empty()) placement.name = "stream " + thread.id;
    } else if (signatures.empty() || process.name.empty() || thread.name == kOwnTrack ||
               categories_[signatures.front()] == Category::kProfilerItself) {
      placement.role = Track::Role::kMirror;
    }
    return placement;
  }

  Meaning interpret(const Placement& placement, const Fields& fields) override {
    LabelSpec spec = named(fields);
    const Category category =
        placement.context == kLegacyOnHost ? Category::kOp : category_of(fields);
    if (placement.context == kLegacyOnDevice) {
      spec.kind = Kind::kKernel;
      spec.op_name = spec.op_type = spec.name;
    } else if (fields.has(Field::kStepNumber) && category <= Category::kAnnotation) {
      return Dialect::interpret(placement, fields);
    } else if (category == Category::kOp || category == Category::kAnnotation) {
      describe_pytorch_range(category == Category::kOp, spec);
      describe_pytorch_inputs(fields, spec);
      describe_pytorch_message(fields, spec);
      spec.source = user_line_in_stack(fields[Field::kCallStack]);
    } else if (category == Category::kPythonFrame) {
      describe_python_frame(spec);
    } else if (category == Category::kDriverCall) {
      describe_driver_call(spec);
      if (contains(spec.name, "Launch")) profile().drives_gpu = true;
      if (spec.name.starts_with("hip")) calls_rocm_ = true;
    } else if (category == Category::kKernel) {
      describe_kernel(fields, spec);
    } else if (category == Category::kCopy) {
      describe_copy(fields, spec);
    } else if (category == Category::kDeviceWait) {
      spec.kind = Kind::kWait;
      spec.work.awaited_stream = fields.number(Field::kAwaitedStream);
    } else if (category == Category::kProfilerItself) {
      spec.kind = kind_of_overhead(spec.name);
    }
    if (is_work(spec.kind)) spec.work.in_graph = fields.number(Field::kGraphId).value_or(0) != 0;
    Meaning meaning = meaning_of(spec);
    meaning.is_allocation = equals_any(spec.name, {"[memory]", "[OutOfMemory]"});
    if (meaning.is_allocation && fields[Field::kDeviceType] == "1") profile().drives_gpu = true;
    return meaning;
  }

  Allocation allocation(const Fields& fields) override {
    const bool on_cpu = fields[Field::kDeviceType] == "0";
    return {.allocator = reading().builder.intern(
                on_cpu ? "CPU" : fmt::format("GPU:{}", fields[Field::kDeviceId])),
            .bytes = fields.number(Field::kSignedBytes).value_or(0),
            .address = parse_id(fields[Field::kAddress]),
            // The CPU's total counts only what a profiler saw allocated.
            .is_partial = on_cpu || fields[Field::kInUseBytes].empty(),
            .in_use_bytes = fields.number(Field::kInUseBytes),
            .reserved_bytes = fields.number(Field::kReservedBytes)};
  }

  void finish() override {
    profile().framework = Framework::kPyTorch;
    profile().may_lose_gpu_records = true;
    // A merged file has the header of its first rank.
    if (std::int64_t rank = 0;
        !reading().part && metadata("distributedInfo")["rank"].get(rank) == simdjson::SUCCESS) {
      profile().rank = rank;
    }
    keep_processes_apart(profile());
    profile().host = unquote(trace().metadata_named("host_name"));
    const auto base_ns = parse_number<std::int64_t>(trace().metadata_named("baseTimeNanoseconds"));
    profile().origin += WideDuration(Int128{base_ns.value_or(0)} * 1000);
    read_devices();
    for (const std::string_view level : {"ERROR", "WARNING"}) read_log(level);
  }

 private:
  static std::string gpu_of(const RawProcess& process, const Fields& fields) {
    std::optional<std::uint32_t> number = fields.number<std::uint32_t>(Field::kDevice);
    for (const std::string_view name : Words{process.labels, process.name}) {
      if (!number && name.starts_with("GPU") && name.size() > 4) {
        number = parse_number<std::uint32_t>(name.substr(4));
      }
    }
    return fmt::format("GPU:{}",
                       number.value_or(parse_number<std::uint32_t>(process.id).value_or(0)));
  }

  // In a container, process 7's main thread has the same ids as GPU 7's default stream.
  void separate_sides(size_t index) {
    const auto on_host = [&](StringId signature) {
      return categories_[signature] >= Category::kOp &&
             categories_[signature] <= Category::kDriverCall;
    };
    const auto on_device = [&](StringId signature) { return is_on_device(categories_[signature]); };
    RawThread& thread = trace().threads[index];
    if (std::ranges::none_of(thread.events.label, on_device) ||
        std::ranges::none_of(thread.events.label, on_host)) {
      return;
    }
    const Track both = std::exchange(thread.events, {});
    RawThread stream{.process = thread.process, .id = thread.id};
    auto link = both.causes.begin();
    for (EventIndex event = 0; event < both.size(); ++event) {
      Track& side = on_device(both.label[event]) ? stream.events : thread.events;
      const EventIndex moved = side.add(both.start[event], both.duration[event], both.label[event]);
      if (!both.arguments.empty()) side.arguments.push_back(both.arguments[event]);
      for (; link != both.causes.end() && link->event == event; ++link) {
        side.causes.push_back({link->id, link->space, moved});
      }
    }
    trace().threads.push_back(std::move(stream));
  }

  simdjson::simdjson_result<simdjson::dom::element> metadata(std::string_view key) {
    return parser_.parse(trace().metadata_named(key));
  }

  void describe_device(simdjson::dom::element entry, Device& device) const {
    device.model = value_in<std::string_view>(entry, "name").value_or("");
    device.compute_major = value_in<std::int64_t>(entry, "computeMajor");
    device.compute_minor = value_in<std::int64_t>(entry, "computeMinor");
    device.cores = value_in<std::int64_t>(entry, "numSms");
    device.memory_bytes = value_in<std::int64_t>(entry, "totalGlobalMem");
    if (calls_rocm_ && device.model.empty()) device.model = "AMD GPU";
  }

  void read_devices() {
    simdjson::dom::array entries;
    if (metadata("deviceProperties").get(entries) != simdjson::SUCCESS) return;
    std::map<std::string, simdjson::dom::element> unused;
    for (const simdjson::dom::element entry : entries) {
      const std::optional<std::uint64_t> number = value_in<std::uint64_t>(entry, "id");
      if (number) unused.emplace(fmt::format("GPU:{}", *number), entry);
    }
    for (Device& device : profile().devices) {
      if (!device.is_gpu() || unused.empty()) continue;
      // ROCm numbers a kernel's device among all the machine's agents, and these among the visible.
      auto entry = unused.find(device.name);
      if (entry == unused.end() && calls_rocm_) entry = unused.begin();
      if (entry != unused.end()) describe_device(unused.extract(entry).mapped(), device);
    }
    if (reading().part) return;
    for (const simdjson::dom::element entry : entries) {
      const auto name = fmt::format("GPU:{}", value_in<std::uint64_t>(entry, "id").value_or(0));
      if (!unused.contains(name)) continue;
      const std::uint32_t id = reading().builder.device(name);
      describe_device(entry, profile().devices[id]);
    }
  }

  void read_log(std::string_view level) {
    simdjson::dom::array lines;
    if (metadata(level).get(lines) != simdjson::SUCCESS) return;
    for (const simdjson::dom::element line : lines) {
      if (std::string_view text; line.get(text) == simdjson::SUCCESS) {
        reading().add_producer_note(text);
      }
    }
  }

  std::vector<Category> categories_;  // By signature.
  JsonParser parser_;
  bool calls_rocm_ = false;
};

}  // namespace

std::unique_ptr<Dialect> as_pytorch(RawTrace& trace, Reading& reading) {
  bool is_pytorch = !trace.metadata_named("deviceProperties").empty() ||
                    std::ranges::any_of(trace.processes, [](const RawProcess& process) {
                      return process.name == kLegacyHost;
                    });
  std::vector<Category> categories;
  for (StringId signature = 0; signature < trace.signatures.size(); ++signature) {
    const Fields fields = trace.fields_of(signature);
    const Category category = categories.emplace_back(category_of(fields));
    // Other tracers use words such as "kernel" and "runtime" too.
    is_pytorch = is_pytorch ||
                 equals_any(fields[Field::kEventCategory],
                            {"cpu_op", "Operator", "user_annotation", "python_function",
                             "cuda_runtime", "gpu_memcpy", "gpu_memset"}) ||
                 (category == Category::kKernel &&
                  (fields.has(Field::kDevice) || !trace.metadata_named("schemaVersion").empty()));
  }
  if (!is_pytorch) return nullptr;
  return std::make_unique<PyTorchDialect>(trace, reading, std::move(categories));
}

}  // namespace opscope::trace_json
