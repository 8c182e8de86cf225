#include "features/input/findings/input_fixes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/text/text.h"
#include "base/text/units.h"

namespace opscope {
namespace {

struct StageRemedy {
  StageRole role;
  std::string_view cause;
  std::string_view advice;
  std::string_view code;
};

constexpr StageRemedy kStageRemedies[] = {
    {StageRole::kMap, "it runs on one thread", "Run the function on several elements at once.",
     "ds = ds.map(f, num_parallel_calls=tf.data.AUTOTUNE)"},
    {StageRole::kParallelMap, "its function is slow, or too few calls run at once",
     "Raise the parallelism. If it is high already, make the function cheaper: avoid "
     "tf.py_function, map after batch(), or cache() its results.",
     "ds = ds.map(f, num_parallel_calls=tf.data.AUTOTUNE)"},
    {StageRole::kFileReader, "reading files is slow",
     "Read several files at once, or copy them to a local disk.",
     "ds = files.interleave(tf.data.TFRecordDataset, num_parallel_calls=tf.data.AUTOTUNE)"},
    {StageRole::kInterleave, "it opens and reads its inputs one at a time", "Read several at once.",
     "ds = ds.interleave(f, num_parallel_calls=tf.data.AUTOTUNE)"},
    {StageRole::kGenerator, "a Python generator makes the elements, on one thread",
     "Let the generator yield only file names or indices, and do the work in a map.",
     "ds = ds.map(load, num_parallel_calls=tf.data.AUTOTUNE)"},
    {StageRole::kBatch, "it copies elements into batches on one thread",
     "Build several batches at once.",
     "ds = ds.batch(batch_size, num_parallel_calls=tf.data.AUTOTUNE)"},
    {StageRole::kShuffle, "it fills and draws from its buffer",
     "Shuffle file names or indices, before decoding, and keep the later buffer small.",
     "ds = ds.shuffle(1000)"},
    {StageRole::kFilter, "it tests elements one at a time",
     "Filter once, early, and keep the result.", "ds = ds.filter(keep).cache()"},
};

InputRemedy remedy_for_pipeline(const InputFacts& input, const std::string& slowest) {
  const bool prefetches = std::ranges::any_of(input.stages, [](const auto& stage) {
    return role_of_stage(stage.first) == StageRole::kPrefetch;
  });
  WideDuration blocked{};
  for (const auto& [name, stage] : input.stages) blocked += stage.blocking;
  const StageRole role = role_of_stage(slowest);
  const StageRemedy* remedy = std::ranges::find(kStageRemedies, role, &StageRemedy::role);
  const bool has_remedy = remedy != std::end(kStageRemedies);

  if (role == StageRole::kPrefetch && !input.has_inputs(slowest)) {
    return {
        "The prefetch buffer runs empty. The stages that fill it were not recorded: their call "
        "began before the profiler did, as when a shuffle buffer first fills.",
        "Profile a few later steps. If those wait too, decode in parallel.\n"
        "  ds = ds.map(f, num_parallel_calls=tf.data.AUTOTUNE)"};
  }
  const std::string slow =
      fmt::format("The slow stage is {} ({} of the wait)", stage_kind(slowest),
                  format_share(share(input.stages.at(slowest).blocking, blocked)));
  constexpr std::string_view kPrefetch = "\n  ds = ds.prefetch(tf.data.AUTOTUNE)  # last";
  if (!prefetches && (!has_remedy || role == StageRole::kParallelMap)) {
    return {slow + ", and nothing prefetches: it starts on a batch only when the model asks.",
            fmt::format("Prepare batches while the model runs.{}", kPrefetch), true};
  }
  if (!has_remedy) {
    return {slow + ".",
            "Keep its results, if they are the same in every epoch.\n  ds = ds.cache()"};
  }
  return {
      fmt::format("{}: {}{}.", slow, remedy->cause, prefetches ? "" : ", and nothing prefetches"),
      fmt::format("{}\n  {}{}", remedy->advice, remedy->code, prefetches ? "" : kPrefetch)};
}

InputRemedy remedy_for_data_loader(std::string_view wait, double wait_ratio) {
  if (names::kWorkerLoaders.has(wait)) {
    return {"The DataLoader's workers cannot keep up.",
            "Add workers, up to the number of cores, and keep them between epochs. If that is not "
            "enough, make __getitem__ cheaper, or move its transforms to the GPU.\n"
            "  DataLoader(dataset, ..., num_workers=os.cpu_count(), persistent_workers=True)"};
  }
  // Enough to load a batch in the time of a step, with one to spare.
  const double workers = std::clamp(std::ceil(wait_ratio) + 1, 2.0, 16.0);
  return {"The DataLoader has no workers, so each batch is loaded while the model stands still.",
          fmt::format("Load batches in other processes, ahead of time.\n"
                      "  DataLoader(dataset, ..., num_workers={:g}, persistent_workers=True)",
                      workers)};
}

}  // namespace

InputRemedy remedy_for(const InputFacts& input, Framework framework, double wait_ratio) {
  const std::string slowest = input.bottleneck();
  if (names::kDatasetStages.has(slowest)) return remedy_for_pipeline(input, slowest);
  if (framework == Framework::kPyTorch) return remedy_for_data_loader(slowest, wait_ratio);
  const std::string code =
      framework == Framework::kTensorFlow1
          ? "\n  ds = ds.map(f, num_parallel_calls=8).batch(batch_size).prefetch(2)"
          : "\n  ds = ds.map(f, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)";
  if (!slowest.empty() && input.stages.at(slowest).is_queue) {
    return {fmt::format("The queue behind {} runs empty.", slowest),
            "Give the queue more threads (num_threads=), or replace it with tf.data." + code};
  }
  return {"The profile does not show the pipeline's stages, so the slow one is unknown.",
          "Decode in parallel, and prepare batches while the model runs." + code};
}

}  // namespace opscope
