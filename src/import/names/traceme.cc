#include "import/names/traceme.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/text/text.h"
#include "import/names/allocator_events.h"
#include "import/names/data_types.h"
#include "import/names/eager_ops.h"
#include "import/names/element_bytes.h"
#include "import/names/gpu.h"
#include "import/names/kernel_kinds.h"
#include "import/names/messages.h"
#include "import/names/op_costs.h"
#include "import/names/op_names.h"
#include "import/names/own_track.h"
#include "import/names/pytorch_ranges.h"
#include "import/names/source_lines.h"

namespace opscope {
namespace {

constexpr std::string_view kNvtx = "nvtx";

bool is_derived_line(std::uint32_t id, std::string_view name) {
  constexpr std::uint32_t kFirstDerivedId = 0xdeadbeef;
  constexpr std::uint32_t kDerivedIds = 400;
  return id - kFirstDerivedId < kDerivedIds ||
         starts_with_any(name, {"Steps", "Launch Stats", "TensorFlow Name Scope", "TensorFlow Ops",
                                "Framework Name Scope", "Framework Ops", "XLA Modules", "XLA Ops",
                                "XLA TraceMe", "Source code", "_counters_", kOwnTrack});
}

void set_op(const OpName& op, LabelSpec& spec) {
  spec.op_name = op.name;
  spec.op_type = op.type;
}

bool is_compilation(std::string_view name) {
  static const RE2 kPattern(
      "tf\\.function-graph_building|backend_compile\\w*|trace_to_jaxpr\\w*|lower_\\w+_computation|"
      "\\w*(Compiler|Client|Service)::(Compile\\w*|RunBackend|RunHloPasses)|PJRT_Client_Compile|"
      "XlaCompile\\w*:.*");
  return RE2::FullMatch(name, kPattern);
}

bool is_call(std::string_view name, const Fields& fields) {
  return fields.has(Field::kFunctionCall) || equals_any(name, {"SessionRun", "RunGraph"}) ||
         starts_with_any(name, {"PjitFunction(", "JaxCompiledFunction(", "JaxPmapFunction(",
                                "EagerExecute: __inference_"});
}

bool is_eager_op(std::string_view name, const Fields& fields) {
  if (name == "EagerExecute") return fields[Field::kIsFunction] == "0";
  return name.starts_with("EagerExecute: ") && !name.starts_with("EagerExecute: __");
}

Kind kind_of_runtime_event(std::string_view name, const Fields& fields) {
  if (starts_with_any(name, {"IteratorGetNextOp::", "IteratorGetNextAsOptionalOp::"})) {
    return Kind::kInputWait;
  }
  if (name.starts_with("InstantiatedCapturedFunction::") ||
      equals_any(name,
                 {"PrefetchProduce", "ParallelMapProduce", "MapAndBatchProduce",
                  "ParallelInterleaveProduce", "ParallelBatchProduce", "ParseExampleProduce"})) {
    return Kind::kPipeline;
  }
  if (is_call(name, fields)) return Kind::kCall;
  if (is_eager_op(name, fields)) return Kind::kEager;
  if (name == "np.asarray(jax.Array)" || name.ends_with(" block_until_ready") ||
      contains(name, "BlockHostUntil")) {
    return Kind::kWait;
  }
  if (name.starts_with('$')) {
    const bool is_own =
        starts_with_any(name, {"$profiler.py:", "$profiler_v2.py:"}) &&
        equals_any(after_last(name, " "), {"start_trace", "stop_trace", "start", "stop"});
    return is_own ? Kind::kProfiler : Kind::kPython;
  }
  return is_compilation(name) ? Kind::kCompile : Kind::kOther;
}

Meaning::IdUse id_use_of(std::string_view name) {
  if (equals_any(name, {"FunctionRun", "SessionRun", "RunGraph"}) ||
      name.starts_with("InstantiatedCapturedFunction::Run")) {
    return Meaning::IdUse::kStartsExecutor;
  }
  if (equals_any(name, {"ExecutorState::Process", "ExecutorDoneCallback"}) ||
      starts_with_any(name, {"IteratorGetNextOp::", "IteratorGetNextAsOptionalOp::"})) {
    return Meaning::IdUse::kRunsExecutor;
  }
  return Meaning::IdUse::kNothing;
}

// A TPU op's name is its whole HLO text: "%fusion.3 = f32[8] fusion(...)".
std::string_view instruction_in(std::string_view hlo_text) {
  if (hlo_text.starts_with('%')) hlo_text.remove_prefix(1);
  return before_first(hlo_text, " = ");
}

void describe_tpu_op(std::string_view category, LabelSpec& spec) {
  if (category.starts_with("infeed")) {
    spec.kind = Kind::kInputWait;
  } else if (starts_with_any(category, {"outfeed", "host "})) {
    spec.kind = Kind::kCopy;
  } else if (starts_with_any(category, {"copy-start", "copy-done"})) {
    spec.kind = Kind::kCopy;
    spec.work.copy_kind = CopyKind::kDeviceToDevice;
  } else if (is_collective_instruction(category)) {
    mark_collective(category, spec);
  } else {
    classify_kernel(spec);
    // XLA turns a TPU's matmuls into convolutions.
    if (contains_any(category, {"convolution", "output fusion"})) {
      spec.work.kind =
          contains(spec.op_type, "onv") ? KernelKind::kConvolution : KernelKind::kMatmul;
    }
    spec.work.misses_tensor_cores = false;
  }
  spec.work.tensor_core.reset();
}

// CUPTI's records of overhead can lie among a stream's kernels.
bool is_overhead(std::string_view name, const Fields& fields) {
  return !fields.has(Field::kKernelDetails) &&
         equals_any(name, {"UNKNOWN", "COMPILER", "BUFFER_FLUSH", "INSTRUMENTATION", "RESOURCE",
                           "RUNTIME_TRIGGERED_MODULE_LOADING", "LAZY_FUNCTION_LOADING",
                           "COMMAND_BUFFER_FULL", "ACTIVITY_BUFFER_REQUEST", "UVM_ACTIVITY_INIT"});
}

std::string text_in(const Fields& fields, Field field) {
  return allocation_text(std::string(fields[field]), field);
}

}  // namespace

std::string device_of_plane(std::string_view plane) {
  if (starts_with_any(plane, {"/host:", "Host Threads"})) return "CPU:0";
  static const RE2 kDevice(R"((?:.*/device:)?((?:GPU|TPU):\d+)(?: \(pid \d+\))?)");
  std::string device;
  return RE2::FullMatch(plane, kDevice, &device) ? device : "";
}

LinePlacement place_line(std::string_view plane, std::uint32_t line_id, std::string_view line) {
  const std::string device = device_of_plane(plane);
  if (device.starts_with("TPU")) {
    if (line == "XLA Ops") return {LineType::kTpuOps, Track::Role::kCore};
    if (line == "XLA Modules") return {LineType::kTpuPrograms, Track::Role::kStream};
    if (line == "Steps") return {LineType::kTpuSteps, Track::Role::kStream};
  } else if (!device.empty() && !is_derived_line(line_id, line)) {
    if (device.starts_with("GPU")) return {LineType::kGpuStream, Track::Role::kStream};
    return {LineType::kHost, Track::Role::kThread};
  }
  return {LineType::kDrawnOnly, Track::Role::kMirror};
}

void TraceMeEvents::attribute_instruction(std::string_view instruction, const Fields& fields,
                                          LabelSpec& spec) {
  const std::string_view module = fields[Field::kHloModule];
  if (starts_with_any(module, {"jit_", "pmap_"})) runs_jax_ = true;
  spec.instruction =
      std::string(module).append(fields[Field::kProgramId]).append("/").append(instruction);
  const HloOrigin origin =
      hlo_modules_.origin_of(parse_id(fields[Field::kProgramId]), module, instruction);
  std::optional<OpName> op = origin.op;
  spec.source = is_users_file(fields[Field::kSource]) ? fields[Field::kSource] : origin.source;
  spec.cost = {.flops = std::max(fields.number<double>(Field::kFlops).value_or(0), 0.0),
               .bytes = std::max(fields.number<double>(Field::kBytesAccessed).value_or(0), 0.0)};
  if (spec.cost.flops == 0)
    spec.cost.flops = std::max(fields.number<double>(Field::kModelFlops).value_or(0), 0.0);
  // A library's call runs helpers beside the kernel that does its arithmetic.
  const bool is_helper =
      origin.is_library_call && spec.kind != Kind::kOp &&
      (spec.work.kind == KernelKind::kOther || spec.work.kind > KernelKind::kConvolution);
  if (spec.cost == OpCost() && !is_helper) spec.cost = origin.cost;
  if (spec.shapes.empty()) spec.shapes = origin.shapes;
  if (spec.kind == Kind::kCollective && element_bytes(origin.sent.dtype) > 0) {
    spec.message_type = message_type_named(origin.sent.dtype);
    spec.work.bytes = origin.sent.dimensions.front() * element_bytes(origin.sent.dtype);
  }
  if (!std::isfinite(spec.cost.flops + spec.cost.bytes)) spec.cost = {};
  if (!op && !fields[Field::kName].empty()) {
    op = OpName{fields[Field::kName], type_from_scope(fields[Field::kName])};
  }
  // Beside an hlo_op, tf_op is only the op that ran the whole program.
  if (!op && !fields.has(Field::kHloOp)) op = parse_op_name(fields[Field::kTfOp]);
  set_op(op.value_or(OpName{instruction, type_from_scope(instruction)}), spec);
}

void TraceMeEvents::describe_host_event(const Fields& fields, LabelSpec& spec) {
  if (fields[Field::kEventCategory] == kNvtx) {
    // A range is an op, so that it owns the kernels launched in it. Its name follows no convention.
    spec.category = kNvtx;
    spec.kind = fields.has(Field::kOpName) ? Kind::kOp : Kind::kOther;
    set_op({fields[Field::kOpName], fields[Field::kOp]}, spec);
  } else if (fields.has(Field::kCorrelation)) {
    describe_driver_call(spec);
    drives_gpu_ = true;
  } else if (spec.name.starts_with("NVTX:")) {
    spec.kind = Kind::kPython;
  } else if (contains(spec.name, "CommandBuffer disabled when profiling")) {
    runs_without_graphs_ = true;
  } else if (fields.has(Field::kStepNumber)) {
    spec.kind = Kind::kStepMarker;
    spec.step_number = fields.number(Field::kStepNumber);
  } else if (describe_step_marker(spec)) {
    return;
  } else if (!fields[Field::kHloOp].empty() && !spec.name.starts_with("end: ")) {
    spec.kind = Kind::kOp;
    attribute_instruction(after_last(fields[Field::kHloOp], "::"), fields, spec);
  } else if (const std::optional<OpName> op = parse_op_name(spec.name)) {
    spec.kind = kind_of_op(op->type);
    set_op(*op, spec);
    describe_tensorflow_inputs(fields, spec);
    spec.runs_serially = fields[Field::kParallelism] == "1" && fields[Field::kAutotune] == "false";
    // Only a graph that is split over devices sends tensors.
    if (equals_any(op->type, {"_Send", "_Recv", "_HostSend", "_HostRecv"})) sends_tensors_ = true;
  } else {
    spec.kind = kind_of_runtime_event(spec.name, fields);
    if (starts_with_any(spec.name, {"PjitFunction(", "JaxCompiledFunction("})) runs_jax_ = true;
  }
  if (text_in(fields, Field::kAllocatorName).starts_with("GPU_")) drives_gpu_ = true;
}

void TraceMeEvents::describe_gpu_event(const Fields& fields, LabelSpec& spec) {
  if (fields.has(Field::kMemoryCallDetails)) return;
  if (is_overhead(spec.name, fields)) {
    spec.kind = kind_of_overhead(spec.name);
    return;
  }
  const std::string_view instruction = after_last(fields[Field::kHloOp], "::");
  spec.work.in_graph = fields.number(Field::kGraphId).value_or(0) != 0;
  const bool is_copy = fields.has(Field::kMemcpyDetails) || fields.has(Field::kMemsetDetails) ||
                       names_a_copy(spec.name);
  if (is_copy && !fields.has(Field::kKernelDetails)) {
    const bool is_memset = fields.has(Field::kMemsetDetails);
    spec.kind = Kind::kCopy;
    spec.work.copy_kind = is_memset ? CopyKind::kMemset : copy_kind_in(spec.name);
    spec.work.bytes =
        bytes_in_details(fields[is_memset ? Field::kMemsetDetails : Field::kMemcpyDetails]);
    spec.work.is_pageable = contains(fields[Field::kMemcpyDetails], ":pageable");
  } else {
    classify_kernel(spec);
    if (is_collective_instruction(instruction)) mark_collective(instruction, spec);
    parse_kernel_details(fields[Field::kKernelDetails], spec.work);
  }
  if (!instruction.empty()) {
    attribute_instruction(instruction, fields, spec);
  } else if (const auto annotated = innermost_op(fields[Field::kAnnotation])) {
    set_op(*annotated, spec);
  } else if (const auto named = parse_op_name(fields[Field::kTfOp])) {
    set_op(*named, spec);
  }
  if (instruction.empty()) describe_tensorflow_inputs(fields, spec);
}

Meaning TraceMeEvents::interpret(LineType line, std::string_view name, const Fields& fields) {
  LabelSpec spec{.name = std::string(name)};
  Meaning meaning;
  switch (line) {
    case LineType::kHost:
      describe_host_event(fields, spec);
      if (spec.category == kNvtx) break;
      meaning.id_use = id_use_of(name);
      meaning.is_allocation = equals_any(name, {"MemoryAllocation", "MemoryDeallocation"});
      break;
    case LineType::kGpuStream:
      describe_gpu_event(fields, spec);
      break;
    case LineType::kTpuOps:
      spec.name = instruction_in(name);
      attribute_instruction(instruction_in(name), fields, spec);
      describe_tpu_op(
          fields.has(Field::kHloCategory) ? fields[Field::kHloCategory] : instruction_in(name),
          spec);
      break;
    case LineType::kTpuPrograms:
      spec.kind = Kind::kProgram;
      if (starts_with_any(name, {"jit_", "pmap_"})) runs_jax_ = true;
      break;
    case LineType::kTpuSteps:
      spec.kind = Kind::kStepMarker;
      spec.step_number = parse_number<std::int64_t>(after_last(name, " "));
      break;
    case LineType::kDrawnOnly:
      if (is_overhead(name, fields)) spec.kind = kind_of_overhead(name);
      break;
  }
  meaning.label = builder_.label(spec);
  return meaning;
}

Allocation TraceMeEvents::allocation(std::string_view name, const Fields& fields) {
  std::string allocator = text_in(fields, Field::kAllocatorName);
  if (const auto ordinal = parse_id(fields[Field::kDeviceOrdinal]); ordinal && allocator.empty()) {
    allocator = numbered_allocator(*ordinal);
  }
  const std::optional<int> dtype = fields.number<int>(Field::kDataType);
  const double fragmentation = fields.number<double>(Field::kFragmentation).value_or(-1);
  Allocation allocation{.allocator = builder_.intern(allocator),
                        .address = parse_id(fields[Field::kAddress]),
                        .op = builder_.intern(text_in(fields, Field::kTfOp)),
                        .dtype = builder_.intern(dtype ? data_type_name(*dtype) : ""),
                        .shape = builder_.intern(text_in(fields, Field::kShape))};
  if (fragmentation >= 0 && fragmentation <= 1) allocation.fragmentation = fragmentation;
  for (const Field field : {Field::kAllocationBytes, Field::kRequestedBytes, Field::kInUseBytes,
                            Field::kReservedBytes, Field::kAvailableBytes, Field::kPeakBytes}) {
    set_allocation_size(field, fields.number(field).value_or(-1), allocation);
  }
  finish_allocation(name, allocation);
  return allocation;
}

void TraceMeEvents::finish() {
  name_eager_ops(builder_);
  Profile& profile = builder_.profile();
  if (runs_without_graphs_) {
    profile.notes.push_back(
        {ProducerNote::Topic::kGraphsOff,
         "XLA turned its CUDA graphs off for it, so launches cost more here than in a real run."});
  }
  const bool has_gpu = std::ranges::any_of(profile.devices, &Device::is_gpu);
  profile.drives_gpu = profile.drives_gpu || ((drives_gpu_ || sends_tensors_) && has_gpu);
  const auto is_nvtx = [&](const Label& label) { return profile.strings[label.category] == kNvtx; };
  if (profile.framework != Framework::kUnknown || std::ranges::any_of(profile.labels, is_nvtx)) {
    return;
  }
  const auto is_tensorflow_op = [&](const Op& op) {
    return op.type != 0 && is_upper(profile.strings[op.type].front());
  };
  if (runs_jax_) {
    profile.framework = Framework::kJax;
  } else if (std::ranges::any_of(profile.ops, is_tensorflow_op)) {
    profile.framework = Framework::kTensorFlow;
  }
}

}  // namespace opscope
