"""The package runs from the checkout, here and in every process that a test starts."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parent.parent.parent
PACKAGE_FOLDER = str(ROOT / "python")
sys.path.insert(0, PACKAGE_FOLDER)


@pytest.fixture(scope="session")
def command(opscope):
    """The command line, under a name that leaves `opscope` to the package."""
    return opscope


@pytest.fixture(scope="module", autouse=True)
def package_environment(command, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", PACKAGE_FOLDER)
        patch.setenv("OPSCOPE_PROGRAM", str(command.path))
        patch.setenv("OPSCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("JAX_PLATFORMS", "cpu")
        yield


@pytest.fixture(scope="session")
def python():
    def run(*arguments, status=0, **options):
        words = [sys.executable, *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def write_trace():
    """A PyTorch trace whose steps each hold one op, and last `step_us` apiece."""

    def write(path, op="aten::mm", step_us=1000, steps=10):
        events = []
        for step in range(steps):
            place = {"ph": "X", "pid": 1, "tid": 1, "ts": step * step_us}
            marker = {"cat": "user_annotation", "name": f"ProfilerStep#{step}", "dur": step_us}
            events += [
                {**place, **marker},
                {**place, "cat": "cpu_op", "name": op, "dur": step_us - 1},
            ]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
        return path

    return write


@pytest.fixture(scope="session")
def eventually():
    def wait(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (outcome := condition()):
            assert time.monotonic() < deadline, "it did not happen in time"
            time.sleep(0.05)
        return outcome

    return wait


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    return find


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    # The system's Chromium, kept from every host but this one.
    flags = [
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM", "/usr/bin/chromium")
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def page(browser):
    """Its `requested` lists the addresses that it asked the network for."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(90_000)
        opened = context.new_page()
        opened.requested = []

        def note(request):
            if urlsplit(request.url).scheme in ("http", "https"):
                opened.requested.append(request.url)

        context.on("request", note)
        yield opened
