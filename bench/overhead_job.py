"""Trains a small network, and prints each step's CPU time as JSON.

usage: overhead_job.py FRAMEWORK [FOLDER]. With a folder, the framework's own profiler records the
window into it, as that framework's guide says and with its default options.
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from itertools import pairwise
from typing import Any

BEFORE, WINDOW, AFTER = 3, 40, 40
LAYERS, WIDTH, BATCH = 8, 128, 64

Step = Callable[[], object]
Profile = Callable[[str], AbstractContextManager[object]]


def tensorflow_job() -> tuple[Step, Profile]:
    tf: Any = import_module("tensorflow")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    weights = [tf.Variable(tf.eye(WIDTH)) for _ in range(LAYERS)]
    batch = tf.ones([BATCH, WIDTH])

    def train(x: Any) -> None:
        with tf.GradientTape() as tape:
            for layer in weights:
                x = tf.tanh(x @ layer)
        for layer, gradient in zip(weights, tape.gradient(x, weights), strict=True):
            layer.assign_sub(1e-6 * gradient)

    compiled = tf.function(train)
    return lambda: compiled(batch), tf.profiler.experimental.Profile


def jax_job() -> tuple[Step, Profile]:
    jax: Any = import_module("jax")
    weights = [jax.numpy.eye(WIDTH) for _ in range(LAYERS)]
    batch = jax.numpy.ones([BATCH, WIDTH])

    def loss(layers: Any, x: Any) -> Any:
        for layer in layers:
            x = jax.numpy.tanh(x @ layer)
        return x.sum()

    compiled = jax.jit(jax.grad(loss))
    return lambda: jax.block_until_ready(compiled(weights, batch)), jax.profiler.trace


def pytorch_job() -> tuple[Step, Profile]:
    torch: Any = import_module("torch")
    torch.set_num_threads(1)
    pairs = [(torch.nn.Linear(WIDTH, WIDTH), torch.nn.Tanh()) for _ in range(LAYERS)]
    model = torch.nn.Sequential(*(layer for pair in pairs for layer in pair))
    optimizer = torch.optim.SGD(model.parameters(), 1e-6)
    batch = torch.ones(BATCH, WIDTH)

    def train() -> None:
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()

    handler = torch.profiler.tensorboard_trace_handler
    return train, lambda folder: torch.profiler.profile(on_trace_ready=handler(folder))


JOBS = {"TensorFlow": tensorflow_job, "JAX": jax_job, "PyTorch": pytorch_job}


def main() -> None:
    step, profile = JOBS[sys.argv[1]]()
    ends_s = [time.process_time()]

    def run(steps: int) -> None:
        for _ in range(steps):
            step()
            ends_s.append(time.process_time())

    run(BEFORE)
    with profile(sys.argv[2]) if len(sys.argv) > 2 else nullcontext():
        run(WINDOW)
    run(AFTER)
    print(json.dumps([end - start for start, end in pairwise(ends_s)]))


if __name__ == "__main__":
    main()
