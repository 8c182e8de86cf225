"""Prints a Markdown table. Exits with 1 if a problem is missed, stays, or is priced badly."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOLERANCE = 0.25


@dataclass(frozen=True)
class Problem:
    title: str
    program: str
    setup: tuple[str, ...]
    finding: str


PROBLEMS = (
    Problem(
        "tf.data: a serial map",
        "tensorflow_input",
        ("ds = ds.map(f)", "ds = ds.batch(batch_size)"),
        "input-bound",
    ),
    Problem(
        "tf.data: no prefetch",
        "tensorflow_input",
        ("ds = ds.map(f, num_parallel_calls=2)", "ds = ds.batch(batch_size)"),
        "input-bound",
    ),
    Problem("TensorFlow: eager execution", "tensorflow_eager", (), "eager-ops"),
    Problem(
        "PyTorch: a DataLoader with no workers",
        "pytorch_input",
        ("DataLoader(dataset, batch_size=batch_size)",),
        "input-bound",
    ),
)


def apply_fix(setup: tuple[str, ...], fix: str) -> tuple[str, ...]:
    """Each line of code in the fix replaces the line that makes the same call, or else goes last.

    A "..." in it stands for the arguments that the replaced line had after its first.
    """
    lines = {line.partition("(")[0]: line for line in setup}
    for code in (line.strip() for line in fix.splitlines() if line.startswith(" ")):
        call = code.partition("(")[0]
        lines[call] = code.replace("...", lines.get(call, "").partition(", ")[2].removesuffix(")"))
    return tuple(lines.values())


def run(opscope: Path, program: str, setup: tuple[str, ...]) -> tuple[float, list[dict[str, Any]]]:
    """The program's step in microseconds, and the findings about its profile."""
    environment = {**os.environ, "NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "3"}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "bench.closed_loop.programs", program, "\n".join(setup)]
        step_us = float(subprocess.check_output([*command, folder], env=environment))
        report = json.loads(subprocess.check_output([str(opscope), folder, "--format", "json"]))
    return step_us, report["findings"]


def close_loop(opscope: Path, problem: Problem) -> tuple[str, bool]:
    """A row of the table, and whether it is as it should be."""
    before_us, findings = run(opscope, problem.program, problem.setup)
    if not findings or findings[0]["id"] != problem.finding:
        return f"| {problem.title} | missed: {[each['id'] for each in findings]} |", False
    fixed = apply_fix(problem.setup, findings[0]["fix"])
    print(f"{problem.title} becomes:", *fixed, sep="\n  ", file=sys.stderr)
    after_us, left = run(opscope, problem.program, fixed)
    predicted_us, saved_us = findings[0]["cost_us"], before_us - after_us
    error = predicted_us / saved_us - 1
    times = " | ".join(f"{us / 1e3:.1f} ms" for us in (before_us, after_us, saved_us, predicted_us))
    remaining = ", ".join(each["id"] for each in left) or "none"
    row = f"| {problem.title} | `{problem.finding}` | {times} | {error:+.0%} | {remaining} |"
    return row, abs(error) <= TOLERANCE and problem.finding not in remaining


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.closed_loop", description=__doc__)
    parser.add_argument("--opscope", type=Path, default=Path("build/opscope"))
    opscope = parser.parse_args().opscope
    results = [close_loop(opscope, problem) for problem in PROBLEMS]
    print(
        "| planted | first finding | before | after | saved | predicted | error | findings after |"
    )
    print("|---" * 8 + "|", *(row for row, _ in results), sep="\n")
    return 0 if all(is_good for _, is_good in results) else 1


if __name__ == "__main__":
    sys.exit(main())
