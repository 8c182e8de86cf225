"""One stretch of recording, from a profiler's start to its stop."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Hashable
from enum import Enum
from pathlib import Path

from .census import remarks_of
from .guard import on_main_thread
from .own_track import Event
from .profiler import Profiler
from .sampler import Sampler
from .size import SizeLimit

# Events pile up in memory, so a take ends when its steps stop coming: after this long, or after
# several times its longest step.
_LEAST_PATIENCE_S = 30.0
_PATIENCE_IN_STEPS = 5


class Phase(Enum):
    STAND_BY = "no call that could be a step has run yet"
    WARM_UP = "kept only in case the program never reaches the window"
    WINDOW = "the steps that were asked for"


def _census(profiler: Profiler) -> list[Event]:
    # It reads the program's own objects, which may be in any state. The peak is then a lower bound.
    with contextlib.suppress(Exception):
        now_ns = time.time_ns()
        return [Event(now_ns, now_ns, remark) for remark in remarks_of(profiler.count_tensors())]
    return []


class Take:
    def __init__(
        self,
        profiler: Profiler,
        phase: Phase,
        scratch: Path,
        pace_s: float,
        most_bytes: int,
        is_paused: Callable[[], bool],
    ) -> None:
        self._census = _census(profiler)
        profiler.start(scratch)
        self.sampler = Sampler(is_paused)
        self.size = SizeLimit(profiler, most_bytes)
        # Another profiler started over it, so saving it would crash.
        self.is_spoilt = False
        self.must_free_tensors = False
        # The open step holds a pause of ours, and so is left out.
        self.step_is_broken = False
        self.profiler, self.phase, self.scratch = profiler, phase, scratch
        self.leader: Hashable = None
        self.steps = 0
        self.first_number = self.last_number = -1
        self.in_step = False
        self.longest_step_s = pace_s
        self._thread = threading.get_ident()
        self.is_on_main_thread = on_main_thread()
        self._started_s = self._step_began_s = time.monotonic()

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._started_s

    @property
    def stalled(self) -> bool:
        patience_s = max(_LEAST_PATIENCE_S, _PATIENCE_IN_STEPS * self.longest_step_s)
        return time.monotonic() - self._step_began_s > patience_s

    @property
    def may_be_full(self) -> bool:
        """A step's own tensors come and go, so one of the usual length is judged at its end."""
        step_s = time.monotonic() - self._step_began_s
        is_usual = self.in_step and step_s < 2 * self.longest_step_s
        return not is_usual and self.size.may_be_reached

    @property
    def within_reach(self) -> bool:
        return not self.profiler.thread_bound or self._thread == threading.get_ident()

    def stop(self, save: bool) -> Path | None:
        events = self.sampler.stop()
        draft = self.profiler.stop(save)
        if draft is not None:
            self.profiler.add_events(draft, self._census + events + _census(self.profiler))
        return draft

    def spill(self, details: bool = True) -> int | None:
        saved_bytes = self.profiler.spill(details)
        self.step_is_broken |= saved_bytes is not None
        return saved_bytes

    def begin_step(self) -> None:
        self.in_step, self.step_is_broken = True, False
        self._step_began_s = time.monotonic()
        self.profiler.begin_step()

    def end_step(self, number: int, pass_name: str) -> None:
        was_open, self.in_step = self.in_step, False
        if was_open:
            self.longest_step_s = max(self.longest_step_s, time.monotonic() - self._step_began_s)
        if not was_open or self.step_is_broken:
            return
        self.profiler.end_step(number, pass_name)
        if self.steps == 0:
            self.first_number = number
        self.steps += 1
        self.last_number = number
