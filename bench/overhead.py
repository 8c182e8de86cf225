"""What `opscope record` costs a program, beside the framework's own profiler. Prints Markdown.

Exits with 1 if the target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.measure import failure
from bench.overhead_job import BEFORE, JOBS, WINDOW

# With the same detail, a recorded step may cost this much of one under the framework's profiler.
TARGET = 1.25
OWN, PLAIN_RECORD = "its own profiler", "`record --no-details`"


@dataclass(frozen=True)
class Overhead:
    recorded_s: float
    later_s: float
    one_off_s: float


def time_steps(command: list[str]) -> Overhead:
    quiet = {"NO_GCE_CHECK": "true", "JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, capture_output=True, env={**os.environ, **quiet})
    if done.returncode != 0:
        raise failure(command, done.returncode, done.stderr)
    steps_s: list[float] = json.loads(done.stdout)
    recorded_s = statistics.median(steps_s[BEFORE : BEFORE + WINDOW])
    # Profilers start and stop in the steps on either side of the window's edges.
    edges = (BEFORE - 1, BEFORE, BEFORE + WINDOW - 1, BEFORE + WINDOW)
    one_off_s = sum(max(steps_s[edge] - recorded_s, 0) for edge in edges)
    return Overhead(recorded_s, statistics.median(steps_s[BEFORE + WINDOW :]), one_off_s)


def measure_ways(opscope: Path, framework: str, runs: int) -> dict[str, Overhead]:
    job = [sys.executable, str(Path(__file__).with_name("overhead_job.py")), framework]
    with TemporaryDirectory() as folder:
        record = [str(opscope), "record", "-o", folder, "--no-report"]
        record += ["--skip", str(BEFORE), "--num-steps", str(WINDOW)]
        ways = {
            OWN: [*job, folder],
            PLAIN_RECORD: [*record, "--no-details", "--", *job],
            "`record`": [*record, "--", *job],
        }
        rounds = [{way: time_steps(command) for way, command in ways.items()} for _ in range(runs)]
    return {
        way: min((each[way] for each in rounds), key=lambda cost: cost.recorded_s) for way in ways
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.overhead", description=__doc__)
    parser.add_argument("--opscope", type=Path, default=Path("build/opscope"))
    parser.add_argument("--runs", type=int, default=7, help="the fastest counts (default: 7)")
    arguments = parser.parse_args()
    print("| framework | with | recorded step | later step | start and stop | against its own |")
    print("|---|---|---|---|---|---|")
    missed = False
    for framework in JOBS:
        costs = measure_ways(arguments.opscope, framework, arguments.runs)
        for way, cost in costs.items():
            ratio = cost.recorded_s / costs[OWN].recorded_s
            misses = way == PLAIN_RECORD and ratio > TARGET
            missed |= misses
            print(
                f"| {framework} | {way} | {cost.recorded_s * 1e3:.2f} ms "
                f"| {cost.later_s * 1e3:.2f} ms | {cost.one_off_s * 1e3:.0f} ms "
                f"| {ratio:.2f}x{' **missed**' if misses else ''} |",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
