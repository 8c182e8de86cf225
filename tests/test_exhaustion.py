"""Running out of memory, threads or disk is a message: no crash, wrong answer or partial file."""

import gzip
import http.client
import itertools
import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from test_serve import eventually, logs, serve, trace, write_old  # noqa: F401
from test_serve_graphs import conv_graph

from bench.synthetic.gpu_job import Job
from bench.synthetic.gpu_kineto import write_kineto_traces
from bench.synthetic.gpu_xspace import write_xspaces

# ruff: noqa: F811

KIB, MIB = 1 << 10, 1 << 20
# Each command runs under this many caps. A larger number finds more.
LEVELS = int(os.environ.get("OPSCOPE_MEMORY_LEVELS", "12"))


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
    shutil.make_archive(folder / "json", "zip", folder / "json")
    first = min((folder / "json").rglob("*.json"))
    (folder / "json.zst").write_bytes(subprocess.check_output(["zstd"], input=first.read_bytes()))
    shutil.copy(examples / "embedding/run_metadata.pbtxt.gz", folder / "printed")
    (folder / "graph").write_bytes(conv_graph("LRN"))
    return folder


@pytest.mark.parametrize(
    "arguments",
    [
        ["report", "xspace", "--format=json"],
        ["ops", "json.zip"],
        ["ops", "json.zst"],
        ["placement", "printed"],
        ["convert", "json", "-o", "-"],
        ["sql", "xspace", "SELECT name, count(*) FROM events GROUP BY name"],
    ],
    ids=lambda arguments: "-".join(arguments[:2]),
)
def test_under_any_cap_on_memory_the_answer_is_right_or_refused(opscope, jobs, floor, arguments):
    arguments = [arguments[0], jobs / arguments[1], *arguments[2:], "--threads=3"]
    right = opscope.run(*arguments)
    room = 2 * MIB
    while under_cap(opscope, floor + room, *arguments).stdout != right.stdout:
        room *= 2
        assert room < 1 << 33
    refusals = 0
    for cap in range(floor, floor + room, room // LEVELS):
        done = under_cap(opscope, cap, *arguments)
        if done.returncode == 0:
            assert (done.stdout, done.stderr) == (right.stdout, right.stderr), cap
        else:
            assert done.returncode == 2, (cap, done.stderr)
            assert "out of memory" in done.stderr, cap
            refusals += 1
    assert refusals > 0


NAME_BYTES = 777


@pytest.mark.parametrize(
    ("least", "most"), [(NAME_BYTES, NAME_BYTES + 1), (KIB, 1 << 40)], ids=["names", "buffers"]
)
def test_whichever_allocation_fails_the_answer_is_right_or_refused(opscope, tmp_path, least, most):
    library = opscope.path.with_name("librefusing_malloc.so")
    if not library.exists():
        pytest.skip("this build has no tests")
    op = {"ph": "X", "cat": "cpu_op", "name": "n" * NAME_BYTES, "pid": 1, "tid": 1, "dur": 5}
    op["args"] = {"Input Dims": [[2, 3]], "Input type": ["float"]}
    events = [op | {"ts": 10 * i} for i in range(3)]
    (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": events}))

    def refusing(nth, *arguments):
        env = {**os.environ, "LD_PRELOAD": str(library), "REFUSE": f"{least} {most} {nth}"}
        return opscope.run(*arguments, status=None, env=env)

    # Protobuf allocates before the program starts.
    first = 1 + max((n for n in range(1, 20) if refusing(n, "--version").returncode < 0), default=0)
    # For a prefix in either case, RE2 builds a table whose pointer is unset until then.
    for command in (["report"], ["ops", "--by=shape", "--match=(?i)nnn"]):
        arguments = [*command, tmp_path / "trace.json", "--format=json", "--threads=1"]
        right = opscope.run(*arguments).stdout
        statuses = set()
        for nth in itertools.count(first):
            done = refusing(nth, *arguments)
            if "refused" not in done.stderr:
                break
            statuses.add(done.returncode)
            if done.returncode == 0:
                assert done.stdout == right, nth
            else:
                assert (done.returncode, "out of memory" in done.stderr) == (2, True), nth
        assert 2 in statuses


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


def mapped_bytes(server):
    return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[0]) * 4096


def cap_server(server, cap):
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))


def test_a_server_out_of_memory_says_so_and_recovers(serve, opscope, logs, jobs):
    shutil.copytree(jobs / "json", logs / "job")
    for path in (logs / "job").rglob("*.json"):
        write_old(path, path.read_bytes())
    write_old(logs / "z/trace.json", trace()).touch()
    # With one arena, no thread has memory in reserve.
    server = serve(logs, env={**os.environ, "MALLOC_ARENA_MAX": "1"})
    eventually(lambda: len(server.runs()) == 3)
    (job,) = (run for run in server.runs() if run.startswith("job"))
    ops = f"/api/v1/analyses/ops?run={job}"
    refusals = 0
    for room in [MIB << step for step in range(6)]:
        cap_server(server, mapped_bytes(server) + room)
        for answer in (server.ask(ops), server.ask("/api/v1/uploads", "POST", bytes(48 * MIB))):
            assert answer.status in (200, 422, 503), answer.body
            refusals += b"out-of-memory" in answer.body
        cap_server(server, resource.RLIM_INFINITY)

    assert refusals >= 2
    assert server.json(ops)["tables"]["ops"] == opscope.table("ops", "ops", logs / "job")


def test_a_server_with_no_thread_for_a_client_says_so(serve, logs):
    server = serve(logs, preexec_fn=limited(stack=256 * MIB))
    assert server.op_names() == ["work"]
    eventually(lambda: len(list(Path(f"/proc/{server.process.pid}/task").iterdir())) <= 2)
    cap_server(server, mapped_bytes(server) + 64 * MIB)
    clients = [http.client.HTTPConnection("127.0.0.1", server.port, timeout=20) for _ in range(6)]
    for client in clients:
        client.request("GET", "/api/v1/runs")
        answer = client.getresponse()
        body = json.loads(answer.read())
    for client in clients:
        client.close()

    assert (answer.status, body["error"]["id"]) == (503, "out-of-memory")
    cap_server(server, resource.RLIM_INFINITY)
    assert server.op_names() == ["work"]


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
