"""Evaluates, then trains two epochs of five batches with validation between them."""

import numpy as np
from tensorflow import keras

model = keras.Sequential([keras.Input((7,)), keras.layers.Dense(3, name="only")])
model.compile("sgd", "mse")
x, y = np.ones((20, 7), "float32"), np.ones((20, 3), "float32")
model.evaluate(x, y, batch_size=2, verbose=0)
model.fit(x, y, batch_size=4, epochs=2, validation_data=(x[:2], y[:2]), verbose=0)
print("trained")
