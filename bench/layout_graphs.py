"""Seeded random convolutional graphs, and TensorFlow's real layout optimizer to run them through.

The optimizer runs on a virtual cluster, so none of this needs a GPU.
"""

import random
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import device_properties_pb2
from tensorflow.python.grappler import cluster, tf_optimizer

Tensor = Any
CPU, GPU = (f"/job:localhost/replica:0/task:0/device:{kind}:0" for kind in ("CPU", "GPU"))


def export(build: Callable[[], list[Tensor]]) -> Any:
    """A MetaGraphDef that runs on the GPU, and fetches what `build` returns."""
    with tf.Graph().as_default() as graph, tf.device(GPU):
        fetches = [tf.identity(tensor, name="fetch").op for tensor in build()]
        graph.get_collection_ref("train_op").extend(fetches)
        return tf.compat.v1.train.export_meta_graph()


def optimize(meta_graph: Any, capability: str, passes: tuple[str, ...] = ("layout",)) -> Any:
    """The GraphDef after those of Grappler's passes. None if one of them fails."""

    def device(name: str, **properties: Any) -> Any:
        return device_properties_pb2.NamedDevice(name=name, properties=properties)

    gpu = device(GPU, type="GPU", environment={"architecture": capability})
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.extend(passes)
    config.graph_options.rewrite_options.fail_on_optimizer_errors = True
    devices = cluster.Cluster(devices=[device(CPU, type="CPU"), gpu])
    try:
        return tf_optimizer.OptimizeGraph(config, meta_graph, cluster=devices)
    except tf.errors.InvalidArgumentError:
        return None


def added_transposes(graph: Any) -> set[str]:
    nodes = graph.node if graph else []
    return {n.name for n in nodes if n.op == "Transpose" and "-LayoutOptimizer" in n.name}


class RandomNetwork:
    """Chains random layers, some of which the optimizer converts and some of which it cannot."""

    def __init__(self, seed: int) -> None:
        self.random = pick = random.Random(seed)
        self.capability = pick.choice(["3.7", "6.0", "7.0", "7.5", "8.0", "9.0"])
        self.dtype = pick.choice([tf.float32, tf.float32, tf.float32, tf.float16, tf.bfloat16])
        self.rank = 5 if pick.random() < 0.15 else 4
        # Mostly the layout that the optimizer will want to change.
        wants_last = self.dtype == tf.float16 and self.capability >= "7.0"
        self.channel = 1 if pick.random() < (0.8 if wants_last else 0.15) else self.rank - 1
        self.spatial = [axis for axis in range(1, self.rank) if axis != self.channel]
        self.flat_format = "NCHW" if self.channel == 1 else "NHWC"
        self.format = self.flat_format.replace("HW", "DHW"[5 - self.rank :])
        self.batch = pick.choice([2, 2, None])
        self.trains = pick.random() < 0.5
        self.weights: list[Tensor] = []
        self.earlier: list[Tensor] = []

    def build(self) -> list[Tensor]:
        shape = [self.batch, *self.by_axis(0, 8, self.random.choice([1, 4]))[1:]]
        x = self.convolution(tf.compat.v1.placeholder(self.dtype, shape, name="image"))
        layers = [self.convolution] * 3 + [self.normalise, self.pool, self.elementwise] * 2
        layers += [self.join, self.cut, self.reduce, self.select, self.breaker, self.breaker]
        for _ in range(self.random.randint(2, 10)):
            self.earlier.append(x)
            x = self.random.choice(layers)(x)
        y = self.head(x)
        if not self.trains:
            return [y, *self.random.sample(self.earlier, self.random.randint(0, 1))]
        loss = tf.reduce_sum(y * y)
        return [loss, *(each for each in tf.gradients(loss, self.weights) if each is not None)]

    def by_axis(self, batch: Any, spatial: Any, channel: Any) -> list[Any]:
        return [batch, *(channel if a == self.channel else spatial for a in range(1, self.rank))]

    def weight(self, *shape: int, dtype: Any = None) -> Tensor:
        self.weights.append(tf.compat.v1.placeholder(dtype or self.dtype, shape, name="weight"))
        return self.weights[-1]

    def one_of(self, *choices: Callable[[], Tensor]) -> Tensor:
        return self.random.choice(choices)()

    def convolution(self, x: Tensor) -> Tensor:
        window = [self.random.choice([1, 3])] * len(self.spatial)
        depth, kind = x.shape[self.channel], self.random.random()
        if self.rank == 5:
            x = tf.nn.conv3d(x, self.weight(*window, depth, 4), [1] * 5, "SAME", self.format)
        elif kind < 0.15:
            kernel = self.weight(*window, depth, 1)
            x = tf.nn.depthwise_conv2d(x, kernel, [1] * 4, "SAME", self.format)
        elif kind < 0.3:
            sizes = [tf.shape(x)[0], *x.shape[1:]]
            kernel = self.weight(*window, depth, depth)
            x = tf.nn.conv2d_transpose(x, kernel, sizes, 1, "SAME", self.format)
        else:
            stride = self.random.choice([1, 1, 2])
            x = tf.nn.conv2d(x, self.weight(*window, depth, 4), stride, "SAME", self.format)
        if self.random.random() < 0.5:
            return x
        return tf.nn.bias_add(x, self.weight(x.shape[self.channel]), self.flat_format)

    def normalise(self, x: Tensor) -> Tensor:
        def fused(training: bool) -> Tensor:
            operands = [self.weight(x.shape[self.channel], dtype=tf.float32) for _ in range(4)]
            return tf.compat.v1.nn.fused_batch_norm(
                x, *operands, data_format=self.format, is_training=training
            )[0]

        def by_moments() -> Tensor:
            mean, variance = tf.nn.moments(x, [0, *self.spatial], keepdims=True)
            return (x - mean) * tf.math.rsqrt(variance + 1)

        return self.one_of(lambda: fused(True), lambda: fused(False), by_moments)

    def pool(self, x: Tensor) -> Tensor:
        window = self.by_axis(1, 2, 1)
        pools = [tf.nn.max_pool, tf.nn.avg_pool]
        if self.rank == 4:
            pools.append(lambda *a: tf.raw_ops.MaxPoolV2(**dict(zip(POOL_KEYS, a, strict=True))))
        return self.random.choice(pools)(x, window, window, "SAME", self.format)

    def elementwise(self, x: Tensor) -> Tensor:
        activations = [tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.elu, tf.nn.silu, tf.nn.gelu]
        activations += [tf.tanh, tf.sigmoid, tf.abs, tf.nn.softplus, tf.stop_gradient]
        operand_rank = self.random.randint(0, self.rank)
        operand = [1, *x.shape[1:]][self.rank - operand_rank :]
        return self.one_of(
            lambda: self.random.choice(activations)(x),
            lambda: self.random.choice(activations)(x),
            lambda: x * self.weight(*operand),
            lambda: tf.maximum(self.weight(*operand), x),
            lambda: tf.cast(tf.cast(x, tf.float64), self.dtype),
            lambda: x + tf.fill(tf.shape(x), tf.constant(1, self.dtype)),
            lambda: tf.identity_n([x, self.weight(3)])[0],
        )

    def join(self, x: Tensor) -> Tensor:
        other = self.random.choice([t for t in self.earlier if t.shape[1:] == x.shape[1:]])
        return self.one_of(
            lambda: x + other,
            lambda: tf.add_n([x, other, x]),
            lambda: tf.concat([other, x], self.channel),
            lambda: tf.multiply(*tf.split(tf.concat([x, other], -1), 2, -1)),
            lambda: tf.split(tf.concat([x, other], 1), [x.shape[1], -1], 1)[1],
        )

    def cut(self, x: Tensor) -> Tensor:
        margins = self.by_axis([0, 0], [1, 1], [0, 0])
        return self.one_of(
            lambda: tf.pad(x, margins, self.random.choice(["CONSTANT", "SYMMETRIC"])),
            lambda: tf.pad(x, margins, constant_values=1),
            lambda: x[tuple(self.by_axis(slice(None), slice(None, None, 2), slice(None)))],
            lambda: x[:, ::-1],
            lambda: x[..., :2],
            lambda: tf.slice(x, [0] * self.rank, self.by_axis(-1, -1, 1)),
            lambda: tf.tile(x, self.by_axis(1, 1, 2)),
            lambda: tf.reverse(x, [1]),
        )

    def reduce(self, x: Tensor) -> Tensor:
        axes = self.random.choice([self.spatial, [self.channel], [1], [-1], [0, *self.spatial]])
        reduction = self.random.choice([tf.reduce_mean, tf.reduce_sum, tf.reduce_max])
        if self.random.random() < 0.5:
            return x * reduction(x, axes, keepdims=True)
        kept = [1 if a in axes or a - self.rank in axes else n for a, n in enumerate(x.shape)]
        return x + tf.reshape(reduction(x, axes), [-1, *kept[1:]])

    def select(self, x: Tensor) -> Tensor:
        flag = tf.compat.v1.placeholder(tf.bool, [], name="flag")
        return self.one_of(
            lambda: tf.where(x > 0, x, tf.zeros_like(x)),
            lambda: tf.where(flag, x, -x),
            lambda: tf.compat.v1.where(x > 0, x, -x),
            lambda: tf.nn.dropout(x, 0.5, seed=1),
        )

    def breaker(self, x: Tensor) -> Tensor:
        def on_cpu() -> Tensor:
            with tf.device(CPU):
                return tf.tanh(x)

        def there_and_back() -> Tensor:
            order = [0, self.rank - 1, *range(1, self.rank - 1)]
            padded = tf.pad(tf.transpose(x, order), [[0, 0]] * (self.rank - 1) + [[1, 1]])
            return tf.transpose(padded, [order.index(axis) for axis in range(self.rank)])

        choices = [
            on_cpu,
            there_and_back,
            lambda: tf.nn.softmax(x),
            lambda: tf.nn.softsign(x),
            lambda: tf.reshape(tf.reshape(x, [tf.shape(x)[0], -1]), [-1, *x.shape[1:]]),
            lambda: tf.squeeze(tf.expand_dims(x, 1), [1]),
            lambda: tf.gather(x, [0, 0], axis=self.channel),
            lambda: tf.tensordot(x, self.weight(x.shape[-1], 4), 1),
            lambda: tf.einsum("...c,cd->...d", x, self.weight(x.shape[-1], 4)),
        ]
        if self.format == "NHWC":
            choices += [
                lambda: tf.nn.local_response_normalization(x),
                lambda: tf.cast(tf.image.resize(x, [6, 6]), self.dtype),
                lambda: tf.nn.atrous_conv2d(x, self.weight(3, 3, x.shape[-1], 4), 2, "SAME"),
                lambda: tf.nn.depth_to_space(tf.tile(x, [1, 1, 1, 4]), 2),
            ]
        return self.one_of(*choices)

    def head(self, x: Tensor) -> Tensor:
        size = x.shape[1:].num_elements()
        return self.one_of(
            lambda: x,
            lambda: tf.reduce_mean(x, self.spatial),
            lambda: tf.squeeze(tf.reduce_max(x, self.spatial, keepdims=True), self.spatial),
            lambda: tf.reshape(x, [-1, size]) @ self.weight(size, 3),
        )


POOL_KEYS = ("input", "ksize", "strides", "padding", "data_format")
