"""`record` on unedited programs, with the real frameworks."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
os.environ.setdefault("JAX_PLATFORMS", "cpu")
WINDOW = [3, 4, 5, 6, 7]


class Recorded:
    def __init__(self, opscope, folder):
        self.opscope, self.folder = opscope, folder

    def command(self, program, *arguments, flags=()):
        program = [sys.executable, PROGRAMS / program, *map(str, arguments)]
        return ["record", "-o", self.folder, *flags, "--", *program]

    def run(self, program, *arguments, flags=(), **options):
        return self.opscope.run(*self.command(program, *arguments, flags=flags), **options)

    def steps(self, *filters):
        return [row["step"] for row in self.opscope.table("steps", "steps", self.folder, *filters)]

    def runs_of(self, op_type):
        ops = self.opscope.table("ops", "ops", self.folder)
        return sum(op["count"] for op in ops if op["type"] == op_type)

    def trace(self):
        return self.opscope.run("convert", self.folder, "-o", "-").stdout

    def files(self):
        return sorted(path for path in self.folder.rglob("*") if path.is_file())


@pytest.fixture
def recorded(opscope, tmp_path):
    return Recorded(opscope, tmp_path / "logs")


def test_keras_training_replaces_the_evaluation_before_it(recorded):
    done = recorded.run("keras_fit.py")

    assert done.stdout == "trained\n"
    assert "A step takes" in done.stderr
    assert "recorded steps 3 to 7 of Model.fit (TensorFlow)" in done.stderr
    assert recorded.steps() == WINDOW
    assert "float[4,7]" in recorded.trace()
    (file,) = recorded.files()
    assert file.match("logs/plugins/profile/*/*.xplane.pb")


def test_one_predict_still_gives_a_profile(recorded):
    done = recorded.run("keras_predict.py")
    assert "the program ended after 1 step, before the steps to record" in done.stderr
    assert recorded.steps() == [0]


@pytest.mark.parametrize("mode", ["function", "eager"])
def test_a_tensorflow_loop_steps_at_its_gradient(recorded, mode):
    recorded.run("tf_loop.py", mode, flags=["--skip", "2", "--num-steps", "4"])
    assert recorded.steps() == [2, 3, 4, 5]
    if mode == "eager":
        assert recorded.trace().count('"EagerLocalExecute: AssignSubVariableOp"') == 4
    else:
        assert recorded.runs_of("AssignSubVariableOp") == 4


def test_running_out_of_memory_in_the_first_step_gives_a_profile(recorded):
    done = recorded.run("tf_out_of_memory.py", status=1)
    assert "the program ran out of memory in its first step" in done.stderr
    assert recorded.runs_of("Fill") == 1


@pytest.mark.parametrize("flags", [[], ["--run-metadata"]])
def test_a_session_steps_at_its_training_op(recorded, flags):
    recorded.run("tf_session.py", 12, flags=flags)
    assert len(recorded.steps()) == 5
    assert recorded.runs_of("ResourceApplyGradientDescent") == 5


def test_a_single_session_run_gives_a_profile(recorded):
    assert "ended after 1 step" in recorded.run("tf_session.py", 1).stderr
    assert recorded.steps() == [0]


def test_jax_steps_at_the_function_that_differentiates(recorded):
    done = recorded.run("jax_loop.py", flags=["--no-report"])
    assert done.stdout == "trained\n"
    assert "recorded steps 3 to 7 of train() (JAX)" in done.stderr
    assert recorded.steps() == WINDOW


def test_the_step_can_be_named_and_the_program_ended(recorded):
    flags = ["--step-at", "loss", "--skip", "0", "--num-steps", "2", "--exit-after", "--no-report"]
    done = recorded.run("jax_loop.py", flags=flags)
    assert done.stdout == ""
    assert "recorded steps 0 to 1 of loss()" in done.stderr


def test_a_duration_ends_the_window_with_a_whole_step(recorded):
    recorded.run("jax_loop.py", 9, "time.sleep(2)", flags=["--duration", "2s"])
    assert recorded.steps() == list(range(3, 11))


@pytest.mark.parametrize(
    ("statement", "status", "why", "steps"),
    [
        ("1 / 0", 1, "raised ZeroDivisionError after 5 steps", [3, 4]),
        ("os._exit(3)", 3, "ended after 5 steps", [3, 4]),
        ("os.kill(os.getpid(), 9)", -9, "was killed, crashed in native code", [0, 1, 2]),
    ],
)
def test_a_crash_keeps_what_was_recorded(recorded, statement, status, why, steps):
    assert why in recorded.run("jax_loop.py", 4, statement, status=status).stderr
    assert recorded.steps() == steps


# A second lock of one mutex never returns, so Python cannot run a signal handler.
STUCK = (
    "m = ctypes.create_string_buffer(64); [ctypes.CDLL(None).pthread_mutex_lock(m) for _ in 'ab']"
)


@pytest.mark.parametrize(
    ("number", "wait", "why"),
    [
        (signal.SIGINT, "time.sleep(60)", "was interrupted"),
        (signal.SIGTERM, "time.sleep(60)", "was sent SIGTERM"),
        (signal.SIGXCPU, "time.sleep(60)", "was sent SIGXCPU"),
        (signal.SIGTERM, "exec(os.environ['STUCK'], globals())", "was sent SIGTERM"),
    ],
)
def test_a_signal_keeps_what_was_recorded(opscope, recorded, number, wait, why):
    command = recorded.command("jax_loop.py", 4, f"print(flush=True); {wait}")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell starts its background jobs, such as these tests may be, with SIGINT ignored.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    environment = {**os.environ, "STUCK": STUCK}
    with subprocess.Popen(
        [opscope.path, *command], text=True, env=environment, **options
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert f"the program {why} after 5 steps" in process.communicate(timeout=50)[1]
    assert process.returncode == -number
    assert recorded.steps() == [3, 4]


def test_the_programs_own_profiler_comes_first(recorded, tmp_path):
    own = f"with jax.profiler.trace('{tmp_path}/own'): evaluate(weights, x)"
    assert "ran its own profiler" in recorded.run("jax_loop.py", 3, own).stderr
    assert list(tmp_path.glob("own/plugins/profile/*/*.xplane.pb"))
    assert recorded.steps() == [5, 6, 7, 8, 9]


def test_pytorch_steps_at_its_optimizer(recorded):
    recorded.run("torch_loop.py", "train")

    assert recorded.steps() == WINDOW
    assert recorded.runs_of("aten::tanh") == 10
    (file,) = recorded.files()
    assert '"Input Dims": [[4, 7]' in file.read_text()
    assert '"[memory]"' in file.read_text()


def test_pytorch_inference_steps_at_its_outermost_module(recorded):
    done = recorded.run("torch_loop.py", "infer", flags=["--exit-after", "--skip", "1"])
    assert "no training seen: Sequential() is inference or evaluation" in done.stderr
    assert recorded.steps() == [1, 2, 3, 4, 5]
    assert recorded.runs_of("aten::tanh") == 5


def test_each_rank_gets_a_file_of_one_run(recorded):
    assert "in 2 of 2 processes" in recorded.run("torch_loop.py", "ranks").stderr
    assert len(recorded.files()) == 2
    assert recorded.steps("--ranks", "0") == recorded.steps("--ranks", "1") == WINDOW
