"""Times the Python package beside the command line and pandas, and prints a Markdown table."""

import argparse
import io
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import pandas

from bench.cases import CPU_XSPACE
from bench.inputs import prepare
from bench.measure import BenchmarkError, measure

PACKAGE_FOLDER = str(Path(__file__).parent.parent / "python")
QUERY = "SELECT name, op_type, step, start_us, duration_us, self_us FROM events"
START_UP_RUNS = 15

Answer = TypeVar("Answer")


def timed(work: Callable[[], Answer]) -> tuple[Answer, float]:
    start_s = time.perf_counter()
    return work(), time.perf_counter() - start_s


def line(what: str, ours_s: float, peer: str, peer_s: float) -> str:
    return f"| {what} | {ours_s * 1000:,.0f} ms | {peer}: {peer_s * 1000:,.0f} ms |"


def start_up_lines(program: str) -> Iterator[str]:
    def python_s(*words: str) -> float:
        return measure([sys.executable, *words], START_UP_RUNS).wall_s

    empty_s = python_s("-c", "")
    yield line("`python -c 'import opscope'`", python_s("-c", "import opscope"), "Python", empty_s)
    yield line(
        "the wheel's `opscope --version`",
        python_s("-m", "opscope", "--version"),
        "the program",
        measure([program, "--version"], START_UP_RUNS).wall_s,
    )


def question_lines(program: str, folder: Path, events: int) -> Iterator[str]:
    import opscope

    profile, load_s = timed(lambda: opscope.load(folder))
    command_s = measure([program, "report", str(folder)]).wall_s
    yield line(
        "`load()` and `report()`", load_s + timed(profile.report)[1], "the command", command_s
    )
    yield line(
        "`ops()` after that",
        timed(profile.ops)[1],
        "the command",
        measure([program, "ops", str(folder)]).wall_s,
    )

    ours, ours_s = timed(lambda: profile.sql(QUERY).to_pandas())
    words = [program, "sql", str(folder), QUERY, "--format", "csv"]
    theirs, theirs_s = timed(lambda: pandas.read_csv(io.BytesIO(subprocess.check_output(words))))
    if not len(ours) == len(theirs) == events or ours["step"].count() != theirs["step"].count():
        raise BenchmarkError("the two DataFrames differ")
    what = f"a DataFrame of {events:,} events, {len(ours.columns)} columns"
    yield line(what, ours_s, "the command's CSV into `read_csv`", theirs_s)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.python_api", description=__doc__)
    add = parser.add_argument
    add("--opscope", type=Path, default=Path("build/opscope"), help="the program to measure")
    add("--data", type=Path, default=Path("build/bench"), help="where inputs are made and kept")
    arguments = parser.parse_args()
    program = str(arguments.opscope.resolve())
    os.environ.update(OPSCOPE_PROGRAM=program, PYTHONPATH=PACKAGE_FOLDER)
    sys.path.insert(0, PACKAGE_FOLDER)
    folder, truth = prepare(CPU_XSPACE, arguments.data)
    lines = [*start_up_lines(program), *question_lines(program, folder, truth.events)]
    print("| what | takes | beside |\n| --- | --- | --- |", *lines, sep="\n")


if __name__ == "__main__":
    main()
