"""Measures how often `opscope diff` cries wolf, and how often it finds a planted change.

Records one PyTorch program many times, each in a process of its own: unchanged, and with more
layers. Then compares the recordings, one or three a side, and prints a Markdown table of
the verdicts.
"""

import argparse
import itertools
import json
import os
import platform
import random
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.measure import BenchmarkError, failure

LAYERS = 20
PLANTED_LAYERS = (22, 25, 30)
STEPS = 40
FEW_STEPS = 10
GATE = "5%"
VERDICTS = ("better", "worse", "same", "unsure")

RUNS_A_SIDE = (1, 3)
MOST_PAIRS = 80

Side = tuple[Path, ...]
Pair = tuple[Side, Side]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.diff_noise", description=__doc__)
    add = parser.add_argument
    add("--opscope", type=Path, default=Path("build/opscope"), help="the program to measure")
    add("--runs", type=int, default=9, help="runs of the unchanged program (default: 9)")
    add("--keep", type=Path, help="a folder that keeps the recordings, and reuses those it has")
    arguments = parser.parse_args()
    if not arguments.opscope.is_file():
        parser.error(f"{arguments.opscope} does not exist. Run make first.")
    if arguments.runs < (least := len(PLANTED_LAYERS) * max(RUNS_A_SIDE)):
        parser.error(f"--runs must be at least {least}.")
    return arguments


def run(command: Sequence[str], allowed: Sequence[int] = (0,)) -> tuple[int, bytes]:
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode not in allowed:
        raise failure(command, done.returncode, done.stderr)
    return done.returncode, done.stdout


def record_all(folder: Path, runs: int) -> dict[int, list[Path]]:
    """By number of layers. Changed runs go between unchanged ones, to share the machine's moods."""
    recordings: dict[int, list[Path]] = {}
    for number, planted in zip(range(runs), itertools.cycle(PLANTED_LAYERS)):
        for layers in (LAYERS, planted):
            path = folder / f"layers{layers}-run{number}.json"
            if not path.exists():
                print(f"Recording {path.name}", file=sys.stderr)
                run(
                    [sys.executable, "-m", "bench.diff_program", str(path), str(layers), str(STEPS)]
                )
            recordings.setdefault(layers, []).append(path)
    return recordings


def compare(opscope: Path, pair: Pair, steps: int) -> tuple[int, bytes]:
    with TemporaryDirectory() as scratch:
        folders = [Path(scratch, side) for side in ("before", "after")]
        for folder, side in zip(folders, pair, strict=True):
            folder.mkdir()
            for path in side:
                (folder / path.name).symlink_to(path.resolve())
        flags = ["--run=*", f"--steps=:{steps - 1}", f"--fail-over={GATE}", "--format=json"]
        return run([str(opscope), "diff", *map(str, folders), *flags], allowed=(0, 1, 2))


def table_row(opscope: Path, title: str, pairs: list[Pair], steps: int) -> list[str]:
    verdicts: Counter[str] = Counter()
    statuses: Counter[int] = Counter()
    changes = []
    for pair in pairs:
        status, output = compare(opscope, pair, steps)
        (step,) = (r for r in json.loads(output)["tables"]["summary"] if r["metric"] == "step_us")
        verdicts[step["verdict"]] += 1
        statuses[status] += 1
        changes.append(step["change_share"])
    spread = f"{statistics.median(changes):+.0%} ({min(changes):+.0%} to {max(changes):+.0%})"
    counts = [len(pairs), *(verdicts[verdict] for verdict in VERDICTS), statuses[1], statuses[2]]
    return [title, str(len(pairs[0][0])), str(steps), spread, *map(str, counts)]


def pairs_of(before: list[Path], after: list[Path], runs: int) -> list[Pair]:
    """Sides that share no run, each pair once. Of very many, a fixed sample."""
    sides = (itertools.combinations(paths, runs) for paths in (before, after))
    pairs = [
        (first, second)
        for first, second in itertools.product(*sides)
        if set(first).isdisjoint(second) and (before != after or first < second)
    ]
    return random.Random(0).sample(pairs, min(len(pairs), MOST_PAIRS))


def table(opscope: Path, recordings: dict[int, list[Path]]) -> str:
    headings = ["change", "runs a side", "steps", "measured change", "pairs", *VERDICTS]
    headings += [f"fail a {GATE} gate", "leave it undecided"]
    rows = [headings, ["---"] * len(headings)]
    for layers, runs in itertools.product(sorted(recordings), RUNS_A_SIDE):
        title = "none" if layers == LAYERS else f"{layers / LAYERS - 1:.0%} more layers"
        pairs = pairs_of(recordings[LAYERS], recordings[layers], runs)
        rows += [table_row(opscope, title, pairs, steps) for steps in (FEW_STEPS, STEPS)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> int:
    arguments = parse_arguments()
    try:
        with TemporaryDirectory() as scratch:
            folder = arguments.keep or Path(scratch)
            folder.mkdir(parents=True, exist_ok=True)
            recordings = record_all(folder, arguments.runs)
            load = os.getloadavg()[0]
            print(table(arguments.opscope.resolve(), recordings))
    except BenchmarkError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    print(f"\n{platform.machine()}, {os.cpu_count()} cores, load average {load:.1f}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
