"""What an NVTX range costs the program that `opscope record --cuda` traces."""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench.measure import BenchmarkError

BUILD = Path(__file__).parent.parent / "build"
OPSCOPE = os.environ.get("OPSCOPE", str(BUILD / "opscope"))
RANGES = 1_000_000

# The title, the form of range, the threads, and record's flags if it is traced at all.
CASES: list[tuple[str, str, int, list[str] | None]] = [
    ("two readings of the clock, the floor", "clock", 1, None),
    ("push and pop, with no tracer", "push", 1, None),
    ("push and pop, during `--delay`", "push", 1, ["--delay", "1h"]),
    ("push and pop", "push", 1, []),
    ("push and pop, on four threads", "push", 4, []),
    ("start and end", "start", 1, []),
]


def nanoseconds(form: str, threads: int, flags: list[str] | None) -> float:
    command = [str(BUILD / "tracer_programs/nvtx_cost"), form, str(threads), str(RANGES)]
    with tempfile.TemporaryDirectory() as logs:
        if flags is not None:
            command = [
                OPSCOPE,
                "record",
                "-o",
                logs,
                "--cuda",
                "--no-report",
                *flags,
                "--",
                *command,
            ]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    if flags == [] and f"{RANGES:,} NVTX ranges" not in done.stderr:
        raise BenchmarkError(f"some ranges are missing:\n{done.stderr}")
    return float(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    build = ["cmake", "--build", str(BUILD), "--target", "nvtx_cost"]
    subprocess.run(build, stdout=subprocess.DEVNULL, check=True)

    costs = [statistics.median(nanoseconds(*case[1:]) for _ in range(runs)) for case in CASES]
    print("| one range | CPU time | against the floor |\n|---|---|---|")
    for (title, *_), cost in zip(CASES, costs, strict=True):
        print(f"| {title} | {cost:.0f} ns | {cost / costs[0]:.2f}x |")


if __name__ == "__main__":
    main()
