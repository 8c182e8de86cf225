"""Running out of memory, threads or disk is a message, and leaves no partial file."""

import gzip
import json
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from test_serve_graphs import conv_graph

from bench.synthetic.gpu_job import Job
from bench.synthetic.gpu_kineto import write_kineto_traces
from bench.synthetic.gpu_xspace import write_xspaces

KIB, MIB = 1 << 10, 1 << 20


def limited(**limits):
    def apply():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name.upper()}"), (value, value))

    return apply


def under_cap(opscope, cap, *arguments):
    # Small stacks let the threads start, and so run out themselves.
    return opscope.run(*arguments, status=None, preexec_fn=limited(AS=cap, stack=512 * KIB))


def least_cap(opscope, *arguments, low=4 * MIB):
    high = 2 * low
    while under_cap(opscope, high, *arguments).returncode != 0:
        low, high = high, 2 * high
        assert high < 1 << 34
    while high - low > 512 * KIB:
        middle = (low + high) // 2
        fits = under_cap(opscope, middle, *arguments).returncode == 0
        low, high = (low, middle) if fits else (middle, high)
    return high


@pytest.fixture(scope="module")
def floor(opscope):
    """Below this, the system cannot load the program."""
    return least_cap(opscope, "--version") + 256 * KIB


@pytest.fixture(scope="module")
def jobs(tmp_path_factory, examples):
    folder = tmp_path_factory.mktemp("jobs")
    for name, write in [("xspace", write_xspaces), ("json", write_kineto_traces)]:
        (folder / name).mkdir()
        write(Job(ranks=2, steps=4, layers=3), folder / name)
    shutil.copy(examples / "embedding/run_metadata.pbtxt.gz", folder / "printed")
    (folder / "graph").write_bytes(conv_graph("LRN"))
    return folder


def test_a_profile_too_large_for_memory_is_a_message(opscope, floor):
    cap = limited(AS=floor + 64 * MIB, stack=512 * KIB)
    done = opscope.run("report", "-", stdin=bytes(256 * MIB), status=2, preexec_fn=cap)
    assert "out of memory" in done.stderr


def test_with_no_thread_to_be_had_one_does_all_the_work(opscope, jobs):
    no_room_for_a_stack = limited(AS=1 << 30, stack=1 << 31)
    for job in ("xspace", "json"):
        alone = opscope.json("report", jobs / job, "--threads=4", preexec_fn=no_room_for_a_stack)
        assert alone == opscope.json("report", jobs / job)


def test_a_sort_too_large_for_memory_is_a_message(opscope, examples, floor):
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
    query += "SELECT printf('%99999d', i) FROM n ORDER BY i DESC"
    done = under_cap(opscope, floor + 64 * MIB, "sql", examples / "pytorch", query)
    assert (done.returncode, "out of memory" in done.stderr) == (2, True)


WRITERS = {
    "out.json": ["convert", "xspace", "-o"],
    "out.json.gz": ["convert", "xspace", "-o"],
    "out.html": ["report", "printed", "--html"],
    "out.pb": ["layout", "graph", "--rewrite"],
    "out.pbtxt": ["layout", "graph", "--rewrite"],
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_the_old_file_or_none(opscope, jobs, tmp_path, name):
    command, source, flag = WRITERS[name]
    arguments = [command, jobs / source, flag, tmp_path / name]
    opscope.run(*arguments)
    whole = (tmp_path / name).read_bytes()

    for room in (0, len(whole) // 2, len(whole) - 1):
        done = opscope.run(*arguments, status=2, preexec_fn=limited(fsize=room))
        assert f"cannot write {tmp_path / name}: file too large" in done.stderr
        assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: whole}
    assert "no space left" in opscope.run(*arguments[:-1], "/dev/full", status=2).stderr


def test_a_replaced_file_stays_private(opscope, jobs, tmp_path):
    (tmp_path / "out.gz").touch(0o600)
    opscope.run("convert", jobs / "printed", "-o", tmp_path / "out.gz")

    assert json.loads(gzip.decompress((tmp_path / "out.gz").read_bytes()))["traceEvents"]
    assert (tmp_path / "out.gz").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "arguments",
    [
        *(f"ops printed --format={form}" for form in ("text", "json", "csv", "markdown")),
        "convert printed -o -",
        "serve printed --port 0",
        "completion bash",
        "reference",
        "--help",
    ],
)
def test_standard_output_on_a_full_disk_is_an_error(opscope, jobs, arguments):
    with Path("/dev/full").open("wb") as full:
        words = [opscope.path, *arguments.split()]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, cwd=jobs, timeout=60)
    assert done.returncode == 2
    assert b"cannot write standard output: no space left" in done.stderr
