"""Does the first finding name a planted line of Python, and its cost? Prints a Markdown table.

Exits with 1 if a line is missed, priced badly, or invented.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from bench.closed_loop import planted
from bench.closed_loop.arguments import parser_for

TOLERANCE = 0.15
PROGRAM = Path(planted.__file__)
RECORDED_STEPS = slice(3, 8)


class Outcome(NamedTuple):
    planted_us: float
    findings: list[dict[str, Any]]


def line_of(plant: str) -> str:
    lines = PROGRAM.read_text().splitlines()
    number = next(at for at, line in enumerate(lines, 1) if line.endswith(f"# planted: {plant}"))
    return f"{PROGRAM.name}:{number}"


def record(opscope: Path, loop: str, plant: str, folder: Path) -> Outcome:
    quiet = {"NO_GCE_CHECK": "true", "JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""}
    command = [opscope.resolve(), "record", "-o", folder, "--no-report", "--"]
    printed = subprocess.run(
        [*map(str, command), sys.executable, PROGRAM.name, loop, plant],
        cwd=PROGRAM.parent,
        env={**os.environ, **quiet},
        capture_output=True,
        check=True,
    ).stdout.splitlines()[-1]
    report = json.loads(subprocess.check_output([opscope, folder, "--format", "json"]))
    return Outcome(statistics.mean(json.loads(printed)[RECORDED_STEPS]), report["findings"])


def judge(opscope: Path, loop: str, plant: str) -> tuple[str, bool]:
    with tempfile.TemporaryDirectory() as folder:
        planted_us, findings = record(opscope, loop, plant, Path(folder))
    ids = [each["id"] for each in findings]
    if plant == "nothing" or not findings:
        row = f"| {loop} | {plant} | {', '.join(ids) or 'none'} | | | |"
        return row, plant == "nothing" and "slow-python" not in ids
    first = findings[0]
    is_named = line_of(plant) in json.dumps(first)
    error = first["cost_us"] / planted_us - 1
    times = f"{planted_us / 1e3:.0f} ms | {first['cost_us'] / 1e3:.0f} ms | {error:+.0%}"
    row = f"| {loop} | {plant} | `{ids[0]}`{'' if is_named else ', not the line'} | {times} |"
    return row, is_named and abs(error) <= TOLERANCE


def main() -> int:
    opscope = parser_for("lines", __doc__).parse_args().opscope
    print("| loop | planted | first finding | took | cost | error |", "|---" * 6 + "|", sep="\n")
    is_right = True
    for loop in planted.LOOPS:
        for plant in planted.PLANTS:
            row, is_good = judge(opscope, loop, plant)
            print(row, flush=True)
            is_right &= is_good
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
