"""SQL, diff and capture over HTTP. Every connection is to a server or a socket opened here."""

import contextlib
import json
import os
import select
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import grpc
import pytest
from test_serve import logs, serve, trace, write_old  # noqa: F401

# ruff: noqa: F811

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


def route(name, **parameters):
    return f"/api/v1/{name}?{urlencode(parameters)}"


def rows(server, query, **parameters):
    return server.json(route("sql", query=query, **parameters))["tables"]["result"]


def test_sql_answers_as_its_command_does(serve, opscope, examples):
    folder = examples / "pytorch"
    server = serve(folder)
    for query in (
        "SELECT op, count(*) AS n, sum(self_us) AS us FROM events GROUP BY op",
        "SELECT key, count(*) AS n FROM arguments GROUP BY key",
        "SELECT count(*) AS n FROM allocations",
        "SELECT name, self_us FROM ops('type')",
    ):
        assert rows(server, query) == opscope.table("result", "sql", folder, query) != []
        narrowed = opscope.table("result", "sql", folder, query, "--match", "conv")
        assert rows(server, query, match="conv") == narrowed


def test_sql_is_about_the_run_that_is_named(serve, logs):
    write_old(logs / "b/trace.json", trace("<b>other</b>"))
    server = serve(logs)
    found = [rows(server, "SELECT name, duration_us FROM events", run=run) for run in server.runs()]
    assert sorted(tuple(row.values()) for (row,) in found) == [("<b>other</b>", 25), ("work", 25)]
    by_path = route("sql", query="SELECT 1", run=logs / "a/trace.json")
    assert server.error(by_path, 404)["id"] == "no-such-run"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"query": "SELEKT 1"}, 'near "SELEKT": syntax error'),
        ({}, "the query is empty"),
        ({"query": "SELECT 1", "step": "1"}, 'no parameter "step"'),
        ({"query": "SELECT 1", "timeout_ms": 60_001}, "from 1 to 60000"),
        ({"query": ENDLESS + "SELECT count(*) FROM n", "timeout_ms": 100}, "was stopped after"),
    ],
)
def test_a_bad_query_is_explained_and_the_server_stays_up(serve, logs, parameters, message):
    server = serve(logs)
    assert message in server.error(route("sql", **parameters), 400)["message"]
    assert rows(server, "SELECT name FROM events") == [{"name": "work"}]


def test_a_query_cannot_take_all_memory(serve, logs):
    server = serve(logs)
    query = ENDLESS + "SELECT i, zeroblob(900000) FROM (SELECT i FROM n LIMIT 2000) ORDER BY -i"
    error = server.error(route("sql", query=query, timeout_ms=60_000), 400)
    assert "out of memory" in error["message"]
    assert rows(server, "SELECT name FROM events ORDER BY 1") == [{"name": "work"}]


def test_a_query_writes_no_file(serve, logs):
    server = serve(logs)
    for query in (f"ATTACH '{logs}/made.db' AS other", f"VACUUM INTO '{logs}/made.db'"):
        server.error(route("sql", query=query), 400)
    assert not (logs / "made.db").exists()


def test_endless_rows_are_cut_short_and_say_so(serve, logs):
    answer = serve(logs).ask(route("sql", query=ENDLESS + "SELECT i FROM n", format="csv"))
    assert answer.body.split()[-1] == b"100000"
    assert answer.getheader("Opscope-Warning") == "rows-left-out"


def steps_of(duration_us):
    events = [
        {"ph": "X", "cat": kind, "name": name, "pid": 1, "tid": 1, "ts": i * duration_us, "dur": us}
        for i in range(8)
        for kind, name, us in [
            ("user_annotation", f"ProfilerStep#{i}", duration_us),
            ("cpu_op", "aten::mm", duration_us // 2),
        ]
    ]
    return json.dumps({"schemaVersion": 1, "traceEvents": events}).encode()


def test_diff_finds_a_known_change_with_room_for_one_run(serve, opscope, tmp_path):
    write_old(tmp_path / "a/trace.json", steps_of(1000))
    write_old(tmp_path / "b/trace.json", steps_of(1500))
    server = serve(tmp_path, "--cache-mb", 0)
    before, after = sorted(server.runs())

    tables = server.json(route("diff", before=before, after=after))["tables"]
    step, (op,) = tables["summary"][0], tables["op_changes"]
    assert (step["before"], step["after"], step["verdict"]) == (1000, 1500, "worse")
    assert (op["name"], op["change_us"]) == ("aten::mm", 250)

    options = {"noise": "60%", "warm-up": "2", "by": "type", "steps": "1:7"}
    flags = [f"--{name}={value}" for name, value in options.items()]
    sides = [tmp_path, tmp_path, "--before-run", before, "--after-run", after]
    answer = server.json(route("diff", before=before, after=after, **options))
    assert answer["tables"] == opscope.json("diff", *sides, *flags)["tables"]
    assert answer["tables"]["summary"][0]["verdict"] == "same"


def test_diff_takes_only_names_and_its_own_options(serve, logs):
    server = serve(logs)
    (run,) = server.runs()
    assert "before takes" in server.error(route("diff"), 400)["message"]
    assert server.error(route("diff", before=logs / "a/trace.json"), 404)["id"] == "no-such-run"
    assert "percentage" in server.error(route("diff", before=run, noise="5"), 400)["message"]
    assert "same-run" in [each["id"] for each in server.json(route("diff", before=run))["warnings"]]


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


def was_reached(listener):
    return bool(select.select([listener], [], [], 0)[0])


@contextlib.contextmanager
def profiler(profile):
    """The port of a gRPC server that answers Profile with `profile(context)`."""
    server = grpc.server(ThreadPoolExecutor(2))
    method = grpc.unary_unary_rpc_method_handler(lambda _, context: profile(context))
    handler = grpc.method_handlers_generic_handler(
        "tensorflow.ProfilerService", {"Profile": method}
    )
    server.add_generic_rpc_handlers([handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(0).wait()


def reply_with(xspace):
    size, head = len(xspace), b"\x42"
    while size > 127:
        size, head = size >> 7, head + bytes([size & 127 | 128])
    return head + bytes([size]) + xspace


# 127.1 is this machine, yet not spelt as loopback. So it stands for another host, and a check that
# failed would reach only our own socket.
def test_a_target_that_was_not_named_is_refused_unreached(serve, logs, listener, closed_port):
    port = listener.getsockname()[1]
    server = serve(logs, "--allow-capture", f"127.1:{closed_port}")
    for targets in (f"127.1:{port}", f"127.0.0.1:{port},127.1:{port}"):
        error = server.error(route("captures", targets=targets), 403, method="POST")
        assert error["id"] == "bad-target"
        assert f"--allow-capture 127.1:{port}" in error["message"]
    assert not was_reached(listener)


def test_a_capture_is_checked_as_an_upload_is(serve, logs, listener):
    server = serve(logs, "--token")
    target = route("captures", targets=f"127.0.0.1:{listener.getsockname()[1]}")
    known = {"Authorization": f"Bearer {server.token}"}
    server.error(target, 405, **known)
    server.error(target, 401, method="POST", Authorization=None)
    for name, header in [("origin", "http://other.invalid"), ("host", "other.invalid")]:
        error = server.error(target, 403, method="POST", **known, **{name: header})
        assert error["id"] == f"bad-{name}"
    assert not was_reached(listener)


def test_a_capture_needs_a_folder(serve, logs, closed_port):
    target = route("captures", targets=f"127.0.0.1:{closed_port}")
    for server in (serve(), serve(logs / "a/trace.json")):
        assert server.error(target, 409, method="POST")["id"] == "cannot-capture"


def test_nothing_listening_is_said_and_leaves_nothing(serve, logs, closed_port):
    target = f"127.0.0.1:{closed_port}"
    error = serve(logs).error(route("captures", targets=target), 502, method="POST")
    assert error["id"] == "capture-failed"
    assert error["message"].startswith(f"{target}: nothing is listening there")
    assert list(logs.iterdir()) == [logs / "a"]


def test_a_capture_becomes_a_run(serve, examples, tmp_path, closed_port):
    xspace = next(examples.glob("jax/plugins/profile/*/*.xplane.pb")).read_bytes()
    with profiler(lambda _: reply_with(xspace)) as port:
        server = serve(tmp_path / "not-yet", "--allow-capture", f"127.1:{port}")
        target = route("captures", targets=f"127.1:{port},127.0.0.1:{closed_port}")
        answer = server.json(target, 201, method="POST")
    (run,) = answer["tables"]["runs"]
    assert (server.runs(), run["bytes"]) == ([run["run"]], len(xspace))
    assert [warning["id"] for warning in answer["warnings"]] == ["host-failed"]
    assert server.op_names(run["run"])


def test_captures_take_turns_and_ctrl_c_gives_one_up(serve, logs, tmp_path):
    asked, dropped = threading.Event(), threading.Event()

    def never_answer(context):
        context.add_callback(dropped.set)
        asked.set()
        dropped.wait(60)
        return b""

    scratch = tmp_path / "scratch"
    scratch.mkdir()
    server = serve(logs, env={**os.environ, "TMPDIR": str(scratch)})
    with profiler(never_answer) as port, ThreadPoolExecutor(1) as pool:
        target = route("captures", targets=f"127.0.0.1:{port}", duration_ms=60_000)
        pool.submit(server.ask, target, "POST")
        assert asked.wait(20)
        assert server.error(target, 409, method="POST")["id"] == "capture-under-way"
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(10) == 0
        assert dropped.wait(10)
    assert list(scratch.iterdir()) == []
    assert list(logs.iterdir()) == [logs / "a"]
