"""Records a Keras conv net that waits for its input. Usage: record.py [FOLDER]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import recording
from tensorflow_convnet import BATCH_SIZE, labels, load_example, record

if __name__ == "__main__":
    dataset = labels().map(load_example).batch(BATCH_SIZE, drop_remainder=True)
    record(dataset, recording.output_folder(__file__))
