"""Opens a large generated memory snapshot, beside Python's own loader. Prints Markdown.

Exits with 1 if a target is missed.
"""

import argparse
import json
import pickle
import sys
import tempfile
from pathlib import Path

from bench.measure import measure_in_turn, output_of
from bench.synthetic import snapshots

ENTRIES, FRAMES = 1_000_000, 50
LEAST_SPEED_UP, MOST_MEMORY_SHARE = 10, 0.25


def generate(path: Path) -> None:
    blocks = 64
    outer = snapshots.frames(*(f"library.py {line} call" for line in range(FRAMES - 4)))
    history = snapshots.training(blocks, ENTRIES // (9 * blocks) + 1, outer)
    with path.open("wb") as file:
        pickle.dump(history.snapshot(last=ENTRIES), file, protocol=4)


def replay(path: Path) -> None:
    """The least that finds the peak."""
    with path.open("rb") as file:
        snapshot = pickle.load(file)
    blocks = (block for segment in snapshot["segments"] for block in segment["blocks"])
    level = peak = sum(each["requested_size"] for each in blocks if each["state"] != "inactive")
    for entry in reversed(snapshot["device_traces"][0]):
        level += {"alloc": -1, "free_completed": 1}.get(entry["action"], 0) * entry["size"]
        peak = max(peak, level)
    print(peak)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.snapshot", description=__doc__)
    parser.add_argument("--opscope", default="build/opscope")
    parser.add_argument("--replay", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.replay:
        replay(options.replay)
        return 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "snapshot.pickle")
        generate(path)
        commands = {
            "`pickle.load` and a replay": [sys.executable, "-m", "bench.snapshot", "--replay"],
            "`opscope report`": [options.opscope, "report", "--format", "json"],
            "`opscope memory`": [options.opscope, "memory"],
        }
        peer, own, _ = costs = measure_in_turn(
            [[*each, str(path)] for each in commands.values()], 3
        )
        peak, report = (output_of([*each, str(path)]) for each in list(commands.values())[:2])
    print("| program | cost | speed-up | memory's share |", "|---" * 4 + "|", sep="\n")
    for name, cost in zip(commands, costs, strict=True):
        ratios = f"{peer.wall_s / cost.wall_s:.1f} | {cost.peak_bytes / peer.peak_bytes:.0%}"
        print(f"| {name} | {cost} | {ratios} |")
    is_right = sum(row["bytes"] for row in json.loads(report)["tables"]["categories"]) == int(peak)
    is_fast = peer.wall_s >= LEAST_SPEED_UP * own.wall_s
    is_lean = own.peak_bytes <= MOST_MEMORY_SHARE * peer.peak_bytes
    return 0 if is_right and is_fast and is_lean else 1


if __name__ == "__main__":
    sys.exit(main())
