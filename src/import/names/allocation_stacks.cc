#include "import/names/allocation_stacks.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text/text.h"

namespace opscope {
namespace {

constexpr size_t kMostStackFrames = 40;
constexpr size_t kLongestFrameName = 200;

// From the folder of installed packages on, or from PyTorch's own in a checkout of it.
std::string_view without_installation(std::string_view file) {
  for (const std::string_view folder :
       {"site-packages/", "dist-packages/", "site-packages\\", "/pytorch/"}) {
    const size_t at = file.rfind(folder);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = file.substr(at + folder.size());
    if (folder != "/pytorch/" || rest.starts_with("torch/")) return rest;
  }
  return file;
}

bool is_pytorchs(std::string_view file) {
  return starts_with_any(
             file, {"torch/", "torch\\", "triton/", "<frozen", "<eval_with_key", "<string>"}) ||
         contains_any(file, {"/torchinductor_", "_opscope_recording/", "opscope/recording/"});
}

void read_native_frame(std::string_view function, StackMeaning& meaning) {
  static const RE2 kOp(
      R"(^at::_ops::([a-z0-9_]+?)(?:_[A-Z]\w*|_dtype\w*|_memory_format|_int|_dim\w*|_device|_other|_low)?::call)");
  if (std::string op; !meaning.has_python && RE2::PartialMatch(function, kOp, &op))
    meaning.op = "aten::" + op;
  if (function.starts_with("torch::autograd::Engine::")) meaning.phase = Phase::kBackward;
}

Phase phase_of_frame(std::string_view file, std::string_view function) {
  if (file.starts_with("torch/autograd/") && contains(function, "backward"))
    return Phase::kBackward;
  if (function == "backward" || function == "recompute_fn") return Phase::kBackward;
  if (file.starts_with("torch/optim/")) return Phase::kOptimizer;
  if (file.starts_with("torch/utils/data/")) return Phase::kInput;
  const bool is_loss =
      file == "torch/nn/functional.py" && contains_any(function, {"loss", "entropy"});
  return equals_any(function, {"forward", "_call_impl"}) || is_loss || contains(function, "loss")
             ? Phase::kForward
             : Phase::kOther;
}

bool makes_weights(std::string_view file, std::string_view function) {
  return (file.starts_with("torch/nn/modules/") &&
          equals_any(function, {"__init__", "_apply", "load_state_dict"})) ||
         (file.starts_with("torch/distributed/fsdp/") && contains(function, "unshard")) ||
         function == "from_pretrained";
}

}  // namespace

StackMeaning meaning_of_stack(std::span<const StackFrame> frames) {
  StackMeaning meaning;
  size_t kept = 0;
  for (const StackFrame& frame : frames) {
    const std::string_view function = frame.function.substr(0, kLongestFrameName);
    std::string_view file =
        frame.file.substr(frame.file.size() - std::min(frame.file.size(), kLongestFrameName));
    if (!file.ends_with(".py") && !file.starts_with('<')) {
      read_native_frame(function, meaning);
      continue;
    }
    file = without_installation(file);
    // The innermost phase wins, but what a backward pass computes again is part of it.
    const Phase phase = phase_of_frame(file, function);
    if (meaning.phase == Phase::kOther || phase == Phase::kBackward || phase == Phase::kInput)
      meaning.phase = phase;
    if (makes_weights(file, function)) meaning.role = MemoryRole::kWeights;
    if (file.ends_with("/cache_utils.py")) meaning.role = MemoryRole::kCache;
    const bool is_innermost = !std::exchange(meaning.has_python, true);
    if (is_pytorchs(file) && !is_innermost) continue;
    const std::string line = fmt::format("{}:{}", file, frame.line);
    if (meaning.source.empty() && !is_pytorchs(file)) meaning.source = line;
    if (kept++ < kMostStackFrames)
      meaning.stack += fmt::format("{}{} {}", is_innermost ? "" : kFrameSeparator, line, function);
  }
  return meaning;
}

MemoryRole role_of_argument(std::string_view path) {
  static const RE2 kOptimizer(
      R"((?i)(^|[^a-z])(opt|optim|optimizer|mu|nu|momentum|moments?|velocity)([^a-z]|$))");
  static const RE2 kCache(R"((?i)cache)");
  static const RE2 kWeights(
      R"((?i)(^|[^a-z])(params?|parameters|weights?|kernel|variables|model|theta)([^a-z]|$))");
  static const RE2 kGradients(R"((?i)^(grads?|gradients?)([^a-z]|$))");
  if (RE2::PartialMatch(path, kOptimizer)) return MemoryRole::kOptimizer;
  if (RE2::PartialMatch(path, kCache)) return MemoryRole::kCache;
  if (RE2::PartialMatch(path, kGradients)) return MemoryRole::kGradients;
  return RE2::PartialMatch(path, kWeights) ? MemoryRole::kWeights : MemoryRole::kUnknown;
}

std::string layer_of_argument(std::string_view path) {
  static const RE2 kKey(R"(\['([^']+)'\])");
  std::vector<std::string> keys;
  re2::StringPiece rest(path);
  for (std::string key; RE2::FindAndConsume(&rest, kKey, &key);) {
    if (key != "params") keys.push_back(key);
  }
  // The last names the array itself.
  if (!keys.empty()) keys.pop_back();
  return join(keys, "/");
}

bool is_mixed_argument(std::string_view name) {
  return name.empty() || contains_any(to_lower(name), {"state", "args", "carry"});
}

bool is_unfused_loss(std::string_view op, std::string_view stack) {
  return !contains_any(stack, {"liger", "fused", "chunk"}) &&
         (contains_any(op, {"cross_entropy", "log_softmax"}) || contains(stack, "cross_entropy"));
}

}  // namespace opscope
