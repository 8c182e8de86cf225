"""A TensorFlow loop whose step runs op by op."""

from typing import Any

import clock
import tensorflow as tf

layers = [tf.Variable(tf.random.normal([64, 64], stddev=0.15)) for _ in range(12)]


def train_step(batch: Any) -> Any:
    with tf.GradientTape() as tape:
        hidden = batch
        for weights in layers:
            hidden = tf.tanh(hidden @ weights)
        loss = tf.reduce_mean((hidden - batch) ** 2)
    for weights, gradient in zip(layers, tape.gradient(loss, layers), strict=True):
        weights.assign_sub(0.01 * gradient)
    return loss


for _ in range(1 << 20):
    train_step(tf.random.normal([32, 64]))
    clock.tick()
