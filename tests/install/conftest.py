import json
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent

PYTHON_API = """
import opscope

profile = opscope.load("logs")
assert profile.report().findings[0].id == "input-bound"
assert profile.sql("SELECT count(*) AS steps FROM steps").tables["result"][0]["steps"] == 8
"""


class Installation:
    """opscope under a prefix, used from a folder far from the checkout, with a bare environment."""

    def __init__(self, folder):
        self.folder, self.prefix = folder, folder / "prefix"
        self.environment = {"PATH": f"{self.prefix}/bin:/usr/bin:/bin", "HOME": str(folder)}
        shutil.copytree(ROOT / "examples" / "tensorflow-slow-input", folder / "logs")

    def pip_install(self, *what, python=sys.executable):
        subprocess.run([python, "-m", "venv", self.prefix], check=True)
        pip = [self.prefix / "bin" / "python", "-m", "pip", "install", "-q"]
        subprocess.run([*pip, *what], cwd=self.folder, check=True)

    def run(self, *words, status=0):
        done = subprocess.run(
            words,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    def check_report(self):
        assert "1. The model waits" in self.run("opscope", "logs")

    def check_page(self):
        words = ["opscope", "serve", "logs", "--port", "0"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(words, cwd=self.folder, env=self.environment, **pipes) as server:
            try:
                found = (re.search(r"http://\S+", line) for line in server.stdout)
                address = next(filter(None, found))[0].replace("localhost", "127.0.0.1")
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                report = json.load(direct.open(address.replace("/?", "/api/v1/analyses/report?")))
                page = self.drawn(address)
            finally:
                server.kill()
        assert report["findings"][0]["id"] == "input-bound"
        assert report["findings"][0]["title"] in page

    def drawn(self, address):
        """The page once its script has run."""
        return subprocess.check_output(
            ["node", ROOT / "web" / "tests" / "page_text.mjs", address], text=True, timeout=120
        )

    def check_python_api(self):
        self.run("python", "-c", PYTHON_API)


@pytest.fixture(scope="session")
def new_installation(tmp_path_factory):
    return lambda: Installation(tmp_path_factory.mktemp("installed"))
