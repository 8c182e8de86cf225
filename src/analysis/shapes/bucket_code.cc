#include "analysis/shapes/bucket_code.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"

namespace opscope {
namespace {

// What differs between the frameworks' modules.
struct CodeDialect {
  std::string_view imports;
  std::string_view set_up;
  std::string_view pad;
  std::string_view zeros;
  std::string_view batching;
};

constexpr std::string_view kBucketModule = R"({imports}

BUCKETS = [{buckets}]
AXES = {axes}  # The axes of a batch that vary.
{set_up}

def pad_to_bucket(x):
    """Pads a batch with zeros to the first bucket that holds it. Call it outside the step."""
    for bucket in BUCKETS:
        extra = {{axis: size - x.shape[axis] for axis, size in zip(AXES, bucket)}}
        if min(extra.values()) >= 0:
            return {pad}
    raise ValueError(f"no bucket holds shape {{x.shape}}")


def warm_up(step, x, *rest):
    """Calls step(zeros, *rest) for each bucket, given any batch. A training step learns from it."""
    for bucket in BUCKETS:
        sizes = dict(zip(AXES, bucket))
        shape = [sizes.get(axis, size) for axis, size in enumerate(x.shape)]
        step({zeros}, *rest)
{batching})";

constexpr std::string_view kBatchWithTfData = R"(

def batch_by_bucket(dataset, batch_size):
    """Takes the place of dataset.batch(). Pads the first tensor of each (x, ...) element."""
    buckets, axes = tf.constant(BUCKETS), [axis - 1 for axis in AXES]

    def pad(x, *rest):
        size = tf.gather(tf.shape(x), axes)
        index = tf.where(tf.reduce_all(size <= buckets, axis=1))[0, 0]
        extra = tf.scatter_nd([[axis] for axis in axes], buckets[index] - size, [tf.rank(x)])
        return index, (tf.pad(x, tf.stack([0 * extra, extra], axis=1)), *rest)

    def batch(_, window):
        return window.map(lambda _, element: element).batch(batch_size, drop_remainder=True)

    return dataset.map(pad).group_by_window(lambda index, _: index, batch, batch_size)
)";

constexpr std::string_view kBatchInPython = R"(

def batch_by_bucket(samples, batch_size):
    """Yields full batches from (x, ...) samples, with each x padded to its bucket."""
    waiting = {}
    for x, *rest in samples:
        x = pad_to_bucket(x[None])[0]
        waiting.setdefault(x.shape, []).append((x, *rest))
        if len(waiting[x.shape]) == batch_size:
            yield tuple(STACK(column) for column in zip(*waiting.pop(x.shape)))
)";

// np.pad, since jnp.pad would itself be compiled for every size.
constexpr CodeDialect kJaxDialect{"import numpy as np", "",
                                  "np.pad(x, [(0, extra.get(axis, 0)) for axis in range(x.ndim)])",
                                  "np.zeros(shape, x.dtype)", kBatchInPython};

constexpr CodeDialect kPyTorchDialect{
    "import torch",
    "\n# Past this many shapes, torch.compile leaves a function uncompiled.\n"
    "config = torch._dynamo.config\n"
    "config.cache_size_limit = max(config.cache_size_limit, len(BUCKETS) + 1)\n",
    "torch.nn.functional.pad(\n"
    "                x, [n for axis in reversed(range(x.ndim)) for n in (0, extra.get(axis, 0))]\n"
    "            )",
    "x.new_zeros(shape)", kBatchInPython};

constexpr CodeDialect kTensorFlowDialect{
    "import tensorflow as tf", "",
    "tf.pad(x, [(0, extra.get(axis, 0)) for axis in range(len(x.shape))])",
    "tf.zeros(shape, x.dtype)", kBatchWithTfData};

template <class Numbers>
std::string python_tuple(const Numbers& numbers) {
  return fmt::format("({}{})", fmt::join(numbers, ", "), numbers.size() == 1 ? "," : "");
}

}  // namespace

std::string bucket_code(const BucketPlan& plan, const std::vector<int>& axes, Framework framework) {
  const bool is_pytorch = framework == Framework::kPyTorch;
  const bool is_numpy = framework == Framework::kJax || framework == Framework::kOnnxRuntime;
  const CodeDialect& dialect =
      is_pytorch ? kPyTorchDialect : (is_numpy ? kJaxDialect : kTensorFlowDialect);
  std::vector<std::string> buckets;
  buckets.reserve(plan.buckets.size());
  for (const Bucket& bucket : plan.buckets) {
    const auto* const first = bucket.size.data();
    buckets.push_back(python_tuple(std::vector(first, first + axes.size())));
  }
  // Single samples lack the batch's axis, so they cannot be padded along it.
  const std::string batching =
      axes.front() == 0 ? ""
                        : replace_all(dialect.batching, "STACK",
                                      is_pytorch ? "torch.utils.data.default_collate" : "np.stack");
  return fmt::format(fmt::runtime(kBucketModule), fmt::arg("imports", dialect.imports),
                     fmt::arg("buckets", join(buckets, ", ")), fmt::arg("axes", python_tuple(axes)),
                     fmt::arg("set_up", dialect.set_up), fmt::arg("pad", dialect.pad),
                     fmt::arg("zeros", dialect.zeros), fmt::arg("batching", batching));
}

}  // namespace opscope
