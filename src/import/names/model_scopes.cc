#include "import/names/model_scopes.h"

#include <re2/re2.h>

#include "base/text/text.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

// The frameworks' own, which stand for no part of the model.
const NameSet kFrameworkLabels{
    .prefixes = {"Optimizer.", "## Call CompiledFxGraph", "DistributedDataParallel.",
                 "FSDP::", "FullyShardedDataParallel.", "Torch-Compiled Region", "TorchDynamo ",
                 "[pl]", "(outside the steps)", "enumerate(", "Pregraph bytecode", "AOTDispatcher ",
                 "nccl"}};

// Parts of a path that are control flow, a call or one function of the framework, and no layer.
const NameSet kPlumbingScopes{
    .exact = {"while", "body", "cond", "checkpoint", "remat", "rematted_computation", "closed_call",
              "core_call", "shard_map", "gradient_tape", "gradients", "training", "scan",
              "convolution", "batchnorm", "moments", "Tensordot", "einsum"},
    .prefixes = {"jit(", "pjit(", "pmap(", "branch_", "custom_jvp", "custom_vjp", "gradients_",
                 "while_", "cond_"},
    .suffixes = {"_grad"},
    .parts = {"PartitionedCall", "->"}};

std::string_view without_counter(std::string_view name) {
  const size_t mark = name.rfind('_');
  return mark != std::string_view::npos && parse_number<unsigned>(name.substr(mark + 1))
             ? name.substr(0, mark)
             : name;
}

bool is_optimizer_scope(std::string_view part) {
  return equals_any(
      to_lower(without_counter(part)),
      {"adam", "adamw", "nadam", "adamax", "sgd", "rmsprop", "adagrad", "adadelta", "adafactor",
       "lamb", "lion", "ftrl", "momentum", "gradientdescent", "optimizer"});
}

// "Net" for "transpose(jvp(Net))".
std::string_view without_transforms(std::string_view part) {
  while (starts_with_any(part, {"transpose(", "jvp(", "vmap("}) && part.ends_with(')')) {
    part.remove_suffix(1);
    part.remove_prefix(part.find('(') + 1);
  }
  return part;
}

}  // namespace

ModelScope scope_of_range(std::string_view name, bool is_label) {
  if (name.starts_with(kModuleFrame)) {
    // `record` writes "Linear encoder.fc", and PyTorch's stacks "Linear_3".
    name.remove_prefix(kModuleFrame.size());
    const std::string_view type = before_first(name, " ");
    const bool has_path = type.size() < name.size();
    return {Phase::kForward, std::string(has_path ? name.substr(type.size() + 1) : name),
            std::string(has_path ? type : without_counter(type))};
  }
  if (names::kGradientOps.has(name)) return {Phase::kBackward};
  if (name.starts_with("Optimizer.step")) return {Phase::kOptimizer};
  if (name.starts_with("DistributedDataParallel.forward")) return {Phase::kForward};
  if (!is_label || kFrameworkLabels.has(name)) return {};
  std::string word = to_lower(name);
  std::erase_if(word, [](char c) { return !is_lower(c); });
  const Phase phase = equals_any(word, {"forward", "fwd"})               ? Phase::kForward
                      : equals_any(word, {"backward", "bwd"})            ? Phase::kBackward
                      : equals_any(word, {"optimizer", "optimizerstep"}) ? Phase::kOptimizer
                                                                         : Phase::kOther;
  return {phase, std::string(name)};
}

ModelScope scope_of_op(std::string_view name) {
  // A JAX primitive's parameters can hold slashes of their own.
  if (name.ends_with(']')) name = name.substr(0, name.rfind('['));
  ModelScope scope;
  const bool is_gradient = names::kGradientOps.has(name);
  std::vector<std::string_view> parts = split(name, "/");
  if (parts.empty()) return scope;
  // TensorFlow calls the copy of an op's output "op/_4".
  if (parts.size() > 1 && parts.back().starts_with('_') &&
      parse_number<int>(parts.back().substr(1)))
    parts.pop_back();
  parts.pop_back();
  for (const std::string_view whole : parts) {
    const std::string_view part = without_transforms(whole);
    if (is_optimizer_scope(part) && !is_gradient) return {Phase::kOptimizer};
    if (part.empty() || kPlumbingScopes.has(part) || is_optimizer_scope(part)) continue;
    scope.path.append(scope.path.empty() ? "" : "/").append(part);
  }
  if (!scope.path.empty() || contains(name, "jvp(")) scope.phase = Phase::kForward;
  if (is_gradient) scope.phase = Phase::kBackward;
  return scope;
}

std::string_view type_of_scope(std::string_view path) {
  return without_counter(after_last(path, "/"));
}

bool is_framework_function(std::string_view callee) {
  return starts_with_any(
      callee, {"torch/", "jax/", "jaxlib/", "tensorflow/", "keras/", "tf_keras/", "flax/", "optax/",
               "transformers/", "accelerate/", "lightning/", "pytorch_lightning/", "deepspeed/",
               "_opscope_recording/", "recording/", "opscope/"});
}

PythonCause cause_in_frame(std::string_view frame) {
  static const RE2 kWaits(
      R"(^(<built-in \w+ |\$\S+ )(sleep|acquire|poll|select|recv|recv_into|read|fsync|waitpid)\b)");
  if (frame == "<built-in function collect>" || frame == "$gc collect") return PythonCause::kGc;
  return RE2::PartialMatch(frame, kWaits) ? PythonCause::kBlocked : PythonCause::kCode;
}

}  // namespace opscope
