"""One predict of one batch."""

import numpy as np
from tensorflow import keras

model = keras.Sequential([keras.Input((7,)), keras.layers.Dense(3, name="only")])
model.predict(np.ones((4, 7), "float32"), verbose=0)
