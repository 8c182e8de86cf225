"""One stretch of recording, from a profiler's start to its stop."""

from __future__ import annotations

import threading
import time
from collections.abc import Hashable
from enum import Enum
from pathlib import Path

from .profiler import Profiler

# Events pile up in memory, so a take ends when its steps stop coming: after this long, or after
# several times its longest step.
_LEAST_PATIENCE_S = 30.0
_PATIENCE_IN_STEPS = 5


class Phase(Enum):
    STAND_BY = "no call that could be a step has run yet"
    WARM_UP = "kept only in case the program never reaches the window"
    WINDOW = "the steps that were asked for"


class Take:
    def __init__(self, profiler: Profiler, phase: Phase, scratch: Path, pace_s: float) -> None:
        profiler.start(scratch)
        self.profiler, self.phase, self.scratch = profiler, phase, scratch
        self.leader: Hashable = None
        self.steps = 0
        self.last_number = -1
        self.in_step = False
        self.longest_step_s = pace_s
        self._thread = threading.get_ident()
        self._started_s = self._step_began_s = time.monotonic()

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._started_s

    @property
    def stalled(self) -> bool:
        patience_s = max(_LEAST_PATIENCE_S, _PATIENCE_IN_STEPS * self.longest_step_s)
        return time.monotonic() - self._step_began_s > patience_s

    @property
    def within_reach(self) -> bool:
        return not self.profiler.thread_bound or self._thread == threading.get_ident()

    def begin_step(self) -> None:
        self.in_step = True
        self._step_began_s = time.monotonic()
        self.profiler.begin_step()

    def end_step(self, number: int) -> None:
        if not self.in_step:
            return
        self.profiler.end_step(number)
        self.in_step = False
        self.steps += 1
        self.last_number = number
        self.longest_step_s = max(self.longest_step_s, time.monotonic() - self._step_began_s)
