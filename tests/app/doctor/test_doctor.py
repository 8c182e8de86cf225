"""`doctor` on this machine, with NVIDIA's real CUPTI and the system's real loader."""

import json
import os
import subprocess
import sys
import venv
from importlib.metadata import files
from pathlib import Path

import pytest

# With no driver, calling into this CUPTI crashes, so it is only loaded.
LOAD = "import ctypes; print(ctypes.CDLL('{}').cuptiSubscribe.__name__)"


@pytest.fixture(scope="module")
def cupti():
    found = (file for file in files("nvidia-cuda-cupti") if file.name.startswith("libcupti.so"))
    return Path(next(found).locate()).resolve()


@pytest.fixture
def machine(tmp_path, cupti):
    """A Python whose TensorFlow must not be imported, and a toolkit that is off the search path."""
    venv.create(tmp_path / "venv", symlinks=True)
    site = next(tmp_path.glob("venv/lib/python*/site-packages"))
    (site / "tensorflow-2.22.0.dist-info").mkdir()
    (site / "tensorflow/python/platform").mkdir(parents=True)
    (site / "tensorflow/__init__.py").write_text("raise SystemExit('imported')")
    major = cupti.name.split(".")[2]
    info = f"build_info = {{'cuda_version': '{major}.0', 'is_cuda_build': True}}"
    (site / "tensorflow/python/platform/build_info.py").write_text(info)
    (tmp_path / "cuda/extras/CUPTI").mkdir(parents=True)
    (tmp_path / "cuda/extras/CUPTI/lib64").symlink_to(cupti.parent)
    environment = {"PATH": os.defpath, "HOME": str(tmp_path), "CUDA_HOME": str(tmp_path / "cuda")}
    python = tmp_path / "venv/bin/python"
    load = [python, "-c", LOAD.format(cupti.name)]
    if subprocess.run(load, env=environment, capture_output=True).returncode == 0:
        pytest.skip("this machine has a CUPTI of its own on the search path")
    return python, environment, load


def test_a_load_that_fails_succeeds_after_the_fix_and_fails_once_undone(opscope, machine):
    python, environment, load = machine
    doctor = ["doctor", "--python", python]
    (finding,) = opscope.json(*doctor, env=environment, status=1)["findings"]
    assert (finding["id"], finding["subject"]) == ("cupti-not-found", "off the search path")

    (repair,) = opscope.table("repairs", *doctor, "--fix", env=environment)

    def activated(*command):
        shell = ["sh", "-c", repair["activate"] + '; exec "$@"', "sh", *command]
        return subprocess.run(shell, env=environment, capture_output=True)

    assert activated(*load).stdout == b"cuptiSubscribe\n"
    assert activated(opscope.path, *doctor).returncode == 0
    subprocess.run(repair["undo"], shell=True, check=True)
    assert activated(*load).returncode == 1


def test_record_makes_cupti_found_for_its_program_alone(opscope, machine, tmp_path):
    _, environment, load = machine
    done = opscope.run("record", "-o", tmp_path / "logs", "--", *load, env=environment)
    assert done.stdout == "cuptiSubscribe\n"
    assert not (tmp_path / ".local").exists()


def test_the_real_frameworks_are_found_as_they_see_themselves(opscope):
    code = (
        "import json, torch; maps = open('/proc/self/maps').read().split()\n"
        "print(json.dumps([torch.version.cuda, next((m for m in maps if 'libcupti' in m), None)]))"
    )
    cuda, loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))

    rows = opscope.table("frameworks", "doctor", "--python", sys.executable)

    assert [row["framework"] for row in rows] == ["TensorFlow", "JAX", "PyTorch"]
    assert (rows[2]["cuda"], rows[2]["loads"]) == (cuda, loaded)


@pytest.mark.parametrize(
    ("name", "value", "ids"),
    [
        ("CUDA_INJECTION64_PATH", "/opt/tool.so", ["cupti-in-use"]),
        ("TF_DISABLE_PROFILING", "1", ["profiling-disabled"]),
        ("TF_DISABLE_PROFILING", "0", []),
    ],
)
def test_the_environment_can_stand_in_the_way(opscope, name, value, ids):
    options = {"env": {**os.environ, name: value}, "status": len(ids)}
    findings = opscope.json("doctor", "--python", sys.executable, **options)["findings"]
    assert [finding["id"] for finding in findings] == ids


def test_a_log_that_powershell_saved_is_read(opscope):
    log = "Could not load dynamic library 'cupti.dll'\r\n".encode("utf-16")
    assert "--root /mnt/c --fix" in opscope.run("doctor", "--log", "-", stdin=log, status=1).stdout


@pytest.mark.parametrize("flag", ["--python", "--log", "--logdir", "--root"])
def test_a_missing_path_is_named(opscope, tmp_path, flag):
    missing = tmp_path / "missing"
    assert str(missing) in opscope.run("doctor", flag, missing, status=2).stderr
