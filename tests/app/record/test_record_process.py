"""`record` leaves a program's streams, signals and exit status alone. No framework is needed."""

import os
import signal
import subprocess
import sys

import pytest

COUNTS_SIGNALS = """
import signal, sys, time
seen = []
signal.signal(int(sys.argv[1]), lambda *_: seen.append(1))
print("ready", flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(0.6)
sys.exit(40 + len(seen))
"""


def record(opscope, folder, code, *flags, **options):
    return opscope.run("record", "-o", folder, "--", sys.executable, *flags, "-c", code, **options)


def test_streams_arguments_and_status_are_the_programs_own(opscope, tmp_path):
    code = "import sys; print(input(), sys.argv[1:]); sys.stderr.write('e\\n'); sys.exit(7)"
    command = [sys.executable, "-c", code, "--help", "--", ""]
    done = opscope.run("record", "-o", tmp_path / "new/logs", "--", *command, stdin=b"hi", status=7)

    assert done.stdout == "hi ['--help', '--', '']\n"
    assert done.stderr.startswith("e\nopscope: nothing was recorded: the program imported no ")
    assert list(tmp_path.iterdir()) == []


def test_a_death_by_signal_is_passed_on(opscope, tmp_path):
    record(opscope, tmp_path, "import os; os.kill(os.getpid(), 15)", status=-signal.SIGTERM)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGXCPU, signal.SIGRTMIN + 1])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once(opscope, tmp_path, send, number):
    command = [opscope.path, "record", "-o", tmp_path, "--", sys.executable, "-c", COUNTS_SIGNALS]
    command.append(str(int(number)))
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, number)
        assert process.wait(30) == 41


def test_the_programs_own_sitecustomize_still_runs(opscope, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'theirs'")
    code = "import sys, sitecustomize; print(sitecustomize.mark, sys.path[1])"
    done = record(opscope, tmp_path, code, env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert done.stdout == f"theirs {tmp_path}\n"


def test_an_isolated_python_is_explained(opscope, tmp_path):
    assert "Drop python's -I" in record(opscope, tmp_path, "pass", "-I").stderr


def test_a_framework_that_the_hooks_do_not_fit_still_runs(opscope, tmp_path):
    (tmp_path / "torch.py").write_text("answer = 42")
    done = record(opscope, tmp_path, "import torch; print(torch.answer)", cwd=tmp_path)
    assert done.stdout == "42\n"
    assert "recording stopped: AttributeError" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--", "no-such-program"], 127, "cannot run no-such-program"),
        (["python", "train.py"], 2, "needs a program after --"),
        (["--num-steps", "0", "--", "true"], 2, "--num-steps takes a whole number from 1"),
        (["--duration", "soon", "--", "true"], 2, "--duration takes a time"),
        (["--run", "../up", "--", "true"], 2, "--run takes a name"),
        (["-o", "/dev/null/logs", "--", "true"], 2, "cannot write to /dev/null/logs"),
    ],
)
def test_wrong_usage_is_explained(opscope, tmp_path, arguments, status, message):
    assert message in opscope.run("record", "-o", tmp_path, *arguments, status=status).stderr
