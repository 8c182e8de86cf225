"""A loop of its own, `eager` or in a `function`, with a busier function beside the step."""

import sys

import tensorflow as tf

weights = tf.Variable(tf.ones([7, 3]))
prepare = tf.function(lambda x: x * 2)


def train(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.nn.softplus(x @ weights))
    weights.assign_sub(0.01 * tape.gradient(loss, weights))


step = tf.function(train) if sys.argv[1] == "function" else train
for batch in tf.data.Dataset.from_tensors(tf.ones([4, 7])).repeat(12):
    step(prepare(prepare(batch)))
