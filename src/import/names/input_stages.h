#pragma once

#include <optional>
#include <string>

#include "import/names/name_set.h"

namespace opscope {

// The stages of an input pipeline. One of tf.data is named by its path from the root.

namespace names {
const NameSet kDatasetStages{.prefixes = {"Iterator::"}};
// Waits for a DataLoader that has workers.
const NameSet kWorkerLoaders{.parts = {"_MultiProcessing"}};
}  // namespace names

// "Map" for "Iterator::Root::BatchV2::Map", "TFRecord" for "...::FlatMap[0]::TFRecord".
std::string_view stage_kind(std::string_view name);

// The stage that consumes this one's elements, as far as the name tells.
std::string_view stage_parent(std::string_view name);

enum class StageRole : std::uint8_t {
  kOther,
  kMap,
  kParallelMap,
  kFileReader,
  kInterleave,
  kGenerator,
  kBatch,
  kShuffle,
  kFilter,
  kPrefetch,
};

StageRole role_of_stage(std::string_view name);

// A stage opens a newly numbered input for each epoch or file, and those are all one stage.
// The numbered inputs of a Zip or a Concatenate are different ones.
std::string without_rounds(std::string_view name);

// The tensor that a session's node feeds, or copies after feeding; nothing for any other node.
std::optional<std::string> fed_tensor(std::string_view node);

}  // namespace opscope
