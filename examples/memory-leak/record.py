"""Records TensorFlow and PyTorch loops that keep a tensor every step. Usage: record.py [FOLDER]"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import recording

# Only this allocator records its allocations on a CPU.
os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"

import tensorflow as tf
import torch

STEPS = 6
SHAPE = (1024, 512)
KEPT_BYTES = SHAPE[0] * SHAPE[1] * 4


def record_tensorflow(folder: Path) -> int:
    """Returns the allocator's own peak."""
    inputs = tf.ones(SHAPE)

    @tf.function
    def step(batch: tf.Tensor) -> tf.Tensor:
        return tf.cumsum(tf.cumsum(batch, name="scratch"), name="kept")

    history = [step(inputs)]
    options = tf.profiler.experimental.ProfilerOptions(python_tracer_level=0)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        tf.config.experimental.reset_memory_stats("CPU:0")
        with tf.profiler.experimental.Profile("logs", options):
            for number in range(STEPS):
                with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
                    history.append(step(inputs))
        recording.save_log_folder(Path("logs"), folder / "tensorflow")
    return int(tf.config.experimental.get_memory_info("CPU:0")["peak"])


def record_pytorch(folder: Path) -> None:
    inputs = torch.ones(SHAPE)
    history = []
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU],
        schedule=torch.profiler.schedule(wait=0, warmup=1, active=STEPS, repeat=1),
        profile_memory=True,
    ) as profiler:
        for _ in range(1 + STEPS):
            history.append(torch.tanh(torch.exp(inputs)))
            profiler.step()
    name = f"{recording.HOST}.pt.trace.json"
    with tempfile.TemporaryDirectory() as scratch:
        profiler.export_chrome_trace(str(Path(scratch) / name))
        trace = (Path(scratch) / name).read_bytes()
    trace = recording.replace_json_string(trace, "traceName", name)
    trace = recording.replace_json_string(trace, "host_name", recording.HOST)
    recording.save(folder / "pytorch" / f"{name}.gz", trace)


def main(folder: Path) -> None:
    record_pytorch(folder)
    recording.write_truth(
        folder,
        {
            "steps": STEPS,
            "kept_bytes": KEPT_BYTES,
            "tensorflow_peak_bytes": record_tensorflow(folder),
            "from": f"TensorFlow {tf.__version__} and PyTorch {torch.__version__}. kept_bytes: the "
            "tensor that each step adds to a list. tensorflow_peak_bytes: get_memory_info().",
        },
    )


if __name__ == "__main__":
    main(recording.output_folder(__file__))
