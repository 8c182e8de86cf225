"""Does `opscope try` mend what is planted, and does its code give its gain? Prints Markdown.

Exits with 1 if it does not, if a prediction is off, or if it advises a healthy program.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.closed_loop.arguments import parser_for
from bench.closed_loop.paste import paste

PROGRAMS = Path(__file__).with_name("programs")
# Each program, with the change that mends it.
PLANTED = {
    "torch_loader": "workers",
    "torch_optimizer": "fused-optimizer",
    "trainer_collate": "workers",
    "lightning_gc": "gc-freeze",
    "keras_map": "parallel-map",
    "keras_tiny": "steps-per-execution",
    "tensorflow_eager": "compile-step",
    "jax_eager": "compile-step",
}
TOLERANCE = 0.1
Row = dict[str, Any]


def try_out(opscope: Path, *command: str | Path) -> list[Row]:
    words = [opscope, "try", "--format=json", "--", sys.executable, *command]
    output = subprocess.check_output(words, cwd=PROGRAMS, stderr=subprocess.DEVNULL)
    rows: list[Row] = json.loads(output)["tables"]["trials"]
    return rows


def step_us(program: Path, variables: dict[str, str]) -> float:
    environment = {**os.environ, **variables, "CLOCK": "1", "PYTHONPATH": str(PROGRAMS)}
    words = [sys.executable, str(program)]
    return float(
        subprocess.check_output(words, env=environment, stderr=subprocess.DEVNULL).split()[-1]
    )


def gain_when_pasted(program: Path, code: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        edited = Path(shutil.copy(program, folder))
        variables = paste(edited, code)
        return statistics.mean(
            step_us(edited, variables) / step_us(program, {}) - 1 for _ in range(2)
        )


def close_loop(opscope: Path, name: str) -> bool:
    program = PROGRAMS / f"{name}.py"
    rows = try_out(opscope, program)
    chosen = [row for row in rows if row["recommended"]]
    planted = next(row for row in rows if row["change"] == PLANTED[name])
    if planted not in chosen:
        print(f"| {name} | missed: {planted} |", flush=True)
        return False
    final, predicted = chosen[-1], planted["predicted_share"]
    pasted = gain_when_pasted(program, final["code"])
    names = ", ".join(row["change"] for row in chosen if row["change"] != "together")
    shares = (predicted, planted["change_share"], final["change_share"], pasted)
    cells = ("" if share is None else f"{share:+.0%}" for share in shares)
    print(f"| {name} | {names} |", *(f"{cell} |" for cell in cells), flush=True)
    is_in_interval = final["change_low_share"] <= pasted <= final["change_high_share"]
    is_as_printed = is_in_interval or abs(pasted / final["change_share"] - 1) <= TOLERANCE
    return is_as_printed and (
        predicted is None or abs(predicted - planted["change_share"]) <= TOLERANCE
    )


def main() -> int:
    parser = parser_for("trials", __doc__)
    parser.add_argument("--programs", nargs="*", choices=PLANTED, default=PLANTED)
    parser.add_argument("--healthy-tries", type=int, default=20)
    arguments = parser.parse_args()
    opscope, tries = arguments.opscope.resolve(), arguments.healthy_tries
    print("| program | recommended | predicted | measured | printed | pasted |")
    print("|---" * 6 + "|")
    results = [close_loop(opscope, name) for name in arguments.programs]
    advised = sum(
        any(row["recommended"] for row in try_out(opscope, "healthy.py")) for _ in range(tries)
    )
    print(f"\nA program with nothing to gain was advised in {advised} of {tries} tries.")
    return 0 if all(results) and advised <= tries / 20 else 1


if __name__ == "__main__":
    sys.exit(main())
