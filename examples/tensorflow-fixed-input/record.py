"""Records tensorflow-slow-input with its pipeline fixed. Usage: record.py [FOLDER]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import recording
from tensorflow_convnet import BATCH_SIZE, labels, load_example, record

# isort: split
import tensorflow as tf

if __name__ == "__main__":
    dataset = (
        labels()
        .map(load_example, num_parallel_calls=tf.data.AUTOTUNE)
        .batch(BATCH_SIZE, drop_remainder=True)
        .prefetch(tf.data.AUTOTUNE)
    )
    record(dataset, recording.output_folder(__file__))
