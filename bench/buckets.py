"""Shows that the code from `opscope shapes --code` removes the cost of retracing.

    python -m bench.buckets

Trains a small TensorFlow model on sequences of many lengths: as it is, padded to one size, and
padded to the plan's buckets. Each pays for its own tracing, warm-up included.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.measure import BenchmarkError, failure

BATCH_SIZE = 16
CHANNELS = 32
CLASSES = 10
PROFILED_STEPS = 20


@dataclass(frozen=True)
class Outcome:
    wall_s: float
    cpu_s: float
    traces_in_warm_up: int
    traces_in_training: int


def sequence_lengths(steps: int) -> list[int]:
    """One for each batch. Log-normal, as the lengths of sentences and recordings are."""
    generator = random.Random(0)
    return [min(max(round(generator.lognormvariate(4.6, 0.6)), 8), 512) for _ in range(steps)]


class Job:
    def __init__(self, tf: Any, lengths: list[int]) -> None:
        self.tf = tf
        tf.keras.utils.set_random_seed(0)
        layers = tf.keras.layers
        self.model = tf.keras.Sequential(
            [
                tf.keras.Input([None, CHANNELS]),
                *[layers.Conv1D(CHANNELS, 3, padding="same", activation="relu") for _ in range(3)],
                layers.GlobalMaxPooling1D(),
                layers.Dense(CLASSES),
            ]
        )
        self.optimizer = tf.keras.optimizers.SGD(0.01)
        self.optimizer.build(self.model.trainable_weights)
        self.labels = tf.range(BATCH_SIZE) % CLASSES
        self.batches = [tf.random.normal([BATCH_SIZE, length, CHANNELS]) for length in lengths]
        # The process's very first trace loads much that no later one does.
        self.new_step()(self.batches[0], self.labels)

    def new_step(self) -> Any:
        tf, weights = self.tf, self.model.trainable_weights

        def train(features: Any, labels: Any) -> None:
            with tf.GradientTape() as tape:
                loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, self.model(features))
            self.optimizer.apply(tape.gradient(loss, weights), weights)

        return tf.function(train, autograph=False)

    def prepare(self, code: str) -> tuple[Any, Callable[[Any], Any]]:
        """A fresh step and what pads its input, using the printed module if there is one."""
        step = self.new_step()
        if not code:
            return step, lambda batch: batch
        module: dict[str, Any] = {}
        exec(code, module)
        module["warm_up"](step, self.batches[0], self.labels)
        return step, module["pad_to_bucket"]

    def train(self, code: str) -> Outcome:
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        step, pad = self.prepare(code)
        warm = step.experimental_get_tracing_count()
        for batch in self.batches:
            step(pad(batch), self.labels)
        traces = step.experimental_get_tracing_count() - warm
        return Outcome(time.perf_counter() - wall_s, time.process_time() - cpu_s, warm, traces)

    def profile(self, code: str, folder: Path) -> None:
        step, pad = self.prepare(code)
        with self.tf.profiler.experimental.Profile(str(folder)):
            for number, batch in enumerate(self.batches[:PROFILED_STEPS]):
                with self.tf.profiler.experimental.Trace("train", step_num=number, _r=1):
                    step(pad(batch), self.labels)


def shapes(opscope: Path, *arguments: object) -> str:
    command = [str(opscope), "shapes", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode != 0:
        raise failure(command, done.returncode, done.stderr)
    return done.stdout.decode()


def finding_ids(opscope: Path, profile: Path) -> list[str]:
    result = json.loads(shapes(opscope, profile, "--format", "json"))
    return [finding["id"] for finding in result["findings"]]


def compare(opscope: Path, tf: Any, steps: int, folder: Path) -> dict[str, Outcome]:
    lengths = sequence_lengths(steps)
    sizes = folder / "lengths.txt"
    sizes.write_text("".join(f"{length}\n" for length in lengths))
    job = Job(tf, lengths)

    job.profile("", folder / "before")
    if "retracing" not in finding_ids(opscope, folder / "before"):
        raise BenchmarkError("opscope missed the retracing.")
    asked = [folder / "before", "--sizes", sizes, "--run-steps", steps, "--code"]
    plan = shapes(opscope, *asked)
    job.profile(plan, folder / "after")
    if left := finding_ids(opscope, folder / "after"):
        raise BenchmarkError(f"With the plan, opscope still finds {left}.")

    codes = {"as it is": "", "one size": shapes(opscope, *asked, "--buckets", 1), "the plan": plan}
    outcomes = {name: job.train(code) for name, code in codes.items()}
    if outcomes["the plan"].traces_in_training > 0:
        raise BenchmarkError("With the plan, TensorFlow still retraces.")
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opscope", type=Path, default=Path("build/opscope"))
    parser.add_argument("--steps", type=int, default=400)
    arguments = parser.parse_args()
    # Keep TensorFlow from looking for a cloud metadata service, and from using a GPU.
    os.environ.update(NO_GCE_CHECK="true", CUDA_VISIBLE_DEVICES="")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    tf = import_module("tensorflow")
    tf.get_logger().setLevel("ERROR")
    try:
        with TemporaryDirectory() as scratch:
            outcomes = compare(arguments.opscope, tf, arguments.steps, Path(scratch))
    except BenchmarkError as error:
        sys.exit(str(error))

    base = outcomes["as it is"]
    print("| input | traces in warm-up | traces in training | wall | CPU | speed-up (wall, CPU) |")
    print("|---|---|---|---|---|---|")
    for name, each in outcomes.items():
        print(
            f"| {name} | {each.traces_in_warm_up} | {each.traces_in_training} "
            f"| {each.wall_s:.1f} s | {each.cpu_s:.1f} s "
            f"| {base.wall_s / each.wall_s:.1f}, {base.cpu_s / each.cpu_s:.1f} |"
        )


if __name__ == "__main__":
    main()
