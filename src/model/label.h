#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "base/text/string_pool.h"

namespace opscope {

using LabelId = std::uint32_t;
using OpId = std::uint32_t;

// No event, op, step or device.
constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

// Stands for the op of device work that has none.
constexpr std::string_view kNoOp = "(no op)";
// The op of work that was queued before the recording began.
constexpr std::string_view kEarlierWork = "(before the capture)";

// What an event is, in terms that hold for every framework.
enum class Kind : std::uint8_t {
  kOther,
  kOp,
  kStepMarker,
  kCall,       // The program calls a compiled function or runs a session.
  kEager,      // It has the framework run one op.
  kPython,     // A Python frame, or a range that the program named.
  kInputWait,  // A consumer waits for its next batch.
  kIterator,   // A stage of the input pipeline.
  kPipeline,   // Other work on the pipeline's behalf.
  kCompile,
  kLoading,   // The driver loads a kernel's code on its first use.
  kProfiler,  // The profiler starts, stops or empties its buffers.
  kLaunch,    // A driver call, which may start device work.
  kWait,      // For a device, a stream or a tensor.
  kExchange,  // A host thread communicates with other processes.
  kProgram,   // A compiled program on a device; spans its work.
  // Device work, from here on.
  kKernel,
  kCollective,
  kCopy,
};

constexpr bool is_work(Kind kind) { return kind >= Kind::kKernel; }

constexpr std::string_view name_of(Kind kind) {
  constexpr std::array kNames{"other",   "op",         "step",       "call",     "eager",
                              "python",  "input_wait", "iterator",   "pipeline", "compile",
                              "loading", "profiler",   "launch",     "wait",     "exchange",
                              "program", "kernel",     "collective", "copy"};
  return kNames[static_cast<std::size_t>(kind)];
}

enum class StepKind : std::uint8_t { kUnknown, kTrain, kEval, kPrefill, kDecode, kMixed };

constexpr bool is_serving(StepKind kind) { return kind >= StepKind::kPrefill; }

// Empty when unknown.
constexpr std::string_view name_of(StepKind kind) {
  constexpr std::array kNames{"", "train", "eval", "prefill", "decode", "mixed"};
  return kNames[static_cast<std::size_t>(kind)];
}

enum class KernelKind : std::uint8_t {
  kOther,
  kMatmul,
  kAttention,
  kConvolution,
  kNormalization,
  kElementwise,
  kReduction,
  kCommunication,
};

constexpr std::string_view name_of(KernelKind kind) {
  constexpr std::array kNames{"other",         "matmul",      "attention", "convolution",
                              "normalization", "elementwise", "reduction", "communication"};
  return kNames[static_cast<std::size_t>(kind)];
}

enum class CollectiveKind : std::uint8_t {
  kOther,
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kAllToAll,
  kBroadcast,
  kSendRecv,
  kBarrier,
};

constexpr std::string_view name_of(CollectiveKind kind) {
  constexpr std::array kNames{"other",      "all_reduce", "all_gather", "reduce_scatter",
                              "all_to_all", "broadcast",  "send_recv",  "barrier"};
  return kNames[static_cast<std::size_t>(kind)];
}

enum class CopyKind : std::uint8_t {
  kUnknown,
  kHostToDevice,
  kDeviceToHost,
  kDeviceToDevice,
  kHostToHost,
  kMemset,
};

// How a kernel was launched. Zeros are unknown.
struct LaunchShape {
  std::array<std::uint32_t, 3> grid{};
  std::array<std::uint32_t, 3> block{};
  std::uint32_t registers = 0;
  std::uint64_t shared_bytes = 0;

  auto operator<=>(const LaunchShape&) const = default;
};

struct WorkDetails {
  LaunchShape shape;
  std::optional<double> occupancy;
  KernelKind kind = KernelKind::kOther;
  CollectiveKind collective = CollectiveKind::kOther;
  std::optional<bool> tensor_core;
  bool misses_tensor_cores = false;  // Matrix math in float32, which they would run faster.
  bool is_unaligned = false;  // The variant of a matmul for sizes that the fast ones cannot take.
  bool is_generic = false;   // One of a framework's all-purpose kernels, each of which runs one op.
  bool in_graph = false;     // Part of a CUDA graph; on a host, the launch of one.
  bool is_pageable = false;  // A copy to or from host memory that is known not to be pinned.
  CopyKind copy_kind = CopyKind::kUnknown;
  // A collective's whole buffer if `group_size` is stated too, and else what this member puts in.
  std::optional<std::int64_t> bytes;
  std::int32_t group_size = 0;
  std::int32_t peer = -1;  // Of a send or a receive, within its group.
  bool is_send = false;
  std::optional<std::int64_t> awaited_stream;  // Where one stream waits for another.

  bool operator==(const WorkDetails&) const = default;
};

// The arithmetic of one execution. Zeros are unknown.
struct OpCost {
  bool is_matrix_op = false;  // A matmul, a convolution or attention.
  std::uint8_t element_bytes = 0;
  double flops = 0;
  double bytes = 0;  // The least that it must read and write.

  bool operator==(const OpCost&) const = default;
};

struct Op {
  StringId name = 0;
  StringId type = 0;
};

// All that equal events share. Readers work it out once per label, never per event.
struct Label {
  StringId name = 0;
  StringId category = 0;
  Kind kind = Kind::kOther;
  // On a host, the op that the event runs. On a device, the op that the file says it belongs to.
  OpId op = kNone;
  // Stands in for the op of its device work, where that has none that says what it is.
  OpId fallback_op = kNone;
  // Set when the event is one of several compiled instructions that make up its op:
  // "program/instruction".
  StringId instruction = 0;
  // What a step marker says of its step.
  std::optional<std::int64_t> step_number;
  StepKind step_kind = StepKind::kUnknown;
  std::optional<std::int64_t> step_tokens;
  bool runs_serially = false;  // A stage of the input pipeline that could run in parallel.
  StringId group = 0;          // A collective's process group.
  StringId message_type = 0;   // What it sends: "bfloat16".
  WorkDetails work;
  StringId shapes = 0;  // Of its input tensors: "float[32,784];float[784,10]".
  StringId source = 0;  // The user's own line: "train.py:46".
  OpCost cost;

  bool operator==(const Label&) const = default;
};

}  // namespace opscope
