"""Samples what Python does on the thread that makes the steps.

It needs no privilege, as it runs in the process: a thread looks at the other's stack whenever it
gets the interpreter's lock. The report takes out the time in which the framework's ops ran.
"""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType

from .own_track import Event, Remark
from .stacks import StackReader

_PERIOD_S = 0.002
# A thread that uses less of a core than this is waiting for something.
_BLOCKED_SHARE = 0.2
# The young generation is collected all the time, in a few microseconds.
_LEAST_COLLECTION_NS = 200_000
_MOST_EVENTS = 200_000


def _frame_of(thread: int) -> FrameType | None:
    # Python 3.11 can deadlock if it collects garbage in here (CPython issue 106883).
    must_wait = sys.version_info[:2] == (3, 11) and gc.isenabled()
    if must_wait:
        gc.disable()
    try:
        return sys._current_frames().get(thread)
    finally:
        if must_wait:
            gc.enable()


class Sampler:
    """`is_paused` says when the time is the recorder's own."""

    def __init__(self, is_paused: Callable[[], bool]) -> None:
        self._is_paused = is_paused
        self._target = threading.get_ident()
        self._clock = time.pthread_getcpuclockid(self._target)
        self._stacks = StackReader()
        self._samples: list[Event] = []
        self._remarks: list[Event] = []
        self._collecting_since_ns = 0
        self._is_running = True
        gc.callbacks.append(self._on_collection)
        threading.Thread(target=self._sample, name="opscope", daemon=True).start()

    def add(self, remark: Remark, start_ns: int | None = None) -> None:
        """It lasts from `start_ns` until now."""
        now_ns = time.time_ns()
        if len(self._remarks) < _MOST_EVENTS:
            self._remarks.append(Event(min(start_ns or now_ns, now_ns), now_ns, remark))

    def stop(self) -> list[Event]:
        self._is_running = False
        with contextlib.suppress(ValueError):
            gc.callbacks.remove(self._on_collection)
        self.add(Remark("cores", detail=str(len(os.sched_getaffinity(0)))))
        if self._stacks.loop:
            self.add(Remark("loop", detail=self._stacks.loop))
        return self._samples + self._remarks

    def _on_collection(self, phase: str, _: object) -> None:
        now_ns = time.time_ns()
        if phase == "start":
            self._collecting_since_ns = now_ns
        elif 0 < self._collecting_since_ns <= now_ns - _LEAST_COLLECTION_NS:
            with contextlib.suppress(Exception):
                caller = sys._getframe(1)
                # Python also collects by itself, wherever the program happens to allocate.
                is_asked_for = "collect" in caller.f_code.co_names
                remark = self._stacks.read(caller, "gc") if is_asked_for else Remark("gc")
                self.add(remark, self._collecting_since_ns)

    def _sample(self) -> None:
        # The thread that is sampled may end, and take its clock with it.
        with contextlib.suppress(Exception):
            then_ns, used_ns = time.time_ns(), time.clock_gettime_ns(self._clock)
            computing: Remark | None = None
            while self._is_running and len(self._samples) < _MOST_EVENTS:
                time.sleep(_PERIOD_S)
                now_ns, now_used_ns = time.time_ns(), time.clock_gettime_ns(self._clock)
                length_ns = now_ns - then_ns
                is_blocked = now_used_ns - used_ns < _BLOCKED_SHARE * length_ns
                remark = self._stacks.read(
                    _frame_of(self._target), "blocked" if is_blocked else "code"
                )
                # Python that computes keeps the lock until it is made to give way. When it gives
                # way sooner, it has moved on to an op, and the wait belongs to where it was before.
                was_forced = length_ns > (_PERIOD_S + 0.9 * sys.getswitchinterval()) * 1e9
                if length_ns > 0 and not self._is_paused():
                    self._keep(
                        Event(then_ns, now_ns, remark if was_forced else computing or remark)
                    )
                computing = remark if was_forced else None
                then_ns, used_ns = now_ns, now_used_ns

    def _keep(self, sample: Event) -> None:
        last = self._samples[-1] if self._samples else None
        if last is not None and (last.end_ns, last.remark) == (sample.start_ns, sample.remark):
            self._samples[-1] = last._replace(end_ns=sample.end_ns)
        else:
            self._samples.append(sample)
