"""Keras, fed by a map that waits for each element in turn."""

import time
from typing import Any

import clock
import keras
import numpy as np
import tensorflow as tf


def fetch(index: int) -> Any:
    time.sleep(0.004)
    return np.full([64], index % 10 / 10, np.float32)


def load(index: Any) -> Any:
    return tf.ensure_shape(tf.numpy_function(fetch, [index], tf.float32), [64]), index % 10


samples = tf.data.Dataset.range(1 << 16).map(load)
batches = samples.batch(16)
model = keras.Sequential([keras.layers.Dense(256, "relu"), keras.layers.Dense(10, "softmax")])
model.compile("adam", "sparse_categorical_crossentropy")
ticker = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: clock.tick(batch))
model.fit(batches, verbose=0, callbacks=[ticker])
