"""The first step asks for a petabyte."""

import tensorflow as tf


@tf.function
def train(side):
    return tf.reduce_sum(tf.fill([side, side], 1.0))


train(tf.constant(1 << 24))
