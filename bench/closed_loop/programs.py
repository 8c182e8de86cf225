"""Small training programs. Each runs SETUP, the lines that hold its planted problem or its fix.

Run as `python -m bench.closed_loop.programs NAME SETUP FOLDER`, it records a profile there and
prints the mean step in microseconds, timed without the profiler.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

WARM_UP_STEPS = 30
TIMED_STEPS = 60
PROFILED_STEPS = 20
BATCH = 8
# Loading sleeps, as reading from a network does, so that two cores are enough to hide it.
LOAD_SECONDS = 0.004


def time_steps(step: Callable[[], object]) -> float:
    for _ in range(WARM_UP_STEPS):
        step()
    start = time.perf_counter()
    for _ in range(TIMED_STEPS):
        step()
    return (time.perf_counter() - start) / TIMED_STEPS * 1e6


def profile_tensorflow(step: Callable[[], object], folder: Path) -> float:
    import tensorflow as tf

    mean_us = time_steps(step)
    with tf.profiler.experimental.Profile(str(folder)):
        for number in range(PROFILED_STEPS):
            with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
                step()
    return mean_us


def tensorflow_input(setup: str, folder: Path) -> float:
    import numpy as np
    import tensorflow as tf

    def load(index: Any) -> Any:
        time.sleep(LOAD_SECONDS)
        return np.full([1024], index, np.float32)

    def f(index: Any) -> Any:
        return tf.ensure_shape(tf.numpy_function(load, [index], tf.float32), [1024])

    def train(batch: Any) -> Any:
        hidden = tf.tile(batch, [32, 1])
        for _ in range(2):
            hidden = tf.tanh(hidden @ weights)
        return tf.reduce_sum(hidden)

    tf.config.threading.set_intra_op_parallelism_threads(1)
    weights = tf.Variable(tf.random.normal([1024, 1024]))
    options = tf.data.Options()
    # Recent versions add a prefetch, and fuse map and batch into a stage that works ahead. Both
    # would hide what is planted here.
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_and_batch_fusion = False
    options.threading.private_threadpool_size = 4
    names = {"tf": tf, "f": f, "ds": tf.data.Dataset.range(1 << 20).with_options(options)}
    exec(setup, {"batch_size": BATCH}, names)
    batches = iter(names["ds"])
    train_step = tf.function(train)
    return profile_tensorflow(lambda: train_step(next(batches)), folder)


def tensorflow_eager(setup: str, folder: Path) -> float:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    layers = [tf.Variable(tf.random.normal([64, 64], stddev=0.1)) for _ in range(20)]
    batch = tf.random.normal([32, 64])

    def train_step() -> None:
        with tf.GradientTape() as tape:
            hidden = batch
            for weights in layers:
                hidden = tf.tanh(hidden @ weights)
            loss = tf.reduce_mean(hidden**2)
        for weights, gradient in zip(layers, tape.gradient(loss, layers), strict=True):
            weights.assign_sub(0.01 * gradient)

    names = {"tf": tf, "train_step": train_step}
    exec(setup, names)
    return profile_tensorflow(names["train_step"], folder)


class SlowSamples:
    def __len__(self) -> int:
        return 1 << 20

    def __getitem__(self, index: int) -> float:
        time.sleep(LOAD_SECONDS)
        return float(index)


def pytorch_input(setup: str, folder: Path) -> float:
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(3)))
    names = {"DataLoader": torch.utils.data.DataLoader, "dataset": SlowSamples()}
    exec(f"loader = {setup}", {"batch_size": BATCH}, names)
    batches = iter(names["loader"])

    def step() -> None:
        model(next(batches).float().repeat(16)[:, None].expand(-1, 1024)).sum().backward()

    mean_us = time_steps(step)
    schedule = torch.profiler.schedule(wait=0, warmup=2, active=PROFILED_STEPS, repeat=1)
    save = torch.profiler.tensorboard_trace_handler(str(folder))
    with torch.profiler.profile(schedule=schedule, on_trace_ready=save) as profiler:
        for _ in range(2 + PROFILED_STEPS):
            step()
            profiler.step()
    return mean_us


if __name__ == "__main__":
    programs = {each.__name__: each for each in (tensorflow_input, tensorflow_eager, pytorch_input)}
    print(programs[sys.argv[1]](sys.argv[2], Path(sys.argv[3])))
