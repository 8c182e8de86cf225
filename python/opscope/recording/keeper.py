"""Opens and saves a take, and ends it early when it must.

A take gives way to the program's own profiler and to a swap of tensors, and ends at the size limit,
when its steps stop coming, and with the process. recorder.py decides which steps it holds.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Hashable, Iterator

from .guard import Guard, interrupt_deferred
from .output import Output
from .profiler import Profiler
from .settings import Listener, Settings
from .steps import Call, StepFinder
from .summary import FULL, STALLED, ending, summarise
from .take import Phase, Take

# Without steps to count, this much time shows what a program does and fits in memory.
_STAND_BY_S = 10.0
# How long another thread waits for the one that can stop the profiler.
_REACH_PATIENCE_S = 20.0
# Of the size limit, for a take that is only a fallback.
_FALLBACK_SHARE = 4


class Keeper:
    def __init__(self, settings: Settings, listener: Listener) -> None:
        self.settings = settings
        self._listener = listener
        self._guard = Guard(self.finish, self._tick)
        self._reset()

    def _reset(self) -> None:
        # False once nothing more can be recorded; the hooks then cost next to nothing.
        self.active = True
        self._lock = threading.RLock()
        self._busy = False
        self._output = Output(self.settings.folder)
        self._steps = StepFinder()
        self._open_calls: dict[int, Call] = {}
        self._take: Take | None = None
        self._pace_s = 0.0
        self._other_profilers = 0
        self._saved_worth = (-1, False)
        self._out_of_memory = False
        self.was_cut = False  # What is saved ends at the size limit.

    @property
    def recording(self) -> bool:
        return self._take is not None

    def make_way(self) -> None:
        """The program starts a profiler of its own, and only one can run."""
        with self._safely():
            self._other_profilers += 1
            if self.active and self._other_profilers == 1:
                self._listener.remarked("the program ran its own profiler, which came first.")
            take = self._take
        if take is not None and not self._reach(lambda: self._take is not take or take.is_spoilt):
            take.is_spoilt = True

    def resume(self) -> None:
        self._other_profilers = max(self._other_profilers - 1, 0)

    def free_tensors(self) -> None:
        """The program is about to swap tensors, which fails while a profiler refers to them."""
        take = self._take
        if take is not None and take.profiler.holds_tensors:
            take.must_free_tensors = True
            self._reach(lambda: self._take is not take or not take.profiler.holds_tensors)

    def _reach(self, is_done: Callable[[], bool]) -> bool:
        """Has the take attended to, by its own thread if it must be."""
        deadline_s = time.monotonic() + _REACH_PATIENCE_S
        self._tick()
        while True:
            with self._lock:
                take = self._take
                if is_done() or take is None:
                    return True
                if take.within_reach or not take.is_on_main_thread or time.monotonic() > deadline_s:
                    return False
            self._guard.tick_on_main_thread(wake=True)
            time.sleep(0.02)

    def finish(self, why: str = "ended", error: BaseException | None = None) -> bool:
        """Saves what there is and stops for good. False if this thread is amid the recorder."""
        with self._lock:
            if self._busy:
                return False
            with self._safely():
                self.active = False
                take = self._take
                if take is None or not self._can_stop(take):
                    return True
                if self._out_of_memory:
                    why = "ran out of memory"
                elif error is not None:
                    why = ending(error)
                self._close(save=True, cut_short=why)
        return True

    def save_failure(self, profiler: Profiler, snapshot: bytes) -> None:
        """Beside the profile, if there is one."""
        import shutil

        output = Output(self.settings.folder, "{process}.{nanoseconds}.snapshot.pickle")
        scratch = output.scratch()
        try:
            (scratch / "snapshot").write_bytes(snapshot)
            path = output.publish(scratch / "snapshot", profiler)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        summary = "the program ran out of device memory, so the run holds a snapshot of that."
        self._listener.saved(path, summary, True)

    def retire(self) -> None:
        """After `finish`, stops watching for the end of the process."""
        self._guard.retire()

    def fail(self, error: Exception) -> None:
        """A fault of ours ends the recording, never the program."""
        self.active = False
        take, self._take = self._take, None
        with contextlib.suppress(Exception):
            self._listener.remarked(f"recording stopped: {type(error).__name__}: {error}")
        with contextlib.suppress(Exception):
            if take is not None:
                take.stop(save=False)
        with contextlib.suppress(Exception):
            self._listener.stopped()
            self._guard.release()

    @contextlib.contextmanager
    def _safely(self) -> Iterator[None]:
        with self._lock:
            was_busy, self._busy = self._busy, True
            try:
                yield
                if self._take is None:
                    self._guard.release()
            except Exception as error:
                self.fail(error)
            finally:
                self._busy = was_busy

    def _complete(self) -> None:
        """The window is saved."""
        raise NotImplementedError

    def _is_fallback(self, phase: Phase) -> bool:
        return phase is not Phase.WINDOW and not self.settings.needs_warm_up

    def _open(self, profiler: Profiler, phase: Phase, leader: Hashable = None) -> None:
        self._guard.hold()
        self._listener.started()
        most_bytes = self.settings.most_bytes // (
            _FALLBACK_SHARE if self._is_fallback(phase) else 1
        )
        take = self._take = Take(
            profiler, phase, self._output.scratch(), self._pace_s, most_bytes, lambda: self._busy
        )
        take.leader = leader
        if phase is not Phase.STAND_BY:
            take.begin_step()

    def _close(self, save: bool, cut_short: str = "") -> int:
        """The bytes saved."""
        import shutil

        take, self._take = self._take, None
        assert take is not None
        self._pace_s = take.longest_step_s
        # A window that has barely opened says less than the warm-up before it.
        has_window = take.phase is Phase.WINDOW and (
            take.steps > 0 or self._out_of_memory or cut_short == FULL
        )
        worth = (int(self._steps.weight), has_window)
        save = (
            save
            and not take.is_spoilt
            and (worth > self._saved_worth or (has_window and not cut_short))
        )
        summary = summarise(take, self._steps.name, self._steps.count, cut_short)
        with interrupt_deferred():
            try:
                draft = take.stop(save)
                if draft is not None:
                    path = self._output.publish(draft, take.profiler)
                    self._saved_worth, self.was_cut = worth, cut_short == FULL
                    self._listener.saved(path, summary, take.phase is not Phase.STAND_BY)
                    return path.stat().st_size
                if cut_short and take.phase is Phase.WINDOW and self._saved_worth[0] > 0:
                    self._listener.remarked(f"the program {cut_short} just as the window opened.")
                return 0
            finally:
                shutil.rmtree(take.scratch, ignore_errors=True)
                self._listener.stopped()

    def _can_stop(self, take: Take) -> bool:
        """Stopping a spoilt take would stop the profiler that spoilt it."""
        return take.within_reach and not (take.is_spoilt and self._other_profilers)

    def _is_in_the_way(self, take: Take) -> bool:
        """Of the program's own profiler, or of a swap."""
        return self._other_profilers > 0 or take.is_spoilt or take.must_free_tensors

    def _tick(self) -> None:
        take = self._take
        if take is None:
            return
        if not (self._is_in_the_way(take) or take.may_be_full or self._is_overdue(take)):
            return
        if not take.within_reach:
            if take.is_on_main_thread:
                self._guard.tick_on_main_thread()
            return
        with self._lock:
            if not self._busy:
                with self._safely():
                    self._attend(mid_step=True)

    def _attend(self, mid_step: bool) -> None:
        """Does what another thread, or time, has made necessary."""
        take = self._take
        if take is None or not (mid_step or self._is_in_the_way(take)):
            return
        if not self._can_stop(take) or take.profiler.is_frozen():
            return
        if self._other_profilers or take.is_spoilt:
            self._close(save=take.steps > 0, cut_short="started its own profiler")
        elif take.must_free_tensors and take.profiler.is_amid_op():
            self._close(save=True, cut_short="swapped tensors")
        elif take.must_free_tensors:
            take.must_free_tensors = False
            take.spill(details=False)
            if not self._is_fallback(take.phase):
                self._listener.remarked("the program swapped tensors, so later ops have no shapes.")
        elif self._is_overdue(take):
            self._close(save=True, cut_short=STALLED)
            if take.phase is Phase.STAND_BY and self.settings.duration_s is not None:
                self._listener.completed()
        else:
            self._keep_in_bounds(take, can_restart=not take.profiler.is_amid_op())

    def _keep_in_bounds(self, take: Take, can_restart: bool = True) -> None:
        if not take.may_be_full or not (can_restart or take.size.cannot_wait):
            return
        spilt_bytes = take.spill() if can_restart else None
        if spilt_bytes is not None and not take.size.is_reached_by(spilt_bytes):
            return
        worth = self._saved_worth
        saved_bytes = self._close(save=True, cut_short=FULL)
        is_replaceable = can_restart and (
            take.phase is Phase.WINDOW or self._is_fallback(take.phase)
        )
        if is_replaceable and saved_bytes and not take.size.is_reached_by(saved_bytes):
            # It was the program that grew, so the recording starts again.
            self._saved_worth = worth
            self._open(take.profiler, take.phase, take.leader)
            assert self._take is not None
            self._take.step_is_broken = take.in_step
        elif take.phase is Phase.WINDOW:
            self._complete()

    def _is_overdue(self, take: Take) -> bool:
        if take.phase is Phase.STAND_BY:
            return take.age_s > (self.settings.duration_s or _STAND_BY_S)
        # One call may compile for many minutes, and then run out of memory.
        calls = list(self._open_calls.values())
        return take.stalled and all(call.weight < self._steps.weight for call in calls)
