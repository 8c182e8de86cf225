"""Layers that TensorFlow's layout optimizer stops at, and that a change of axes gets through."""

from typing import Any

import numpy as np
import tensorflow as tf

from bench.layout_graphs import RandomNetwork, Tensor

# Each takes and gives an NHWC tensor `x` whose channels are a multiple of 4. `n` is its batch size,
# as a tensor, `h`, `w` and `c` are its other sizes, and `weight` makes an operand of a given shape.
CARRIED = {
    "softsign": "tf.nn.softsign(x)",
    "clip": "tf.raw_ops.ClipByValue(t=x, clip_value_min=low, clip_value_max=low + 1)",
    "divide-no-nan": "tf.math.divide_no_nan(x, 2 + tf.abs(x))",
    "operand-of-rank-1": "x * weight(c)",
    "scalar-branch": "tf.where(x > 0, x, low)",
    "reshape-pixels": "tf.reshape(x, [-1, w, h, c])",
    "reshape-at-run-time": "tf.reshape(x, [n, h * w, 1, c])",
    "channel-shuffle": "tf.reshape(tf.transpose(tf.reshape(x, [n, h, w, 2, c // 2]), "
    "[0, 1, 2, 4, 3]), [-1, h, w, c])",
    "group-norm": "tf.reshape((g := tf.reshape(x, [-1, h, w, 2, c // 2])) "
    "- tf.reduce_mean(g, [1, 2, 4], keepdims=True), [-1, h, w, c])",
    "squeeze-excite": "x * tf.reshape(tf.sigmoid(tf.reduce_mean(x, [1, 2])), [-1, 1, 1, c])",
    "one-dimensional": "tf.expand_dims(tf.nn.relu(tf.nn.bias_add("
    "tf.squeeze(x[:, :1], [1]), weight(c))), 1)",
    "dropped-axis": "x + tf.expand_dims(tf.reduce_max(x, -2), -2)",
    "ellipsis": "x[..., ::-2]",
    "short-slice": "x[:, -1::-1]",
    "picked-row": "x + tf.expand_dims(x[:, -1, :, :], 1)",
    "stack": "tf.stack(tf.unstack(x, axis=2)[::-1], axis=1)",
    "gather": "tf.gather(x, [3, 0, 0, 1], axis=-1)",
    "cumsum": "tf.cumsum(x, 2)",
    "argmax": "x * tf.cast(tf.expand_dims(tf.argmax(x, 1), 1), x.dtype)",
    "broadcast": "tf.broadcast_to(x[:, :1], tf.shape(x))",
    "wide-indices": "tf.tile(x, tf.constant([1, 2, 1, 1], tf.int64))",
    "wide-shape": "x + tf.fill(tf.shape(x, tf.int64), low)",
    "axis-at-run-time": "tf.reverse(x, [0 * n - 2])",
    "padding-at-run-time": "tf.pad(x, [[0, 0], [1, 0], [0, 2], [0, 0 * n]])",
    "dilation": "tf.batch_to_space(tf.tanh(tf.space_to_batch(x, [2, 1], [[0, h % 2], [1, 0]])), "
    "[2, 1], [[0, h % 2], [0, 1]])",
}


def apply_layer(code: str, x: Tensor, weight: Any) -> Tensor:
    _, h, w, c = x.shape
    names = {"n": tf.shape(x)[0], "h": h, "w": w, "c": c, "low": tf.constant(-0.5, x.dtype)}
    return eval(code, {"tf": tf, "x": x, "weight": weight, **names})


class RichNetwork(RandomNetwork):
    """Also has those layers, and constants for some of its weights, as a frozen graph does."""

    def weight(self, *shape: int, dtype: Any = None) -> Tensor:
        if len(shape) < 2 or self.random.random() < 0.7:
            return super().weight(*shape, dtype=dtype)
        values = np.random.default_rng(len(self.weights)).normal(size=shape)
        return tf.constant(values / np.sqrt(np.prod(shape[:-1])), dtype or self.dtype)

    def cut(self, x: Tensor) -> Tensor:
        # The optimizer meets them in NCHW networks too, where they mix other axes.
        if self.rank == 5 or x.shape[-1] % 4 != 0:
            return super().cut(x)
        known = [code for name, code in CARRIED.items() if not name.endswith("at-run-time")]
        return apply_layer(self.random.choice(known), x, self.weight)

    def breaker(self, x: Tensor) -> Tensor:
        return self.cut(x) if self.random.random() < 0.5 else super().breaker(x)

    def elementwise(self, x: Tensor) -> Tensor:
        return self.cut(x) if self.random.random() < 0.3 else super().elementwise(x)
