import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# Keeps TensorFlow from asking a cloud metadata server who it is, and from chattering.
os.environ.setdefault("NO_GCE_CHECK", "true")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")


class Opscope:
    """Runs the program that `make test` builds. $OPSCOPE names another."""

    path = Path(os.environ.get("OPSCOPE", ROOT / "build/checked/opscope")).resolve()

    def run(self, *arguments, status=0, stdin=None, **options):
        done = subprocess.run(
            [self.path, *map(str, arguments)],
            input=stdin or b"",
            capture_output=True,
            timeout=120,
            **options,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert status in (None, done.returncode), done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format", "json", **options).stdout)

    def table(self, name, *arguments, **options):
        return self.json(*arguments, **options)["tables"][name]


@pytest.fixture(scope="session")
def opscope():
    return Opscope()


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"
