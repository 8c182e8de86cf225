"""A real Dask scheduler and worker processes, on loopback."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

START_WITHIN_S = 120
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._processes: list[subprocess.Popen[bytes]] = []
        found = Path(self._folder.name, "scheduler.json")
        self.scheduler = self._start(["scheduler", "--port", "0", "--scheduler-file", str(found)])
        deadline = time.monotonic() + START_WITHIN_S
        while not (found.is_file() and found.read_text().rstrip().endswith("}")):
            if time.monotonic() > deadline or self.scheduler.poll() is not None:
                self.close()
                raise RuntimeError("The Dask scheduler did not start.")
            time.sleep(0.05)
        self.address: str = json.loads(found.read_text())["address"]

    def add_worker(self, variables: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
        # With no nanny, nothing restarts it.
        return self._start(["worker", self.address, "--nthreads", "1", "--no-nanny"], variables)

    def wait_for_workers(self, count: int) -> None:
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=START_WITHIN_S)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
        self._folder.cleanup()

    def _start(
        self, words: list[str], variables: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *LOOPBACK],
            cwd=self._folder.name,
            env={**os.environ, "DASK_TEMPORARY_DIRECTORY": self._folder.name, **(variables or {})},
            stderr=subprocess.DEVNULL,
        )
        self._processes.append(process)
        return process

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
