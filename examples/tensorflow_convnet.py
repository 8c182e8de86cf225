"""The program behind tensorflow-slow-input and tensorflow-fixed-input, bar its input pipeline."""

import contextlib
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import recording

# With malloc, profiled steps fault their buffers in again and again, and vary twofold. TensorFlow's
# own allocator keeps them steady, and records its allocations in the profile as well.
os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"

import keras
import numpy as np
import tensorflow as tf
from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace
from xprof.convert import raw_to_tool_data

BATCH_SIZE = 12
IMAGE_SHAPE = (104, 104, 3)
CLASSES = 10
READ_SECONDS = 0.012
# Long enough for tf.data's autotuner to settle.
WARM_UP_STEPS = 40
STEPS = 8
ALLOCATOR_EVENTS = ("MemoryAllocation", "MemoryDeallocation")

IMAGES = np.random.default_rng(0).random((CLASSES, *IMAGE_SHAPE), dtype=np.float32)

# One thread for the model keeps steps steady and the profile small: each piece of an op that is
# split over threads adds three events.
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.threading.set_intra_op_parallelism_threads(1)


def read_image(label: np.int64) -> np.ndarray:
    """Stands in for a read from a network disk: it takes time, but no CPU."""
    time.sleep(READ_SECONDS)
    return IMAGES[label]


def load_example(label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    image = tf.numpy_function(read_image, [label], tf.float32, name="read_image")
    image.set_shape(IMAGE_SHAPE)
    return image, label


def labels() -> tf.data.Dataset:
    options = tf.data.Options()
    # Run the pipeline as written. Left alone, tf.data appends a prefetch, and fuses map and batch
    # into one stage that works ahead in the background.
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_and_batch_fusion = False
    # Sleeping reads would otherwise hold the thread that runs the model.
    options.threading.private_threadpool_size = 4
    return tf.data.Dataset.range(CLASSES).repeat().with_options(options)


def build_train_step() -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input(IMAGE_SHAPE),
            keras.layers.Conv2D(24, 3, activation="relu", name="conv1"),
            keras.layers.MaxPooling2D(name="pool1"),
            keras.layers.Conv2D(48, 3, activation="relu", name="conv2"),
            keras.layers.GlobalAveragePooling2D(name="pool2"),
            keras.layers.Dense(CLASSES, name="logits"),
        ],
        name="convnet",
    )
    optimizer = keras.optimizers.SGD()
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    @tf.function
    def train_step(images: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = cross_entropy(targets, model(images, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    return train_step


def without_allocations(xspace: bytes) -> bytes:
    """XProf counts each allocation as one more run of the op that made it."""
    space = XSpace.FromString(xspace)
    for plane in space.planes:
        names = plane.event_metadata
        for line in plane.lines:
            for index in reversed(range(len(line.events))):
                if names[line.events[index].metadata_id].name in ALLOCATOR_EVENTS:
                    del line.events[index]
    return space.SerializeToString()


def xprof_host_ops(xspace: Path) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / xspace.name
        copy.write_bytes(without_allocations(xspace.read_bytes()))
        tables, _ = raw_to_tool_data.xspace_to_tool_data([str(copy)], "framework_op_stats", {})
    table = json.loads(tables)[0]
    columns = [column["id"] for column in table["cols"]]
    rows = [
        dict(zip(columns, (cell["v"] for cell in row["c"]), strict=True)) for row in table["rows"]
    ]
    return recording.top_ops(
        (row["operation"], int(row["occurrences"]), row["total_self_time"])
        for row in rows
        if row["host_or_device"] == "Host" and row["type"] != "IDLE"
    )


def record(dataset: tf.data.Dataset, folder: Path) -> None:
    train_step = build_train_step()
    batches = iter(dataset)
    for _ in range(WARM_UP_STEPS):
        train_step(*next(batches))

    step_us: list[float] = []
    input_us: list[float] = []
    # The profile holds its log folder's path as it was given, so give a relative one.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        options = tf.profiler.experimental.ProfilerOptions(python_tracer_level=0)
        with tf.profiler.experimental.Profile("logs", options):
            for step in range(STEPS):
                marker = tf.profiler.experimental.Trace("train", step_num=step, _r=1)
                with marker, recording.stopwatch(step_us):
                    with recording.stopwatch(input_us):
                        images, targets = next(batches)
                    train_step(images, targets)
        xspace = recording.save_log_folder(Path("logs"), folder)

    recording.write_truth(
        folder,
        {
            "steps": STEPS,
            "step_us": step_us,
            "input_us": input_us,
            "host_ops": xprof_host_ops(xspace),
            "from": f"TensorFlow {tf.__version__}. step_us: a stopwatch inside each step marker. "
            "input_us: a stopwatch around next(iterator). host_ops: XProf's framework_op_stats, "
            "on a copy without the allocator's events, which it would count as runs of their ops.",
        },
    )
