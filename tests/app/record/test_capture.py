"""`capture` from real TensorFlow and JAX servers, and from stand-ins for other versions."""

import contextlib
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

os.environ.setdefault("JAX_PLATFORMS", "cpu")
STEP_US = 50_000


@pytest.fixture
def closed_address():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


class Server:
    def __init__(self, framework):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{port}"
        command = [
            sys.executable,
            Path(__file__).parent / "programs/serve.py",
            framework,
            str(port),
        ]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def tell(self, order):
        self.process.stdin.write(order.encode() + b"\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline() == b"ok\n"
        return self.address


@pytest.fixture(scope="module")
def servers():
    started = {framework: Server(framework) for framework in ("tensorflow", "jax")}
    yield started
    for server in started.values():
        server.process.kill()
        server.process.communicate()


@pytest.mark.parametrize("framework", ["tensorflow", "jax"])
def test_a_live_server_gives_its_steps(opscope, servers, tmp_path, framework):
    address = servers[framework].tell("work")
    done = opscope.run("capture", address, "-o", tmp_path, "--duration", "1s")

    assert "A step takes" in done.stdout
    steps = opscope.table("steps", "steps", tmp_path)
    numbers = [step["step"] for step in steps]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    # Each sleeps for 50 ms, so no more fit into the second; a busy machine makes fewer.
    assert 3 <= len(steps) <= 1e6 / STEP_US + 1
    assert all(step["duration_us"] >= STEP_US for step in steps)


def test_a_full_disk_leaves_no_part_of_a_capture(opscope, servers, tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    arguments = [servers["tensorflow"].tell("work"), "-o", tmp_path, "--duration", "300ms"]
    done = opscope.run("capture", *arguments, status=2, preexec_fn=little_room)

    assert "cannot write the profile" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_hosts_make_one_run_even_if_one_is_down(opscope, servers, closed_address, tmp_path):
    addresses = [server.tell("work") for server in servers.values()]
    targets = ",".join([*addresses, closed_address])
    done = opscope.run("capture", targets, "-o", tmp_path, "--duration", "500ms")

    assert f"warning: {closed_address}: nothing is listening" in done.stderr
    info = opscope.json("info", tmp_path)["tables"]
    assert (len(info["runs"]), len(info["files"])) == (1, 2)


@pytest.mark.parametrize("framework", ["tensorflow", "jax"])
def test_an_idle_program_is_told_apart(opscope, servers, tmp_path, framework):
    address = servers[framework].tell("rest")
    time.sleep(0.2)
    done = opscope.run("capture", address, "-o", tmp_path, "--duration", "200ms", status=2)
    assert "the program was idle" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("framework", ["tensorflow", "jax"])
def test_a_second_capture_is_refused_and_ctrl_c_keeps_the_first(
    opscope, servers, tmp_path, framework
):
    address = servers[framework].tell("work")
    command = [opscope.path, "capture", address, "-o", tmp_path / "a", "--duration", "10m"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as first:
        try:
            assert b"capturing" in first.stderr.readline()
            time.sleep(1.5)
            second = opscope.run("capture", address, "-o", tmp_path / "b", status=2)
        finally:
            os.killpg(first.pid, signal.SIGINT)
        assert first.wait(60) == 0
    assert "another capture is in progress" in second.stderr
    assert opscope.table("steps", "steps", tmp_path / "a")


def fields_of(message):
    """A protobuf message's fields, by number."""

    def varint():
        nonlocal message
        size = next(i for i, byte in enumerate(message) if byte < 128) + 1
        head, message = message[:size], message[size:]
        return sum((byte & 127) << (7 * i) for i, byte in enumerate(head))

    fields = {}
    while message:
        key, value = varint(), varint()
        if key & 7 == 2:
            value, message = message[:value], message[value:]
        fields[key >> 3] = value
    return fields


@contextlib.contextmanager
def stand_in(profile=None):
    """A gRPC server that answers Profile with `profile(request's fields)`."""
    server = grpc.server(ThreadPoolExecutor(2))
    if profile:
        method = grpc.unary_unary_rpc_method_handler(lambda asked, _: profile(fields_of(asked)))
        service = "tensorflow.ProfilerService"
        handler = grpc.method_handlers_generic_handler(service, {"Profile": method})
        server.add_generic_rpc_handlers([handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(0).wait()


def file_asked_for(request):
    return Path(request[5].decode(), request[6].decode(), request[7].decode() + ".xplane.pb")


def test_servers_that_keep_their_files_say_where_and_share_a_start(opscope, tmp_path):
    requests = []

    def keep(request):
        requests.append(request)
        return b""

    with stand_in(keep) as first, stand_in(keep) as second:
        asked_ns = time.time_ns()
        done = opscope.run("capture", f"{first},{second}", "-o", tmp_path, "--server-dir", "/data")

    for request in requests:
        assert request[5] == b"/data/plugins/profile"
        assert f"wrote it on its own disk as {file_asked_for(request)}" in done.stderr
    starts = [fields_of(request[4])[8] for request in requests]
    assert starts[0] == starts[1] > asked_ns


def test_a_capture_that_could_pass_two_gibibytes_is_shortened(opscope, examples, tmp_path):
    space = next(examples.glob("tensorflow-slow-input/**/*.xplane.pb")).read_bytes()
    bytes_per_second, seconds_asked = 300e6, []

    def profile(request):
        seconds_asked.append(request[1] / 1000)
        path = file_asked_for(request)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(space)
        if len(seconds_asked) == 1:
            os.truncate(path, int(bytes_per_second * seconds_asked[0]))
        return b""

    with stand_in(profile) as address:
        done = opscope.run("capture", address, "-o", tmp_path, "--duration", "10m")

    assert 0 < max(seconds_asked) * bytes_per_second < 2**31
    assert "the capture was ended after" in done.stderr
    assert [path.read_bytes() for path in tmp_path.rglob("*.pb")] == [space]


def test_a_file_on_a_shared_disk_is_picked_up(opscope, examples, tmp_path):
    xspace = next(examples.glob("jax/plugins/profile/*/*.xplane.pb")).read_bytes()

    def write(request):
        file_asked_for(request).parent.mkdir()
        file_asked_for(request).write_bytes(xspace)
        return b""

    with stand_in(write) as address:
        opscope.run("capture", address, "-o", tmp_path, "--run", "mine")
    (run,) = (tmp_path / "plugins/profile").iterdir()
    assert (run.name, [file.read_bytes() for file in run.iterdir()]) == ("mine", [xspace])


@pytest.mark.parametrize(
    ("profile", "message"),
    [(None, "this gRPC server has no profiler"), (lambda _: b"\x42\x7f", "is not a profile")],
)
def test_another_kind_of_server_is_explained(opscope, tmp_path, profile, message):
    with stand_in(profile) as address:
        assert message in opscope.run("capture", address, "-o", tmp_path, status=2).stderr
