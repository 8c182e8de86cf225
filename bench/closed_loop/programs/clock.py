"""Times a program's steps with nothing of opscope's, if $CLOCK is set, and then ends it."""

import os
import time

WARM_UP_S, TIMED_S = 1.0, 3.0
_ticks: list[tuple[float, int]] = []


def tick(steps: int | None = None) -> None:
    """`steps` is how many there have been, if that is not one more."""
    if "CLOCK" not in os.environ:
        return
    _ticks.append((time.perf_counter(), len(_ticks) if steps is None else steps))
    if len(_ticks) > 3 and _ticks[-1][0] > _ticks[3][0] + WARM_UP_S + TIMED_S:
        first = next(each for each in _ticks if each[0] > _ticks[3][0] + WARM_UP_S)
        print(f"\n{(_ticks[-1][0] - first[0]) / (_ticks[-1][1] - first[1]) * 1e6}", flush=True)
        os._exit(0)
