"""Does `whatif` predict a job's step after a fix? Prints a Markdown table.

Exits with 1 if a prediction is too far off.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.closed_loop.arguments import parser_for
from bench.measure import output_of

TOLERANCE = 0.1
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
JOB = [*TORCHRUN, "--local-addr=127.0.0.1", str(Path(__file__).with_name("job.py"))]
FIXES = {
    "straggler": ["--without=stragglers"],
    "uneven": ["--without=imbalance"],
    "pipeline": ["--on-ranks=1", "--speedup=2"],
}


def measure(opscope: str, problem: str) -> tuple[float, float, float]:
    """The step before the fix, that less the predicted share, and the step after the fix."""
    with tempfile.TemporaryDirectory() as folder:
        window = ["--skip=8", "--num-steps=40", "--exit-after", "--no-details", "--no-report"]
        output_of([opscope, "record", "-o", folder, *window, "--", *JOB, problem])
        asked = [opscope, "whatif", folder, *FIXES[problem], "--format=json"]
        (row,) = json.loads(subprocess.check_output(asked))["tables"]["prediction"]
    before_us, after_us = map(float, output_of([*JOB, problem, "both"]).split())
    return before_us, before_us * (1 - row["saving_share"]), after_us


def main() -> int:
    opscope = parser_for("ranks", __doc__).parse_args().opscope
    print("| planted | asked | before | predicted | measured | error |", "|---" * 6 + "|", sep="\n")
    is_right = True
    for problem, fix in FIXES.items():
        _, predicted_us, measured_us = figures = measure(str(opscope), problem)
        error = predicted_us / measured_us - 1
        times = " | ".join(f"{us / 1e3:.0f} ms" for us in figures)
        print(f"| {problem} | `{' '.join(fix)}` | {times} | {error:+.0%} |", flush=True)
        is_right &= abs(error) <= TOLERANCE
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
