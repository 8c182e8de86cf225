"""The HTTP API and the server's safety rules. Every connection is to a server started here."""

import contextlib
import gzip
import http.client
import io
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import time
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest

LONG_AGO = (1_700_000_000, 1_700_000_000)


def trace(name="work"):
    event = {"ph": "X", "cat": "cpu_op", "name": name, "pid": 1, "tid": 1, "ts": 0, "dur": 25}
    return json.dumps({"traceEvents": [event]}).encode()


def write_old(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, LONG_AGO)
    return path


class Server:
    def __init__(self, command, **options):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        self.line = self.process.stdout.readline()
        self.port = int(re.search(r"http://[^/]+:(\d+)/", self.line)[1])
        self.token = "".join(re.findall(r"token=(\w+)", self.line))

    def ask(self, target, method="GET", body=None, **headers):
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(
            method,
            target,
            body,
            {name.replace("_", "-"): text for name, text in headers.items() if text},
        )
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def json(self, target, status=200, **options):
        response = self.ask(target, **options)
        assert response.status == status, response.body
        return json.loads(response.body)

    def error(self, target, status, **options):
        return self.json(target, status, **options)["error"]

    def runs(self):
        return [row["run"] for row in self.json("/api/v1/runs")["tables"]["runs"]]

    def op_names(self, run=""):
        answer = self.json(f"/api/v1/analyses/ops?run={quote(run)}")
        return [row["name"] for row in answer["tables"]["ops"]]


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def serve(opscope):
    servers = []

    def start(*arguments, port=("--port", "0"), **options):
        servers.append(Server([opscope.path, "serve", *map(str, arguments), *port], **options))
        return servers[-1]

    yield start
    for server in servers:
        server.process.kill()
        server.process.communicate()


@pytest.fixture
def logs(tmp_path):
    write_old(tmp_path / "logs/a/trace.json", trace())
    return tmp_path / "logs"


def test_every_analysis_answers_as_its_command_does(serve, opscope, examples):
    folder = examples / "tensorflow-slow-input"
    server = serve(folder)
    analyses = server.json("/api/v1/analyses")["analyses"]
    assert {"report", "ops", "steps"} <= {each["name"] for each in analyses}
    for name in (each["name"] for each in analyses):
        assert server.json(f"/api/v1/analyses/{name}") == opscope.json(name, folder)


def test_options_filters_and_formats_are_the_commands(serve, opscope, examples):
    folder = examples / "tensorflow-slow-input"
    server = serve(folder)
    for form in ("json", "csv", "markdown"):
        answer = server.ask(f"/api/v1/analyses/ops?by=type&steps=2:3&top=4&format={form}")
        done = opscope.run("ops", folder, "--by=type", "--steps=2:3", "--top=4", "--format", form)
        assert answer.body.decode().strip() == done.stdout.strip()


def test_the_manual_names_every_public_route():
    root = Path(__file__).parent.parent
    routes = re.findall(
        r'"(GET|POST)", "(/api/[^"*]*)', (root / "src/app/server/routes.cc").read_text()
    )
    manual = (root / "docs/http-api.md").read_text()
    assert routes
    assert [route for route in routes if " ".join(route) not in manual] == []


@pytest.mark.parametrize(
    ("target", "status", "problem"),
    [
        ("/api/v1/analyses/nothing", 404, "no-such-analysis"),
        ("/api/v1/analyses/ops?run=b", 404, "no-such-run"),
        ("/api/v1/analyses/ops?run=a&version=0", 409, "run-changed"),
        ("/api/v1/analyses/ops?step=1", 400, "bad-request"),
        ("/api/v1/analyses/ops?match=(", 400, "bad-request"),
        ("/api/v1/analyses/ops?format=xml", 400, "bad-request"),
        ("/api/v1/uploads", 405, "bad-method"),
        ("/api/v2/runs", 404, "no-such-route"),
        ("/internal/timeline/event?id=1", 400, "bad-request"),
        ("/internal/timeline/window?start_us=0&end_us=nan&pixels=9", 400, "bad-request"),
        ("/internal/timeline/window?start_us=0&end_us=9&pixels=9&levels=0-7", 400, "bad-request"),
    ],
)
def test_a_wrong_request_says_what_is_wrong(serve, logs, target, status, problem):
    assert serve(logs).error(target, status)["id"] == problem


def test_tensorboards_flags_work_as_typed(serve, logs):
    server = serve(
        *("--logdir=~/logs", "--load_fast=false", "--path_prefix=/tb/"),
        env={**os.environ, "HOME": str(logs.parent)},
    )
    assert server.json("/tb/api/v1/runs")["tables"]["runs"][0]["run"] == "a"
    assert server.ask("/tb").getheader("Location") == "/tb/"
    for start in ("/", "/tb"):
        moved = server.ask(f"{start}?token={server.token}", Authorization=None)
        assert moved.getheader("Location") == f"/tb/?token={server.token}"


def test_a_folder_may_be_made_after_the_server_starts(serve, tmp_path):
    server = serve(tmp_path / "later")
    assert server.runs() == []
    (tmp_path / "later/a").mkdir(parents=True)
    (tmp_path / "later/a/trace.json").write_bytes(trace())
    eventually(lambda: server.runs() == ["a"])


def test_a_profile_written_just_now_can_be_asked_about(serve, tmp_path):
    (tmp_path / "trace.json").write_bytes(trace())
    assert serve(tmp_path).op_names() == ["work"]


def test_a_half_written_profile_is_not_a_run_yet(serve, logs):
    server = serve(logs)
    (logs / "b").mkdir()
    (logs / "b/trace.json").write_bytes(trace("late")[:-2])
    time.sleep(1.5)
    listing = server.json("/api/v1/runs")
    assert [warning["id"] for warning in listing["warnings"]] == ["being-written"]
    assert server.runs() == ["a"]
    (logs / "b/trace.json").write_bytes(trace("late"))
    eventually(lambda: "b" in server.runs())
    assert server.op_names("b") == ["late"]


def test_a_rewritten_run_is_read_again_and_its_old_version_stays(serve, logs):
    server = serve(logs)
    version = server.json("/api/v1/runs")["tables"]["runs"][0]["version"]
    assert server.op_names("a") == ["work"]
    (logs / "a/trace.json").write_bytes(trace("other"))
    eventually(lambda: b"other" in server.ask("/api/v1/analyses/ops?run=a").body)
    assert b"work" in server.ask(f"/api/v1/analyses/ops?run=a&version={version}").body


def test_a_bad_truncated_or_vanished_file_fails_alone(serve, logs, examples):
    space = next(examples.glob("tensorflow-slow-input/**/*.xplane.pb")).read_bytes()
    write_old(logs / "empty/trace.json", b'{"traceEvents": []}')
    write_old(logs / "cut/host.xplane.pb", space[: len(space) // 2])
    write_old(logs / "gone/trace.json", trace())
    server = serve(logs)
    assert "holds no events" in server.error("/api/v1/analyses/ops?run=empty", 422)["message"]
    warnings = server.json("/api/v1/analyses/info?run=cut")["warnings"]
    assert "truncated" in [warning["id"] for warning in warnings]
    shutil.rmtree(logs / "gone")
    eventually(lambda: server.ask("/api/v1/analyses/ops?run=gone").status == 404)
    assert server.op_names("a") == ["work"]


def test_nothing_outside_the_folder_can_be_read(serve, logs, tmp_path):
    outside = write_old(tmp_path / "logs-private/trace.json", trace("secret"))
    (logs / "file.json").symlink_to(outside)
    (logs / "folder").symlink_to(outside.parent)
    server = serve(logs)
    assert server.runs() == ["a"]
    assert "leads outside" in server.json("/api/v1/runs")["warnings"][0]["message"]
    for name in (str(outside), "../logs-private", "folder"):
        assert server.error(f"/api/v1/analyses/ops?run={quote(name)}", 404)["id"] == "no-such-run"
    assert server.ask("/../logs-private/trace.json").status == 404


def test_a_file_that_becomes_a_link_after_it_is_listed_is_not_followed(serve, logs, tmp_path):
    outside = write_old(tmp_path / "private.json", trace("hide"))
    write_old(logs / "b/trace.json", trace())
    server = serve(logs)
    # The newest is read ahead, so the older one is swapped.
    older = server.runs()[-1]
    (logs / older / "trace.json").unlink()
    (logs / older / "trace.json").symlink_to(outside)
    assert server.ask(f"/api/v1/analyses/ops?run={older}").status in (404, 422)


def test_the_served_path_may_itself_be_a_link_a_file_or_an_archive(serve, logs, tmp_path):
    (tmp_path / "link").symlink_to(logs)
    archive = shutil.make_archive(tmp_path / "packed", "zip", logs)
    os.utime(archive, LONG_AGO)
    for path in (tmp_path / "link", logs / "a/trace.json", archive):
        assert serve(path).op_names() == ["work"]


def test_host_and_origin_must_be_this_machines(serve, logs):
    server = serve(logs, "--allow-host", "proxy.example")
    own = f"localhost:{server.port}"
    for host in (own, socket.gethostname(), "[::1]:1", "proxy.example"):
        assert server.ask("/api/v1/runs", Host=host).status == 200
    for host in ("other.example", "localhost.other.example", f"{socket.gethostname()}.x.example"):
        assert server.error("/api/v1/runs", 403, Host=host)["id"] == "bad-host"
    for origin in (f"http://{own}", "https://proxy.example"):
        assert server.ask("/api/v1/runs", Host=own, Origin=origin).status == 200
    for origin in ("http://other.example", "null", "http://localhost:1"):
        assert server.error("/api/v1/runs", 403, Host=own, Origin=origin)["id"] == "bad-origin"
    assert server.ask("/api/v1/runs", Sec_Fetch_Site="cross-site").status == 403


@pytest.mark.parametrize("flags", [[], ["--bind_all"]])
def test_it_asks_for_its_token(serve, logs, flags):
    server = serve(logs, *flags)
    token, server.token = server.token, ""
    assert server.ask("/api/v1/uploads", "POST", trace()).status == 401
    assert len(token) == 32
    assert server.error("/api/v1/runs", 401)["id"] == "token-needed"
    assert server.ask("/api/v1/runs", Authorization="Bearer " + "0" * 32).status == 401
    assert server.ask("/api/v1/runs", Authorization=f"Bearer {token}").status == 200
    assert b'name="token"' in server.ask("/").body
    cookie = server.ask(f"/?token={token}").getheader("Set-Cookie")
    assert "HttpOnly" in cookie
    assert server.ask("/api/v1/runs", Cookie="a=b; " + cookie.split(";")[0]).status == 200


def test_no_token_opts_out(serve, logs):
    assert serve(logs, "--bind_all", "--no-token").runs() == ["a"]


def test_by_default_it_listens_on_loopback_alone(serve, logs):
    server = serve(logs)
    tables = [Path(f"/proc/net/{name}") for name in ("tcp", "tcp6")]
    rows = [
        row.split() for path in tables if path.exists() for row in path.read_text().splitlines()
    ]
    listening = [
        row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{server.port:04X}")
    ]
    assert listening == [f"0100007F:{server.port:04X}"]


def test_a_busy_default_port_moves_on_and_a_chosen_one_does_not(serve, opscope, logs):
    first, second = serve(logs, port=()), serve(logs, port=())
    assert 6006 <= first.port < second.port
    assert "already in use" in opscope.run("serve", logs, "--port", first.port, status=2).stderr


def test_ctrl_c_stops_it_with_a_connection_open(serve, logs):
    server = serve(logs)
    with socket.create_connection(("127.0.0.1", server.port)):
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(10) == 0


def test_idle_connections_give_way_to_a_request(serve, logs):
    server = serve(logs)
    address = ("127.0.0.1", server.port)
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(address)) for _ in range(300)]
        # They would not time out by themselves for 20 s.
        asking = stack.enter_context(socket.create_connection(address, timeout=15))
        asking.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert asking.recv(5) == b"HTTP/"
        closed, _, _ = select.select(idle, [], [], 0)
        assert idle[-1] not in closed


def test_uploads_become_runs(serve):
    server = serve()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("x/trace.json", trace("zipped"))
    bodies = {"packed": gzip.compress(trace("packed")), "zipped": packed.getvalue()}
    bodies["chunked"] = iter([trace("chunked")[:9], trace("chunked")[9:]])
    for name, body in bodies.items():
        answer = server.json("/api/v1/uploads?name=../file", 201, method="POST", body=body)
        assert server.op_names(answer["tables"]["runs"][0]["run"]) == [name]
    refusal = server.error("/api/v1/uploads?name=notes.txt", 422, method="POST", body=b"hello")
    assert refusal["message"].startswith("notes.txt is text")


def test_requests_have_limits_and_nonsense_harms_no_one(serve, logs):
    server = serve(logs)
    too_long = str(2**30 + 1)
    assert server.ask("/api/v1/uploads", "POST", Content_Length=too_long).status == 413
    assert server.ask("/api/v1/runs", body=b"x").status == 413
    assert server.ask("/?" + "x" * 70_000).status == 431
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")
    assert server.runs() == ["a"]


def test_the_page_has_a_strict_policy_served_and_as_a_file(serve, opscope, logs, tmp_path):
    opscope.run("report", logs, "--html", tmp_path / "report.html")
    in_file = re.search(r'Policy" content="(.*?)"', (tmp_path / "report.html").read_text())[1]
    assert "connect-src 'none'" in in_file
    for policy in (in_file, serve(logs).ask("/").getheader("Content-Security-Policy")):
        assert policy.startswith("default-src 'none'; script-src 'sha256-")
        assert "unsafe" not in policy


def test_html_never_replaces_the_profile(opscope, logs):
    profile = logs / "a/trace.json"
    assert "would be lost" in opscope.run("report", logs, "--html", profile, status=2).stderr
    assert profile.read_bytes() == trace()
