#include "features/shapes/bucket_code.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text/text.h"

namespace opscope {
namespace {

// What differs between the frameworks' modules.
struct CodeDialect {
  std::string_view imports;
  std::string_view set_up;
  std::string_view pad;
  std::string_view warm_up;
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


def bucket_shapes(x):
    for bucket in BUCKETS:
        sizes = dict(zip(AXES, bucket))
        yield [sizes.get(axis, size) for axis, size in enumerate(x.shape)]
{warm_up}{batching})";

constexpr std::string_view kWarmUpByTracing = R"py(

def warm_up(step, x, *rest):
    """Traces step(x, *rest) for each bucket, given any batch. It runs nothing."""
    traced = step if hasattr(step, "get_concrete_function") else tf.function(step)
    for shape in bucket_shapes(x):
        traced.get_concrete_function(tf.zeros(shape, x.dtype), *rest)
)py";

constexpr std::string_view kWarmUpByCompiling = R"py(

def warm_up(step, x, *rest):
    """Compiles step(x, *rest) for each bucket, given any batch. It runs nothing."""
    step = functools.partial(step)
    if not hasattr(step.func, "lower"):
        raise TypeError("warm_up takes a jitted function, or a functools.partial of one")
    for shape in bucket_shapes(x):
        step.func.lower(*step.args, np.zeros(shape, x.dtype), *rest, **step.keywords).compile()
)py";

constexpr std::string_view kWarmUpByRunning = R"py(

def warm_up(step, x, *rest):
    """Calls step(zeros, *rest) for each bucket, given any batch."""
    for shape in bucket_shapes(x):
        step(np.zeros(shape, x.dtype), *rest)
)py";

// PyTorch compiles and tunes only what it runs.
constexpr std::string_view kWarmUpAndRestore = R"py(

def warm_up(step, x, *rest):
    """Calls step(zeros, *rest) for each bucket, given any batch, and undoes what that trained."""

    def live(*kinds):
        return [each for each in gc.get_objects() if issubclass(type(each), kinds)]

    def copy_of(value):
        return value.detach().to("cpu", copy=True) if torch.is_tensor(value) else value

    tensors = {buffer for module in live(torch.nn.Module) for buffer in module.buffers(False)}
    tensors.update(live(torch.nn.Parameter))
    optimizers = live(torch.optim.Optimizer)
    tensors.update(p for each in optimizers for group in each.param_groups for p in group["params"])
    saved = [
        (tensor, copy_of(tensor), copy_of(tensor.grad) if tensor.is_leaf else None)
        for tensor in tensors
        if not (torch.nn.parameter.is_lazy(tensor) or tensor.is_meta)
        and not isinstance(tensor, torch._subclasses.FakeTensor)
    ]
    buffers = [(module._buffers, dict(module._buffers)) for module in live(torch.nn.Module)]
    scaler = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)
    owners = optimizers + live(torch.optim.lr_scheduler.LRScheduler, scaler)
    states = [torch.utils._pytree.tree_map(copy_of, owner.state_dict()) for owner in owners]
    try:
        with torch.random.fork_rng([x.device] if x.is_cuda else []):
            for shape in bucket_shapes(x):
                step(x.new_zeros(shape), *rest)
    finally:
        for current, before in buffers:
            for name, buffer in before.items():
                current[name] = buffer
        for tensor, value, grad in saved:
            tensor.data.copy_(value)
            if tensor.is_leaf:
                tensor.grad = grad if grad is None else grad.to(tensor.device)
        for owner, state in zip(owners, states):
            owner.load_state_dict(state)
)py";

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
        return window.map(lambda _, element: element).batch(batch_size)

    return dataset.map(pad).group_by_window(lambda index, _: index, batch, batch_size)
)";

constexpr std::string_view kBatchInPython = R"(

def batch_by_bucket(samples, batch_size):
    """Batches (x, ...) samples, each x padded to its bucket. A bucket's last batch may be short."""
    waiting = {}
    for x, *rest in samples:
        x = pad_to_bucket(x[None])[0]
        waiting.setdefault(x.shape, []).append((x, *rest))
        if len(waiting[x.shape]) == batch_size:
            yield tuple(STACK(column) for column in zip(*waiting.pop(x.shape)))
    for left_over in waiting.values():
        yield tuple(STACK(column) for column in zip(*left_over))
)";

// np.pad, since jnp.pad would itself be compiled for every size.
constexpr std::string_view kPadWithNumpy =
    "np.pad(x, [(0, extra.get(axis, 0)) for axis in range(x.ndim)])";
constexpr CodeDialect kJaxDialect{"import functools\n\nimport numpy as np", "", kPadWithNumpy,
                                  kWarmUpByCompiling, kBatchInPython};
constexpr CodeDialect kOnnxDialect{"import numpy as np", "", kPadWithNumpy, kWarmUpByRunning,
                                   kBatchInPython};

constexpr CodeDialect kPyTorchDialect{
    "import gc\n\nimport torch",
    "\n# Past this many shapes, torch.compile leaves a function uncompiled.\n"
    "config = torch._dynamo.config\n"
    "config.cache_size_limit = max(config.cache_size_limit, len(BUCKETS) + 1)\n",
    "torch.nn.functional.pad(\n"
    "                x, [n for axis in reversed(range(x.ndim)) for n in (0, extra.get(axis, 0))]\n"
    "            )",
    kWarmUpAndRestore, kBatchInPython};

constexpr CodeDialect kTensorFlowDialect{
    "import tensorflow as tf", "",
    "tf.pad(x, [(0, extra.get(axis, 0)) for axis in range(len(x.shape))])", kWarmUpByTracing,
    kBatchWithTfData};

const CodeDialect& dialect_of(Framework framework) {
  if (framework == Framework::kPyTorch) return kPyTorchDialect;
  if (framework == Framework::kJax) return kJaxDialect;
  return framework == Framework::kOnnxRuntime ? kOnnxDialect : kTensorFlowDialect;
}

template <class Numbers>
std::string python_tuple(const Numbers& numbers) {
  return fmt::format("({}{})", fmt::join(numbers, ", "), numbers.size() == 1 ? "," : "");
}

}  // namespace

std::string bucket_code(const BucketPlan& plan, const std::vector<int>& axes, Framework framework) {
  const bool is_pytorch = framework == Framework::kPyTorch;
  const CodeDialect& dialect = dialect_of(framework);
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
                     fmt::arg("warm_up", dialect.warm_up), fmt::arg("batching", batching));
}

}  // namespace opscope
