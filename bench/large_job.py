"""Replays a job of 1,024 generated ranks, beside only reading its files. Prints Markdown.

Exits with 1 if a target is missed.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from bench.inputs import Input, prepare
from bench.measure import Cost, measure_in_turn
from bench.synthetic.gpu_job import Job
from bench.synthetic.gpu_xspace import write_xspaces

RANKS = (128, 1024)
STEPS = 26  # Which is 50,000 events on each rank.
MOST_TIME, MOST_BYTES, MOST_GROWTH = 1.5, 2 << 30, 1.25
QUESTIONS = (["info"], ["whatif", "--without=stragglers"], ["collectives"])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.large_job", description=__doc__)
    parser.add_argument("--opscope", default="build/opscope")
    parser.add_argument("--data", type=Path, default=Path("build/bench"))
    arguments = parser.parse_args()
    print("| ranks | events | `info` | `whatif` | `collectives` |", "|---" * 5 + "|", sep="\n")
    costs: list[list[Cost]] = []
    for ranks in RANKS:
        source = Input(f"job-{ranks}", partial(write_xspaces, Job(ranks, STEPS, straggler=3)))
        folder, truth = prepare(source, arguments.data)
        costs.append(
            measure_in_turn([[arguments.opscope, *each, str(folder)] for each in QUESTIONS], 3)
        )
        print(
            f"| {ranks} | {truth.events / 1e6:.1f} M |",
            *(f"{each} |" for each in costs[-1]),
            flush=True,
        )
    (_, *small), (reading, *large) = costs
    is_lean = all(
        each.wall_s <= MOST_TIME * reading.wall_s and each.peak_bytes <= MOST_BYTES
        for each in large
    )
    most_growth = MOST_GROWTH * RANKS[1] / RANKS[0]
    is_linear = all(b.wall_s <= most_growth * a.wall_s for a, b in zip(small, large, strict=True))
    return 0 if is_lean and is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
