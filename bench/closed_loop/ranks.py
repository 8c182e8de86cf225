"""Does `whatif` predict a job's step after a fix? Prints a Markdown table.

Exits with 1 if a prediction is too far off.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.measure import output_of

TOLERANCE = 0.1
ROUNDS = 3
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
JOB = [*TORCHRUN, "--local-addr=127.0.0.1", str(Path(__file__).with_name("job.py"))]
FIXES = {
    "straggler": ["--without=stragglers"],
    "uneven": ["--without=imbalance"],
    "pipeline": ["--on-ranks=1", "--speedup=2"],
}


def one_round(opscope: str, problem: str) -> tuple[float, float, float]:
    """The recorded step, the predicted one and the measured one, in microseconds."""
    with tempfile.TemporaryDirectory() as folder:
        window = ["--skip=12", "--num-steps=30", "--no-details", "--no-report"]
        output_of([opscope, "record", "-o", folder, *window, "--", *JOB, problem])
        asked = [opscope, "whatif", folder, *FIXES[problem], "--format=json"]
        (row,) = json.loads(subprocess.check_output(asked))["tables"]["prediction"]
    return row["recorded_us"], row["after_us"], float(output_of([*JOB, problem, "fixed"]))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.closed_loop.ranks", description=__doc__)
    parser.add_argument("--opscope", default="build/opscope")
    opscope = parser.parse_args().opscope
    print("| planted | asked | before | predicted | measured | error |", "|---" * 6 + "|", sep="\n")
    is_right = True
    for problem, fix in FIXES.items():
        rounds = [one_round(opscope, problem) for _ in range(ROUNDS)]
        _, predicted_us, measured_us = medians = [
            statistics.median(each) for each in zip(*rounds, strict=True)
        ]
        error = predicted_us / measured_us - 1
        times = " | ".join(f"{us / 1e3:.0f} ms" for us in medians)
        print(f"| {problem} | `{' '.join(fix)}` | {times} | {error:+.0%} |", flush=True)
        is_right &= abs(error) <= TOLERANCE
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
