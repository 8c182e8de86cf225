"""Records a jitted JAX network, one step of which recompiles. Usage: record.py [FOLDER]"""

import sys
import tempfile
from pathlib import Path

# Last on the path, so that the folder named jax cannot stand in for the package.
sys.path.append(str(Path(__file__).resolve().parents[1]))

import recording

# isort: split
import jax
import numpy as np

WIDTH = 512
# The short batch has a new shape, so its step compiles the function again.
BATCH_SIZES = (512, 512, 512, 384, 512, 512)

Weights = dict[str, jax.Array]


def reconstruction_error(weights: Weights, batch: jax.Array) -> jax.Array:
    with jax.named_scope("encoder"):
        code = jax.numpy.tanh(batch @ weights["encoder"])
    with jax.named_scope("decoder"):
        output = code @ weights["decoder"]
    with jax.named_scope("loss"):
        return jax.numpy.square(output - batch).sum() / len(batch)


@jax.jit
def train_step(weights: Weights, batch: jax.Array) -> Weights:
    gradients = jax.grad(reconstruction_error)(weights, batch)
    with jax.named_scope("update"):
        return {name: weights[name] - 1e-4 * gradients[name] for name in weights}


def main(folder: Path) -> None:
    # The profile embeds the compiled modules, which name their source files: keep base names only.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", r".*[/\\]")
    random = np.random.default_rng(0)

    def matrix(rows: int) -> jax.Array:
        return jax.device_put(random.normal(0, 0.05, (rows, WIDTH)).astype(np.float32))

    weights = {"encoder": matrix(WIDTH), "decoder": matrix(WIDTH)}
    batches = [matrix(size) for size in BATCH_SIZES]
    for _ in range(3):
        weights = jax.block_until_ready(train_step(weights, batches[0]))

    step_us: list[float] = []
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as scratch:
        with jax.profiler.trace(scratch, profiler_options=options):
            for step, batch in enumerate(batches):
                marker = jax.profiler.StepTraceAnnotation("train", step_num=step)
                with marker, recording.stopwatch(step_us):
                    weights = jax.block_until_ready(train_step(weights, batch))
        recording.save_log_folder(Path(scratch), folder)

    recording.write_truth(
        folder,
        {
            "steps": len(batches),
            "step_us": step_us,
            "from": f"JAX {jax.__version__}. step_us: a stopwatch inside each StepTraceAnnotation.",
        },
    )


if __name__ == "__main__":
    main(recording.output_folder(__file__))
