#include "import/names/op_types.h"

namespace opscope::names {
namespace {

// PyTorch has too many ops that only make views to list those, so this lists the ones that work.
const NameSet kComputingAtenOps{
    .exact = {"add",      "sub",         "mul",    "div",     "pow",     "exp",       "log",
              "sqrt",     "tanh",        "sin",    "cos",     "sigmoid", "relu",      "gelu",
              "clamp",    "clamp_min",   "abs",    "sum",     "mean",    "var",       "std",
              "max",      "min",         "argmax", "argmin",  "cumsum",  "topk",      "cat",
              "_cat",     "gather",      "where",  "nonzero", "eq",      "ne",        "lt",
              "le",       "gt",          "ge",     "fill",    "uniform", "bernoulli", "random",
              "randperm", "multinomial", "triu",   "tril"},
    .parts = {"convolution", "conv2d", "mm",     "norm",         "softmax", "pool",   "embedding",
              "upsample",    "sort",   "unique", "index",        "scatter", "masked", "linalg",
              "fft",         "dist",   "loss",   "grid_sampler", "einsum",  "foreach"}};

// They are meant to run where their variable is.
const NameSet kOpsBesideVariables{.parts = {"Apply", "Gather", "Scatter"}};
// TensorFlow's ops that compute nothing, or exist only on a host.
const NameSet kBookkeepingOps{
    .exact = {"NoOp",         "Const",   "HostConst",      "Reshape",  "Squeeze",
              "ExpandDims",   "Size",    "Rank",           "Switch",   "Merge",
              "Enter",        "Exit",    "NextIteration",  "LoopCond", "If",
              "StatelessIf",  "While",   "StatelessWhile", "Case",     "StatelessCase",
              "StopGradient", "Bitcast", "Placeholder",    "Unstage"},
    .parts = {"Var",      "Resource", "Assign", "Identity", "Shape",    "Call",        "Summary",
              "Iterator", "Dataset",  "Queue",  "Stage",    "Optional", "TensorArray", "TensorList",
              "Xla",      "Assert",   "Print",  "Save",     "Restore",  "Collective",  "Eager"}};

}  // namespace

std::vector<bool> ops_among(const Profile& profile, const NameSet& types) {
  std::vector<bool> found;
  found.reserve(profile.ops.size());
  for (const Op& op : profile.ops) found.push_back(types.has(profile.strings[op.type]));
  return found;
}

OpRole role_of_op(Framework framework, std::string_view type) {
  if (framework == Framework::kPyTorch) {
    if (!kAtenOps.has(type)) return OpRole::kNone;
    if (type.ends_with('_')) type.remove_suffix(1);
    return kComputingAtenOps.has(after_last(type, "::")) ? OpRole::kComputes : OpRole::kNone;
  }
  if (type.empty() || !is_upper(type.front())) return OpRole::kNone;
  if (kOpsBesideVariables.has(type)) return OpRole::kFollowsVariable;
  return kBookkeepingOps.has(type) ? OpRole::kNone : OpRole::kComputes;
}

}  // namespace opscope::names
