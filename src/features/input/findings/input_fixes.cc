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
    {StageRole::kMap, "it runs on one thread", "Run the function on several elements at once.", ""},
    {StageRole::kParallelMap, "it runs in parallel already, and its function is slow",
     "Make the function cheaper: use TensorFlow's ops in place of Python's, or map after batch(). "
     "If "
     "its results are the same in every epoch, keep them.",
     "ds = ds.cache()"},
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

InputRemedy remedy_for_pipeline(const InputFacts& input, const Inventory& inventory,
                                const std::string& slowest) {
  const bool prefetches = std::ranges::any_of(input.stages, [](const auto& stage) {
    return role_of_stage(stage.first) == StageRole::kPrefetch;
  });
  WideDuration blocked{};
  for (const auto& [name, stage] : input.stages) blocked += stage.blocking;
  // TensorFlow fuses a plain map with its batch into a stage that could run in parallel.
  const bool is_plain_map =
      role_of_stage(slowest) == StageRole::kParallelMap && input.stages.at(slowest).runs_serially;
  const StageRole role = is_plain_map ? StageRole::kMap : role_of_stage(slowest);
  const StageRemedy* remedy = std::ranges::find(kStageRemedies, role, &StageRemedy::role);
  const bool has_remedy = remedy != std::end(kStageRemedies);

  if (role == StageRole::kPrefetch && !input.has_inputs(slowest)) {
    return {
        "The prefetch buffer runs empty. The stages that fill it were not recorded: their call "
        "began before the profiler did, as when a shuffle buffer first fills.",
        Advice("Profile a few later steps. If those wait too, decode in parallel.")
            .with("parallel-map", inventory)};
  }
  const std::string slow =
      fmt::format("The slow stage is {} ({} of the wait)", stage_kind(slowest),
                  format_share(share(input.stages.at(slowest).blocking, blocked)));
  if (!prefetches && (!has_remedy || role == StageRole::kParallelMap)) {
    return {slow + ", and nothing prefetches: it starts on a batch only when the model asks.",
            Advice("Prepare batches while the model runs, at the end of the pipeline.")
                .with("prefetch", inventory),
            1};
  }
  if (!has_remedy) {
    return {slow + ".",
            "Keep its results, if they are the same in every epoch.\n  ds = ds.cache()"};
  }
  const bool is_map = role == StageRole::kMap;
  Advice fix(is_map ? std::string(remedy->advice)
                    : fmt::format("{}\n  {}", remedy->advice, remedy->code));
  if (is_map) fix.with("parallel-map", inventory);
  if (!prefetches) fix.with("prefetch", inventory);
  // AUTOTUNE runs no more calls at once than there are cores.
  return {
      fmt::format("{}: {}{}.", slow, remedy->cause, prefetches ? "" : ", and nothing prefetches"),
      fix, is_map ? inventory.files.front().cores : std::nullopt};
}

InputRemedy remedy_for_data_loader(std::string_view wait, const Inventory& inventory,
                                   double wait_ratio) {
  const std::optional<int> cores = inventory.files.front().cores;
  const bool has_workers = names::kWorkerLoaders.has(wait);
  // Enough to load a batch in the time of a step, with one to spare.
  const int enough = static_cast<int>(std::clamp(std::ceil(wait_ratio) + 1, 2.0, 16.0));
  std::string workers =
      has_workers ? "os.cpu_count()" : fmt::format("min({}, os.cpu_count())", enough);
  if (cores) workers = std::to_string(has_workers ? *cores : std::min(enough, *cores));
  if (has_workers) {
    return {"The DataLoader's workers cannot keep up.",
            Advice("Add workers, up to the number of cores. If it has that many, make loading "
                   "cheaper: a recording with no workers shows the slow line.")
                .with("workers", inventory, workers)};
  }
  return {
      "The DataLoader has no workers, so each batch is loaded while the model stands still.",
      Advice("Load batches in other processes, ahead of time.").with("workers", inventory, workers),
      std::min(enough, cores.value_or(enough))};
}

}  // namespace

InputRemedy remedy_for(const InputFacts& input, const Inventory& inventory, double wait_ratio) {
  const Framework framework = inventory.framework();
  const std::string slowest = input.bottleneck();
  if (names::kDatasetStages.has(slowest)) return remedy_for_pipeline(input, inventory, slowest);
  if (framework == Framework::kPyTorch)
    return remedy_for_data_loader(slowest, inventory, wait_ratio);
  const auto with_code = [&](const std::string& text) {
    if (framework == Framework::kTensorFlow1)
      return Advice(text +
                    "\n  ds = ds.map(f, num_parallel_calls=8).batch(batch_size).prefetch(2)");
    return Advice(text).with("parallel-map", inventory).with("prefetch", inventory);
  };
  if (!slowest.empty() && input.stages.at(slowest).is_queue) {
    return {fmt::format("The queue behind {} runs empty.", slowest),
            with_code("Give the queue more threads (num_threads=), or replace it with tf.data.")};
  }
  return {"The profile does not show the pipeline's stages, so the slow one is unknown.",
          with_code("Decode in parallel, and prepare batches while the model runs.")};
}

}  // namespace opscope
