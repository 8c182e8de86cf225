"""LeNet-5's two convolutions in each layout, from `opscope tune`. Prints Markdown."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

from bench.measure import failure

LAYERS = {
    "C1": "--size 32 --channels 1 --filters 6 --kernel 5",
    "C3": "--size 14 --channels 6 --filters 16 --kernel 5",
}
HEADINGS = [
    *("layer", "layout", "library's choice", "its call", "fastest", "its call"),
    *("from NHWC and back", "tuning costs", "lost untuned"),
]


def duration(microseconds: float) -> str:
    return f"{microseconds / 1000:#.3g} ms" if microseconds >= 999.5 else f"{microseconds:.0f} µs"


def tune(opscope: Path, flags: list[str]) -> dict[str, list[dict[str, Any]]]:
    command = [str(opscope), "tune", "--batch", "64", "--repeats", "101", "--no-cache"]
    command += ["--format", "json", *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode != 0:
        raise failure(command, done.returncode, b"")
    tables: dict[str, list[dict[str, Any]]] = json.loads(done.stdout)["tables"]
    return tables


def cells(row: dict[str, Any], winning_layout: str) -> list[str]:
    return [
        f"**{row['layout']}**" if row["layout"] == winning_layout else row["layout"],
        f"`{row['heuristic']}`",
        duration(row["heuristic_us"]),
        "the same" if row["best"] == row["heuristic"] else f"`{row['best']}`",
        duration(row["best_us"]),
        duration(row["conversion_us"]) if row["conversion_us"] else "none",
        duration(row["tuning_us"]),
        f"{row['loss_share']:.0%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.tune", description=__doc__, epilog="Other flags go to opscope tune."
    )
    parser.add_argument("--opscope", type=Path, default=Path("build/opscope"))
    arguments, others = parser.parse_known_args()
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    for name, flags in LAYERS.items():
        tables = tune(arguments.opscope, [*flags.split(), *others])
        for row in tables["layouts"]:
            print(f"| {' | '.join([name, *cells(row, tables['winners'][0]['layout'])])} |")
    print("\n{library} on {device}.".format(**tables["tuning"][0]))


if __name__ == "__main__":
    main()
