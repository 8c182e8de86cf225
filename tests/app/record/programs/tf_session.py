"""Takes the number of training steps. Every other step fetches the loss too."""

import sys

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
x = tf.placeholder(tf.float32, [4, 7])
loss = tf.reduce_sum(tf.nn.softplus(tf.matmul(x, tf.Variable(tf.ones([7, 3])))))
train = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for step in range(int(sys.argv[1])):
        session.run([train, loss] if step % 2 else train, {x: np.ones((4, 7))})
