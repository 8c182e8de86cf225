#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "import/names/fields.h"
#include "import/names/hlo.h"
#include "import/names/meaning.h"
#include "model/builder.h"

namespace opscope {

// What kind of events a line of an XSpace, or of the JSON made from one, holds.
enum class LineType : std::uint8_t {
  kHost,
  kGpuStream,
  kTpuOps,
  kTpuPrograms,
  kTpuSteps,
  kDrawnOnly
};

struct LinePlacement {
  LineType type;
  Track::Role role;
};

// "GPU:0" for "/device:GPU:0", "CPU:0" for any host plane; empty for a plane of neither.
std::string device_of_plane(std::string_view plane);
LinePlacement place_line(std::string_view plane, std::uint32_t line_id, std::string_view line);

// Interprets the events of the tracer that TensorFlow 2 and JAX share. Safe across threads.
class TraceMeEvents {
 public:
  explicit TraceMeEvents(ProfileBuilder& builder) : builder_(builder) {}

  HloModules& hlo_modules() { return hlo_modules_; }

  Meaning interpret(LineType line, std::string_view name, const Fields& fields);

  Allocation allocation(std::string_view name, const Fields& fields);

  // Whether the host calls a GPU's driver or allocates its memory.
  bool drives_gpu() const { return drives_gpu_; }

  // Sets what only the whole file tells: the framework, and whether it drove a GPU.
  void finish();

 private:
  void describe_host_event(const Fields& fields, LabelSpec& spec);
  void describe_gpu_event(const Fields& fields, LabelSpec& spec);
  void attribute_instruction(std::string_view instruction, const Fields& fields, LabelSpec& spec);

  ProfileBuilder& builder_;
  HloModules hlo_modules_;
  std::atomic<bool> drives_gpu_ = false;
  std::atomic<bool> sends_tensors_ = false;
  std::atomic<bool> runs_jax_ = false;
  std::atomic<bool> runs_without_graphs_ = false;
};

}  // namespace opscope
