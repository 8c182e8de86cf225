"""Times opscope on large profiles, and prints a Markdown table.

Exits with 1 if a target is missed, and with 2 if a program fails or gives a wrong answer.
"""

import argparse
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.cases import CASES, Peer
from bench.inputs import Input, prepare
from bench.measure import BenchmarkError, Cost, measure
from bench.results import Result, markdown_table
from bench.verify import verify

INPUTS = {case.source.name: case.source for case in CASES}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--opscope", type=Path, default=Path("build/opscope"), help="the program to measure")
    add("--data", type=Path, default=Path("build/bench"), help="where inputs are made and kept")
    add("--runs", type=int, default=5, help="runs of opscope for each case (default: 5)")
    add("--only", nargs="+", choices=INPUTS, default=list(INPUTS), help="the inputs to use")
    add("--no-peers", action="store_true", help="skip the slow peers, and so the targets")
    arguments = parser.parse_args()
    if not arguments.opscope.is_file():
        parser.error(f"{arguments.opscope} does not exist. Run make first.")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1.")
    return arguments


def run_cases(source: Input, arguments: argparse.Namespace) -> Iterator[Result]:
    opscope = arguments.opscope.resolve()
    folder, truth = prepare(source, arguments.data)
    print(f"Measuring {source.name}", file=sys.stderr)
    # This also brings the files into the page cache, for opscope and its peers alike.
    verify(opscope, folder, truth)
    input_bytes = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    peer_costs: dict[Peer | None, Cost] = {}
    for case in (case for case in CASES if case.source is source):
        cost = measure([str(opscope), case.subcommand, str(folder), *case.options], arguments.runs)
        if case.peer and case.peer not in peer_costs and not arguments.no_peers:
            peer_costs[case.peer] = measure([*case.peer.command, str(folder)])
        yield Result(case, input_bytes, truth.events, cost, peer_costs.get(case.peer))


def main() -> int:
    arguments = parse_arguments()
    try:
        results = [each for name in arguments.only for each in run_cases(INPUTS[name], arguments)]
    except BenchmarkError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    print(markdown_table(results))
    print(
        f"\n{platform.system()} {platform.machine()}, {os.cpu_count()} cores. Times are of whole "
        f"processes: the median of {arguments.runs} for opscope, and one run for a peer."
    )
    return 1 if any(result.missed for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
