#include "import/names/input_stages.h"

#include <re2/re2.h>

namespace opscope {
namespace {

struct StageRule {
  StageRole role;
  NameSet kinds;
};

const StageRule kStageRules[] = {
    {StageRole::kMap, {.exact = {"Map"}}},
    {StageRole::kParallelMap, {.prefixes = {"ParallelMap", "MapAndBatch"}}},
    {StageRole::kFileReader, {.prefixes = {"TFRecord", "TextLine", "FixedLengthRecord", "CSV"}}},
    {StageRole::kInterleave, {.exact = {"FlatMap", "Interleave"}}},
    {StageRole::kGenerator, {.exact = {"Generator"}}},
    {StageRole::kBatch, {.prefixes = {"Batch", "PaddedBatch"}}},
    {StageRole::kShuffle, {.prefixes = {"Shuffle"}}},
    {StageRole::kFilter, {.exact = {"Filter"}}},
    {StageRole::kPrefetch, {.prefixes = {"Prefetch"}}},
};

}  // namespace

std::string_view stage_kind(std::string_view name) {
  return before_first(after_last(name, "::"), "[");
}

std::string_view stage_parent(std::string_view name) {
  const size_t separator = name.rfind("::");
  if (!names::kDatasetStages.has(name) || separator == std::string_view::npos) return {};
  // The inputs of a Zip or a FlatMap hang under "Zip[0]".
  const std::string_view parent = name.substr(0, separator);
  return parent.ends_with(']') ? parent.substr(0, parent.rfind('[')) : parent;
}

StageRole role_of_stage(std::string_view name) {
  for (const auto& [role, kinds] : kStageRules) {
    if (kinds.has(stage_kind(name))) return role;
  }
  return StageRole::kOther;
}

std::string without_rounds(std::string_view name) {
  static const RE2 kRound(R"(((?:Repeat|FlatMap|Interleave)\w*)\[\d+\])");
  std::string merged(name);
  RE2::GlobalReplace(&merged, kRound, "\\1[*]");
  return merged;
}

// It is "_arg_images_0_3", or in older versions "_recv_images_0". Its copies' names hold that.
std::optional<std::string> fed_tensor(std::string_view node) {
  static const RE2 kFeed(R"(_arg_(.+)_\d+_\d+(?:/_\d+)?$|_recv_(.+)_\d+(?:/_\d+)?$)");
  std::string current;
  std::string old;
  if (!RE2::PartialMatch(node, kFeed, &current, &old)) return std::nullopt;
  return current + old;
}

}  // namespace opscope
