#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text/string_pool.h"
#include "base/time.h"
#include "base/warning.h"
#include "model/details.h"
#include "model/label.h"
#include "model/python.h"
#include "model/track.h"

namespace opscope {

enum class Framework : std::uint8_t {
  kUnknown,
  kTensorFlow1,
  kTensorFlow,
  kJax,
  kPyTorch,
  kOnnxRuntime,
};

// Empty when unknown.
constexpr std::string_view name_of(Framework framework) {
  constexpr std::array kNames{"", "TensorFlow 1", "TensorFlow", "JAX", "PyTorch", "ONNX Runtime"};
  return kNames[static_cast<std::size_t>(framework)];
}

struct Device {
  std::string name;  // "CPU:0", "GPU:1", "TPU:0"
  std::string task;  // "worker/1", where one file covers several machines.
  std::string model;
  std::optional<int> compute_major;
  std::optional<int> compute_minor;
  std::optional<std::int64_t> cores;
  std::optional<std::int64_t> clock_khz;
  std::optional<std::int64_t> memory_bytes;
  std::optional<double> memory_bytes_per_second;
  std::optional<double> peak_flops;

  bool is_cpu() const { return name.starts_with("CPU"); }
  bool is_gpu() const { return name.starts_with("GPU"); }
};

struct Step {
  std::int64_t number = 0;
  bool inferred = false;
  bool marked_on_device = false;  // Then `host_time` is the marker's time.
  StepKind kind = StepKind::kUnknown;
  std::optional<std::int64_t> tokens;
  Interval time;       // Steps never overlap.
  Interval host_time;  // When the host issued it, which can be long before.
};

// Something that the profiler itself wrote into the file.
struct ProducerNote {
  enum class Topic : std::uint8_t { kOther, kEventsDropped, kGpuTracingFailed, kGraphsOff };
  Topic topic = Topic::kOther;
  std::string text;
  bool is_from_own_tracer = false;
  bool met_another_profiler = false;
};

struct SourceFile {
  std::string path;
  std::string format;
  std::uint64_t bytes = 0;
  std::int64_t events = 0;  // The file's own records.
};

// One file's worth of one host or rank. Immutable once derived.
struct Profile {
  SourceFile file;
  Framework framework = Framework::kUnknown;
  std::string host;
  std::optional<std::int64_t> rank;
  // Its place among the run's hosts or ranks. Files that hold one step each share it.
  std::uint32_t participant = 0;
  std::uint32_t file_number = 0;  // Among the run's files.
  bool is_only_file = false;
  // How long after its participant's first file it began. Times that users see include it.
  WideDuration offset{};
  // What more puts it on one axis with the job's other ranks, where their collectives tell that.
  std::optional<WideDuration> shift;
  // The first event's time on the host's own clock; all other times are offsets from it.
  WideDuration origin{};
  Duration length{};

  StringPool strings;
  std::vector<Label> labels;
  std::vector<Op> ops;
  std::vector<Device> devices;
  std::vector<std::string> processes;
  std::vector<Track> tracks;

  // Whole runs of a graph, in formats that record nothing between them.
  std::vector<Interval> session_runs;
  // The host shows signs of driving a GPU, whether or not the GPU's side was recorded.
  bool drives_gpu = false;
  // Its profiler gives up on the GPU when a buffer is full, and need not say so.
  bool may_lose_gpu_records = false;
  // Whether `nodes` lists every event, so that the file can be drawn as TensorFlow's Timeline.
  bool is_step_stats = false;

  // Read only when memory or details are asked for.
  std::vector<Allocation> allocations;
  std::vector<MemoryFailure> memory_failures;
  std::vector<CompiledProgram> programs;        // Those that ran, the largest first.
  std::optional<bool> has_expandable_segments;  // PyTorch's setting, where the file tells.
  std::vector<Variable> variables;
  std::vector<Node> nodes;  // In the file's order.
  std::vector<Tensor> tensors;
  // Read only when details are asked for.
  std::vector<CounterSample> counters;
  std::vector<Mark> marks;
  std::vector<std::pair<std::string, std::string>> metadata;  // Keys and their values as JSON.

  PythonProgram python;
  std::vector<ProducerNote> notes;
  std::vector<Warning> warnings;

  // Derived.
  std::vector<Step> steps;
  std::vector<PythonSample> pauses;  // The evaluations and checkpoints that were cut out of steps.
  OpId earlier_op = kNone;           // kEarlierWork, if there is any.

  // Where its time zero is drawn.
  WideDuration drawn_offset() const { return offset + shift.value_or(WideDuration()); }
  const Label& label_of(const Track& track, EventIndex event) const {
    return labels[track.label[event]];
  }
  const Label& label_of(EventRef event) const { return label_of(tracks[event.track], event.index); }
  Interval interval_of(EventRef event) const { return tracks[event.track].interval(event.index); }
  // These two take device work.
  bool is_earlier(const Track& track, EventIndex work) const {
    return earlier_op != kNone && track.origin[work].op == earlier_op;
  }
  bool is_in_graph(const Track& track, EventIndex work) const {
    const EventRef launch = track.origin[work].launch;
    return label_of(track, work).work.in_graph || (launch && label_of(launch).work.in_graph);
  }
  const std::string& host_of(const Device& device) const {
    return device.task.empty() ? host : device.task;
  }
};

}  // namespace opscope
