"""One comparison with its target, and the Markdown table of them."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

from bench.measure import BenchmarkError, Cost

HEADER = "| work | opscope | beside | its cost | ratio | target |\n" + "|---" * 6 + "|"


@dataclass(frozen=True)
class Line:
    work: str
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        verdict = f"{self.target}: {'met' if self.met else '**missed**'}" if self.target else ""
        cells = (self.work, self.ours, self.peer, self.theirs, self.ratio, verdict)
        return f"| {' | '.join(cells)} |"


def faster(work: str, ours: Cost, peer: str, theirs: Cost, times: int, leaner: int = 0) -> Line:
    """The target is to be that many `times` faster, in a `leaner`-th of the memory."""
    speedup = theirs.wall_s / ours.wall_s
    ratio, target, met = f"{speedup:,.0f}x faster", f"≥ {times}x", speedup >= times
    if leaner:
        ratio += f", 1/{theirs.peak_bytes / ours.peak_bytes:.1f} of the memory"
        target += f", ≤ 1/{leaner}"
        met = met and ours.peak_bytes * leaner <= theirs.peak_bytes
    return Line(work, str(ours), peer, str(theirs), ratio, target, met)


def within(work: str, ours: Cost, peer: str, theirs: Cost, times: float) -> Line:
    """The target is to take at most that many `times` as long."""
    share = ours.wall_s / theirs.wall_s
    ratio = f"{share:.2f}x the time"
    return Line(work, str(ours), peer, str(theirs), ratio, f"≤ {times:g}x", share <= times)


def print_table(lines: Iterable[Line]) -> int:
    """Prints each line as it comes. Returns the exit status: 1 for a miss, 2 for a failure."""
    print(HEADER)
    all_met = True
    try:
        for line in lines:
            print(line, flush=True)
            all_met = all_met and line.met
    except BenchmarkError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    return 0 if all_met else 1
