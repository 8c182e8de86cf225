"""--cluster, against a real Dask scheduler and worker processes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from distributed import Client

from bench.dask_cluster import DaskCluster
from bench.synthetic.gpu_job import STRAGGLER_NS, Job
from bench.synthetic.gpu_kineto import write_kineto_traces
from bench.synthetic.gpu_xspace import write_xspaces

JOB = Job(ranks=8, steps=4, layers=2, straggler=5)


@pytest.fixture(autouse=True)
def python_with_dask(monkeypatch):
    monkeypatch.setenv("OPSCOPE_PYTHON", sys.executable)


@pytest.fixture(scope="module")
def cluster():
    with DaskCluster() as started:
        started.add_worker()
        started.add_worker()
        started.wait_for_workers(2)
        yield started


@pytest.fixture(scope="module")
def client(cluster):
    with Client(cluster.address, set_as_default=False) as connected:
        yield connected


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    write_kineto_traces(JOB, folder)
    return folder


@pytest.fixture
def from_python(opscope, client, monkeypatch):
    """Through a client that is connected already, which spares starting one each time."""
    from opscope.cluster import run

    monkeypatch.setenv("OPSCOPE_PROGRAM", str(opscope.path))

    def ask(*words):
        done = run([*map(str, words), "--format", "json"], client)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return ask


def test_the_report_is_that_of_one_machine_and_names_the_straggler(opscope, cluster, job):
    report = opscope.json("report", job, "--cluster", cluster.address)

    assert report == opscope.json("report", job)
    straggler = next(found for found in report["findings"] if found["id"] == "straggler")
    assert straggler["subject"] == f"rank {JOB.straggler}"
    assert 0.5 * STRAGGLER_NS < straggler["cost_us"] * 1000 <= 1.1 * STRAGGLER_NS


def test_a_job_is_replayed_and_compared_as_on_one_machine(opscope, cluster, job):
    for words in (
        ["collectives", job],
        ["whatif", job, "--without=stragglers"],
        ["diff", job, job],
    ):
        assert opscope.json(*words, "--cluster", cluster.address) == opscope.json(*words)


def test_the_package_and_its_command_reach_the_cluster(opscope, cluster, client, job, monkeypatch):
    import opscope as package

    monkeypatch.setenv("OPSCOPE_PROGRAM", str(opscope.path))
    monkeypatch.setenv("PYTHONPATH", str(Path(package.__file__).parent.parent))
    command = [sys.executable, "-m", "opscope", "steps", job, "--cluster", cluster.address]

    steps = package.load(job, cluster=client).steps()
    assert list(steps["steps"]) == opscope.table("steps", "steps", job)
    assert len(steps.to_pandas()) == JOB.ranks * JOB.steps
    assert subprocess.check_output(command, text=True) == opscope.run("steps", job).stdout


@pytest.mark.parametrize(
    "words",
    [
        ["ops"],
        ["ops", "--by", "scope", "--match", "mm"],
        ["steps", "--ranks", "2-5", "--steps", "1:2"],
        ["whatif", "--match", "gemm", "--speedup", "2"],
    ],
    ids=" ".join,
)
def test_options_and_filters_reach_the_workers(opscope, from_python, job, words):
    assert from_python(*words, job) == opscope.json(*words, job)


@pytest.mark.parametrize(
    ("command", "example"),
    [
        ("info", "jax"),
        ("input", "tensorflow-slow-input"),
        ("kernels", "pytorch"),
        ("layout", "tensorflow1-session"),
        ("memory", "memory-leak/pytorch"),
        ("memory", "out-of-memory/tensorflow-full.txt"),
        ("placement", "embedding"),
        ("roofline", "pytorch"),
        ("shapes", "jax"),
    ],
)
def test_every_analysis_gives_what_one_machine_does(
    opscope, from_python, examples, command, example
):
    assert from_python(command, examples / example) == opscope.json(command, examples / example)


def test_a_killed_worker_and_a_damaged_rank_do_not_stop_the_rest(opscope, tmp_path):
    write_xspaces(JOB, tmp_path)
    damaged = next(tmp_path.rglob("worker3.xplane.pb"))
    damaged.write_bytes(damaged.read_bytes()[:40])
    # The first worker dies in its second task, and the other starts only then.
    fatal = tmp_path / "fatal"
    fatal.write_text(
        f'#!/bin/sh\n[ -e "$0.ran" ] && kill -9 $PPID\ntouch "$0.ran"\nexec "{opscope.path}" "$@"\n'
    )
    fatal.chmod(0o755)
    held_back = tmp_path / "held-back"
    held_back.write_text(
        f'#!/bin/sh\nuntil [ -e "$0.go" ]; do sleep 0.05; done\nexec "{opscope.path}" "$@"\n'
    )
    held_back.chmod(0o755)
    logs = tmp_path / "plugins"

    with DaskCluster() as cluster:
        doomed = cluster.add_worker({"OPSCOPE_PROGRAM": str(fatal)})
        cluster.add_worker({"OPSCOPE_PROGRAM": str(held_back)})
        cluster.wait_for_workers(2)
        words = [opscope.path, "steps", logs, "--format", "json", "--cluster", cluster.address]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as program:
            try:
                assert doomed.wait(timeout=60) == -signal.SIGKILL
            finally:
                (tmp_path / "held-back.go").touch()
            steps = json.loads(program.communicate(timeout=120)[0])

    assert steps == opscope.json("steps", logs)
    hosts = {row["host"] for row in steps["tables"]["steps"]}
    assert hosts == {f"worker{rank}" for rank in range(JOB.ranks) if rank != 3}
    assert [w["id"] for w in steps["warnings"] if "worker3" in w["message"]] == ["file-skipped"]


def test_a_file_that_kills_the_program_is_left_out(opscope, job, tmp_path):
    picky = tmp_path / "picky"
    picky.write_text(
        f'#!/bin/sh\ncase "$*" in *worker6*) kill -9 $$;; esac\n"{opscope.path}" "$@"\n'
    )
    picky.chmod(0o755)
    with DaskCluster() as cluster:
        cluster.add_worker({"OPSCOPE_PROGRAM": str(picky)})
        info = opscope.json("info", job, "--cluster", cluster.address)

    assert [row["rank"] for row in info["tables"]["files"]] == [0, 1, 2, 3, 4, 5, 7]
    (warning,) = info["warnings"]
    assert "worker6" in warning["message"]
    assert "signal 9" in warning["message"]


def test_workers_fetch_their_own_files_from_an_address(opscope, from_python, tmp_path):
    (tmp_path / "job").mkdir()
    # Longer than the heads that the client looks at.
    write_kineto_traces(Job(ranks=2, steps=12, layers=4), tmp_path / "job")
    assert all(path.stat().st_size > 1 << 19 for path in (tmp_path / "job").iterdir())

    remote = from_python("info", f"local://{tmp_path}/job")

    assert all(row["path"].startswith("local://") for row in remote["tables"]["files"])
    as_local = json.loads(json.dumps(remote).replace("local://", ""))
    assert as_local == opscope.json("info", tmp_path / "job")


def test_a_long_log_at_an_address_is_known_by_its_end(opscope, from_python, examples, tmp_path):
    log = tmp_path / "job.log"
    ending = (examples / "out-of-memory" / "tensorflow-full.txt").read_text()
    log.write_text("step done, and the loss is still falling\n" * 50_000 + ending)

    for path in [log, tmp_path]:
        assert from_python("memory", f"local://{path}")["findings"][0]["id"] == "out-of-memory"


def test_an_addresss_secret_reaches_the_workers_and_no_output(from_python, job, tmp_path):
    # To this file system, the signature is part of the name.
    signed = tmp_path / "trace.json?signature=SECRET"
    shutil.copy(next(job.iterdir()), signed)

    info = from_python("info", f"local://{signed}")

    assert info["tables"]["files"][0]["path"] == f"local://{tmp_path}/trace.json"
    assert "SECRET" not in json.dumps(info)


def test_a_cluster_without_workers_is_an_error_in_time(opscope, job, monkeypatch):
    monkeypatch.setenv("OPSCOPE_CLUSTER_PATIENCE_S", "0.5")
    with DaskCluster() as cluster:
        done = opscope.run("report", job, "--cluster", cluster.address, status=2)
    assert f"dask worker {cluster.address}" in done.stderr


def test_losing_the_scheduler_is_an_error(opscope, job):
    with DaskCluster() as cluster:
        words = [opscope.path, "report", job, "--cluster", cluster.address]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as program:
            assert "waiting for a worker" in program.stderr.readline()
            cluster.scheduler.kill()
            errors = program.communicate(timeout=120)[1]
    assert program.returncode == 2
    assert "opscope: lost the Dask scheduler" in errors


@pytest.mark.parametrize("is_answered", [True, False], ids=["after-a-question", "during-one"])
def test_a_lost_scheduler_is_not_blamed_on_the_files(opscope, job, monkeypatch, is_answered):
    from opscope.cluster import run

    class Unlucky(Client):
        def nthreads(self):
            if not is_answered:
                cluster.scheduler.kill()
                cluster.scheduler.wait()
            answer = super().nthreads()
            cluster.scheduler.kill()
            while self.futures:
                time.sleep(0.01)
            return answer

    monkeypatch.setenv("OPSCOPE_PROGRAM", str(opscope.path))
    with (
        DaskCluster() as cluster,
        Unlucky(cluster.address, timeout="3s", set_as_default=False) as client,
    ):
        done = run(["report", str(job)], client)
    assert done.returncode == 2
    assert done.stderr.decode() == f"opscope: lost the Dask scheduler at {cluster.address}.\n"


def test_an_address_where_nothing_listens_is_an_error(opscope, job, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        done = opscope.run("report", job, "--cluster", address, status=2)
    assert f"no Dask scheduler answers at {address}" in done.stderr


def test_killing_the_program_leaves_no_client_and_no_folder(opscope, job, tmp_path):
    with DaskCluster() as cluster:
        words = [opscope.path, "report", job, "--cluster", cluster.address]
        environment = {**os.environ, "TMPDIR": str(tmp_path)}
        with subprocess.Popen(words, stderr=subprocess.PIPE, env=environment) as program:
            children = Path(f"/proc/{program.pid}/task/{program.pid}/children")
            while not (list(tmp_path.glob("*/driver.py")) and children.read_text()):
                time.sleep(0.01)
            program.kill()
            # The client shares this pipe, so it ends only when the client does.
            program.communicate(timeout=60)
    assert list(tmp_path.glob(".opscope-*")) == []


def test_what_cannot_go_to_workers_is_refused(opscope, job, tmp_path):
    archive = shutil.make_archive(tmp_path / "job", "tar", job)
    cluster = ["--cluster", "unused"]

    assert "Unpack it" in opscope.run("report", archive, *cluster, status=2).stderr
    html = opscope.run("report", job, "--html", tmp_path / "out.html", *cluster, status=2)
    assert "--html does not go with --cluster" in html.stderr
