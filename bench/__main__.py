"""Times opscope beside its peers on large profiles, and prints a Markdown table.

Exits with 1 if a target is missed, and with 2 if a program fails or gives a wrong answer.
"""

import argparse
import os
import platform
import sys
from itertools import chain
from pathlib import Path

from bench.comparisons import SUITES
from bench.real import real_profiles
from bench.results import print_table
from bench.rig import Rig


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--opscope", type=Path, default=Path("build/opscope"), help="the program to measure")
    add("--data", type=Path, default=Path("build/bench"), help="where inputs are made and kept")
    add("--runs", type=int, default=5, help="runs of opscope for each case (default: 5)")
    add("--only", nargs="+", choices=SUITES, help="the comparisons to make")
    add("--profiles", nargs="+", type=Path, help="folders of real profiles, one run in each")
    add("--no-peers", action="store_true", help="skip the slow peers, and so their targets")
    arguments = parser.parse_args()
    if not arguments.opscope.is_file():
        parser.error(f"{arguments.opscope} does not exist. Run make first.")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1.")
    return arguments


def main() -> int:
    given = parse_arguments()
    rig = Rig(given.opscope.resolve(), given.data.resolve(), given.runs, not given.no_peers)
    names = given.only or ([] if given.profiles else list(SUITES))
    suites = [SUITES[name](rig) for name in names]
    status = print_table(chain(*suites, real_profiles(rig, given.profiles or [])))
    print(
        f"\n{platform.system()} {platform.machine()}, {os.cpu_count()} cores. The median of "
        f"{rig.runs} runs for opscope and the floors, and one run for a peer."
    )
    return status


if __name__ == "__main__":
    sys.exit(main())
