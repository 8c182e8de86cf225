"""Keras, with steps so short that starting each one costs more than its work."""

import clock
import keras
import tensorflow as tf

inputs = tf.random.normal([8, 16])
batches = tf.data.Dataset.from_tensors((inputs, inputs[:, :1])).repeat(1 << 20)
model = keras.Sequential([keras.layers.Dense(16, "relu"), keras.layers.Dense(1)])
model.compile("sgd", "mse")
ticker = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: clock.tick(batch))
model.fit(batches, verbose=0, callbacks=[ticker])
