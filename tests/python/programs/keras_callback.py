import contextlib
import sys
from pathlib import Path

import keras
import numpy

import opscope

logs = Path(sys.argv[1])
model = keras.Sequential([keras.Input((7,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
data = numpy.ones((20, 7), "float32"), numpy.ones((20, 1), "float32")


def fit(*callbacks):
    model.fit(*data, 4, epochs=2, validation_data=data, verbose=0, callbacks=list(callbacks))


class Fails(keras.callbacks.Callback):
    def on_train_batch_begin(self, batch, logs=None):
        1 / (batch - 2)


with contextlib.suppress(ZeroDivisionError):
    fit(opscope.KerasCallback(logs / "raised"), Fails())
callback = opscope.KerasCallback(logs / "fit")
fit(callback)
print(callback.summary, len(opscope.load(callback.path).steps()["steps"]))

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    double = tf.function(lambda x: tf.matmul(x, x))
    with opscope.record(logs / "loop", skip=1, num_steps=2) as recording:
        for step in range(5):
            with tf.profiler.experimental.Trace("own", step_num=100 + step, _r=1):
                double(tf.ones((4, 4)))
            recording.step()
