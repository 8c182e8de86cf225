
#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/info/info.h"
#include "features/inventory.h"

namespace opscope {
namespace {

const ProducerNote* note_about(const Inventory::File& file, ProducerNote::Topic topic) {
  const auto note = std::ranges::find(file.notes, topic, &ProducerNote::topic);
  return note == file.notes.end() ? nullptr : &*note;
}

std::string fix_for_failed_tracing(Framework framework) {
  const std::string_view own_step =
      framework == Framework::kPyTorch
          ? "Ask for the GPU's side: profile(activities=[ProfilerActivity.CPU, "
            "ProfilerActivity.CUDA]). If you did, "
          : "Most often ";
  return fmt::format(
      "{}CUPTI, NVIDIA's tracing library, was not found or was refused. Ask the job's log, or the "
      "machine that ran it, for the cause and the fix:\n"
      "  opscope doctor --log job.log\n"
      "  opscope doctor",
      own_step);
}

std::string fix_for_unused_gpu(Framework framework) {
  if (framework == Framework::kPyTorch) {
    return "If the model should run there, move it and each batch:\n"
           "  model.to(\"cuda\"); batch = batch.to(\"cuda\")";
  }
  if (framework == Framework::kJax) {
    return "If the model should run there, check that JAX sees it:\n  print(jax.devices())";
  }
  if (framework == Framework::kUnknown) {
    return "If the program should run there, record it while it has work to do.";
  }
  return "If the model should run there, see where TensorFlow puts its ops:\n"
         "  print(tf.config.list_physical_devices(\"GPU\"))\n"
         "  tf.debugging.set_log_device_placement(True)";
}

std::vector<Finding> find_no_gpu_events(const Context& context) {
  const auto& inventory = context.facts.get<Inventory>();
  std::vector<const Inventory::File*> untraced;
  const ProducerNote* failure = nullptr;
  for (const Inventory::File& file : inventory.files) {
    const ProducerNote* note = note_about(file, ProducerNote::Topic::kGpuTracingFailed);
    if (file.has_unused_gpu && (file.drives_gpu || note != nullptr)) untraced.push_back(&file);
    if (file.has_unused_gpu && note != nullptr) failure = note;
  }
  if (!untraced.empty()) {
    const std::string where = untraced.size() == inventory.files.size()
                                  ? ""
                                  : fmt::format(" in {} of {}", untraced.size(),
                                                count_of(std::ssize(inventory.files), "file"));
    return {{.id = "no-gpu-events",
             .severity = Severity::kHigh,
             .subject = "tracing failed",
             .title = fmt::format("The GPU's work was not recorded{}", where),
             .fix = failure != nullptr && failure->met_another_profiler
                        ? "CUPTI takes one client. Run without Nsight, cuda-gdb or the framework's "
                          "own profiler."
                        : fix_for_failed_tracing(inventory.framework()),
             .evidence = {{failure != nullptr
                               ? "The profiler noted: " + failure->text
                               : "The host sends work to a GPU, yet the profile holds no kernel. "
                                 "Its op times are of launches, not of the work itself.",
                           "devices"}}}};
  }
  // A host of parameter servers or data workers may rightly leave its GPU alone.
  if (!std::ranges::all_of(inventory.files, &Inventory::File::has_unused_gpu)) return {};
  return {{.id = "no-gpu-events",
           .severity = Severity::kMedium,
           .subject = "GPU unused",
           .title = "The machine has a GPU, and the program did not use it",
           .fix = fix_for_unused_gpu(inventory.framework()),
           .evidence = {{"The profile lists a GPU, with no kernel on it and no launch on the host.",
                         "devices"}}}};
}

std::string fix_for_dropped_events(Framework framework, const ProducerNote& note) {
  if (note.is_from_own_tracer) {
    return "Record for a shorter --duration, and point TMPDIR at a folder with room.";
  }
  if (framework == Framework::kPyTorch) {
    return "Record fewer steps:\n"
           "  torch.profiler.profile(schedule=torch.profiler.schedule(wait=1, warmup=1, active=3))";
  }
  return "Record fewer steps; five are enough. If this is a trace.json.gz, open the .xplane.pb "
         "that was written with it, which has no such limit.";
}

std::vector<Finding> find_dropped_events(const Context& context) {
  const auto& inventory = context.facts.get<Inventory>();
  for (const Inventory::File& file : inventory.files) {
    const ProducerNote* note = note_about(file, ProducerNote::Topic::kEventsDropped);
    if (note == nullptr) continue;
    return {{.id = "events-dropped",
             .severity = Severity::kHigh,
             .subject = file.source.path,
             .title = "The profiler dropped events, so totals are too low and idle time too high",
             .fix = fix_for_dropped_events(inventory.framework(), *note),
             .evidence = {{fmt::format("{}: {}", file.source.path, note->text), "files"}}}};
  }
  return {};
}

}  // namespace

Advisor no_gpu_events_advisor() {
  return {.advise = find_no_gpu_events, .also_in = {"steps", "kernels"}};
}

Advisor events_dropped_advisor() { return {.advise = find_dropped_events, .also_in = {"steps"}}; }

}  // namespace opscope
