"""`opscope try` on live programs. No test asks for a verdict, which a busy machine could deny."""

import contextlib
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

TORCH = """\
import os, time, torch
class Samples:
    def __len__(self): return 48
    def __getitem__(self, index):
        time.sleep(0.01)
        open("loaded", "a").write(f"{torch.utils.data.get_worker_info() is not None}\\n")
        return torch.full([8], index / 48)
model = torch.nn.Linear(8, 8)
if "RANK" in os.environ:
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.AdamW(model.parameters())
try:
    for batch in torch.utils.data.DataLoader(Samples(), 4):
        model(batch).float().square().mean().backward()
        optimizer.step()
finally:
    torch.save(model.state_dict(), "model.pt")
"""
KERAS = """\
import keras, tensorflow as tf
samples = tf.data.Dataset.range(60).map(lambda i: (tf.fill([2, 4], i / 60), tf.ones([2, 1])))
model = keras.Sequential([keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(samples, verbose=0)
model.save("model.keras")
"""
JAX = """\
import pickle, jax, numpy as np
def train_step(weights):
    loss, slope = jax.value_and_grad(lambda w: ((w - TARGET) ** 2).sum())(weights)
    return weights - 0.1 * slope, loss
weights = np.ones(4, "f")
for step in range(STEPS):
    weights, loss = train_step(weights)
with open("model.pickle", "wb") as file:
    pickle.dump(weights, file)
"""


def jax_program(target="3", steps="30"):
    return JAX.replace("TARGET", target).replace("STEPS", steps)


@pytest.fixture
def try_out(opscope, tmp_path):
    def run(program, changes, launcher=(), status=0):
        (tmp_path / "train.py").write_text(program)
        words = [opscope.path, "try", "--rounds=2", f"--changes={changes}", "--format=json", "--"]
        done = subprocess.run(
            [*words, sys.executable, *launcher, "train.py"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert not processes_in(tmp_path)
        return (
            {row["change"]: row for row in json.loads(done.stdout)["tables"]["trials"]}
            if status == 0
            else done.stderr
        )

    return run


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [process.name] if (process / "cwd").readlink() == folder else []
    return found


def test_pytorch(try_out, tmp_path):
    (tmp_path / "model.pt").write_text("trained")
    rows = try_out(TORCH, "workers,autocast,tf32,prefetch")

    workers, autocast = rows["workers"], rows["autocast"]
    assert workers["code"].startswith("train.py:14  DataLoader(dataset, ..., num_workers=")
    assert set((tmp_path / "loaded").read_text().split()) == {"True", "False"}
    assert (workers["loss"], workers["loss_change_share"]) == ("same", 0)
    assert workers["before_us"] >= 40_000
    assert autocast["code"].startswith('train.py:15  with torch.autocast("cpu", ')
    assert (autocast["alters"], 0 < autocast["loss_change_share"] < 0.05) == ("precision", True)
    assert (rows["tf32"]["applied"], rows["tf32"]["reason"]) == (False, "it needs a GPU")
    assert rows["prefetch"]["reason"] == "it is not for PyTorch"
    assert (tmp_path / "model.pt").read_text() == "trained"
    assert (tmp_path / "train.py").read_text() == TORCH


def test_torchrun(try_out, tmp_path):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    (row,) = try_out(TORCH, "fused-optimizer", launcher).values()

    assert row["code"] == "train.py:12  torch.optim.AdamW(..., fused=True)"
    assert (row["loss"], row["runs"] > 0) == ("same", True)
    assert not (tmp_path / "model.pt").exists()


def test_keras(try_out, tmp_path):
    (row,) = try_out(KERAS, "steps-per-execution").values()

    assert row["code"] == "train.py:4  model.compile(..., steps_per_execution=16)"
    # Its steps are counted rightly only if the losses agree.
    assert row["loss"] == "same"
    assert not (tmp_path / "model.keras").exists()


def test_seeding_tensorflow_repeats_its_numbers_and_keeps_one_kernel(examples):
    program = """\
from opscope.recording.losses import fix_seeds
import tensorflow as tf
class AtOnce:
    def after_import(self, name, patch):
        name == "tensorflow" and patch(tf)
fix_seeds(AtOnce(), 0)
print(*(float(tf.random.normal([])) for _ in range(3)))
print(len({tf.compat.v1.get_seed(None) for _ in range(3)}))
"""
    words, folder = [sys.executable, "-c", program], examples.parent / "python"
    first, second = (subprocess.check_output(words, cwd=folder).split() for _ in range(2))
    assert first == second
    assert len(set(first[:3])) == 3
    assert first[3] == b"1"


def test_jax(try_out, tmp_path):
    (tmp_path / "model.pickle").write_text("trained")
    (row,) = try_out(jax_program(), "compile-step").values()

    assert row["code"] == "train.py:5  train_step = jax.jit(train_step)  # before this line"
    assert row["loss_change_share"] < 1e-4
    assert (tmp_path / "model.pickle").read_text() == "trained"


@pytest.mark.parametrize(
    ("target", "verdict"), [("np.random.rand()", "diverged"), ("float(weights[0] / 2)", "failed")]
)
def test_a_change_that_breaks_the_program_is_not_recommended(try_out, target, verdict):
    (row,) = try_out(jax_program(target), "compile-step").values()

    assert (row["verdict"], row["recommended"]) == (verdict, False)
    assert verdict != "failed" or "ConcretizationTypeError" in row["reason"]


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (jax_program(steps="3"), "ended after 3 steps"),
        (
            "raise KeyError('rate')",
            "fails with no change: it ended with status 1: KeyError: 'rate'",
        ),
        ("print()", "imported no TensorFlow, JAX or PyTorch"),
    ],
    ids=["short", "crashes", "no framework"],
)
def test_a_program_that_cannot_be_timed_is_explained(try_out, program, words):
    assert words in try_out(program, "compile-step", status=2)


def test_an_interrupt_prints_what_is_known_and_leaves_no_process(opscope, tmp_path):
    start = "import subprocess\nsubprocess.Popen(['sleep', '600'], start_new_session=True)\n"
    (tmp_path / "train.py").write_text(start + "open('runs', 'a').write('x')\n" + jax_program())
    words = [opscope.path, "try", "--rounds=50", "--", sys.executable, "train.py"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        runs = tmp_path / "runs"
        while process.poll() is None and not (runs.exists() and runs.stat().st_size > 3):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        output = process.communicate()[0]

    assert process.returncode == 130
    assert "A step takes" in output
    assert "No gain was confirmed before it was interrupted." in output
    assert not processes_in(tmp_path)
