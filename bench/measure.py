"""Wall time and peak memory of a command."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass

# The unit of ru_maxrss.
RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


class BenchmarkError(Exception):
    """A program failed or gave a wrong answer, so its time means nothing."""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    peak_bytes: int


def measure(command: Sequence[str], runs: int = 1) -> Cost:
    """The median time and the highest peak."""
    costs = [_run(command) for _ in range(runs)]
    return Cost(
        wall_s=statistics.median(cost.wall_s for cost in costs),
        peak_bytes=max(cost.peak_bytes for cost in costs),
    )


def failure(command: Sequence[str], status: int, errors: bytes) -> BenchmarkError:
    tail = errors.decode(errors="replace")[-2000:]
    return BenchmarkError(f"{shlex.join(command)} exited with {status}:\n{tail}")


def _run(command: Sequence[str]) -> Cost:
    with tempfile.TemporaryFile() as errors:
        start_s = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        # Unlike getrusage, wait4 gives the peak of this child alone.
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start_s
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            errors.seek(0)
            raise failure(command, child.returncode, errors.read())
    return Cost(wall_s, usage.ru_maxrss * RSS_UNIT_BYTES)
