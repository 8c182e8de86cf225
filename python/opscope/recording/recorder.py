"""Starts and stops a framework's profiler as the program's steps go by.

The hooks report each outermost call with `enter` and `leave`. Warm-up is recorded too, and saved
when the window opens, so that a program that never gets further still leaves a profile. A heavier
kind of call than any before starts it all again: training replaces the evaluation before it.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NoReturn

from .guard import Guard, interrupt_deferred, on_main_thread
from .output import Output
from .own_track import Remark
from .profiler import Profiler
from .settings import Listener, Settings
from .steps import Call, StepFinder, Weight
from .summary import FULL, STALLED, ending, is_out_of_memory, summarise
from .take import Phase, Take

# Without steps to count, this much time shows what a program does and fits in memory.
_STAND_BY_S = 10.0
# How long --exit-after waits for real steps when it has seen only hints of them, and for training
# in a program that has an optimizer.
_HINT_PATIENCE_S = 10.0
_TRAINING_PATIENCE_S = 30.0
# How long another thread waits for the one that can stop the profiler.
_REACH_PATIENCE_S = 20.0
# Of the size limit, for a take that is only a fallback.
_FALLBACK_SHARE = 4
# Of a first request, which may be the only one.
_MOST_WARM_UP_PASSES = 32


class Recorder:
    def __init__(self, settings: Settings, listener: Listener) -> None:
        self.settings = settings
        self._listener = listener
        self._guard = Guard(self.finish, self._tick)
        self._reset()
        os.register_at_fork(after_in_child=self._after_fork)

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
        self._stood_by = False
        self._other_profilers = 0
        self._boundary_is_due = False
        self._saved_worth = (-1, False)
        self._completed = Weight.NONE
        self._completed_at_s = 0.0
        self._out_of_memory = False
        self._has_optimizer = False
        self.was_cut = False  # What is saved ends at the size limit.

    @property
    def recording(self) -> bool:
        return self._take is not None

    def is_amid_call(self) -> bool:
        return threading.get_ident() in self._open_calls

    def wants(self, weight: Weight) -> bool:
        """Whether calls of this weight can still matter."""
        if self.settings.step_at or self.settings.exit_after:
            return self.active and self._steps.weight <= max(weight, Weight.CALL)
        return self.active and self._completed < weight and self._steps.weight <= weight

    def run(self, call: Call | None, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Calls the function between `enter` and `leave`."""
        if call is None or not self.enter(call):
            return function(*args, **kwargs)
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            self.drop_call(error)
            raise
        self.leave(result)
        return result

    def enter(self, call: Call) -> bool:
        """True if the call is its thread's outermost, which `leave` or `drop_call` must end."""
        if not self.active or call.profiler.is_frozen():
            return False
        outer = self._open_calls.get(threading.get_ident())
        if outer is not None:
            if call.weight > max(outer.weight, Weight.CALL) and not self.settings.step_at:
                with self._safely():
                    self._steps.learn(outer, call.weight)
                    self._begin(outer, is_nested=True)
            return False
        if call.traced:
            return False
        if self.settings.step_at:
            is_chosen = self.settings.step_at in call.name
            call.weight, call.partial = Weight.CALL if is_chosen else Weight.NONE, False
        elif call.weight == Weight.CALL and not on_main_thread():
            call.weight = Weight.HINT
        with self._safely():
            self._steps.recall(call)
            self._begin(call)
        self._open_calls[threading.get_ident()] = call
        return True

    def leave(self, result: Any = None) -> None:
        call = self._open_calls.pop(threading.get_ident(), None)
        if call is None or not self.active or call.weight == Weight.NONE:
            return
        if call.profiler.is_frozen():
            return
        with self._safely():
            if call.weight > self._completed and self._steps.leads_after_return(call):
                # Only a second call shows that a first forward pass was a whole step.
                self._boundary_is_due = call.partial and self._steps.count == 1
                if not self._boundary_is_due:
                    self._cross_boundary(call, result)
        self._exit_if_asked()

    def drop_call(self, error: BaseException | None = None) -> None:
        """Ends the thread's outermost call, which did not complete a step."""
        self._open_calls.pop(threading.get_ident(), None)
        with contextlib.suppress(Exception):
            self._out_of_memory |= error is not None and is_out_of_memory(error)

    def pause(self, key: Hashable) -> None:
        """What runs until that call comes again is no part of its step."""
        take = self._take
        if take is not None and self._steps.leader == key:
            take.in_step = False

    def remark(self, remark: Remark, start_ns: int | None = None) -> None:
        take = self._take
        if take is not None:
            take.sampler.add(remark, start_ns)

    def begin_request(self, profiler: Profiler) -> None:
        """generate() begins, and its prefill with it. The requests before it were the warm-up."""
        with self._safely():
            take = self._take
            is_due = self._steps.weight == Weight.CALL > self._completed and self.active
            if not is_due or self._other_profilers or not on_main_thread() or profiler.is_frozen():
                return
            if take is not None and not take.within_reach:
                return
            in_window = take is not None and take.phase is Phase.WINDOW
            if not in_window and self._steps.count >= self.settings.skip:
                if take is not None:
                    self._close(save=True)
                self._open(profiler, Phase.WINDOW)
            elif take is not None:
                take.begin_step()

    def expect_training(self) -> None:
        self._has_optimizer = True

    def stand_by(self, profiler: Profiler) -> None:
        """The framework is ready. Records from here, in case no step ever comes."""
        with self._safely():
            untouched = self._steps.weight == Weight.NONE and not self._stood_by
            if self.active and untouched and not self._other_profilers:
                self._stood_by = True
                self._open(profiler, Phase.STAND_BY)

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

    def start_replaying(self, call: Call) -> None:
        """A graph runs for the first time. The steps so far only led up to its capture."""
        take = self._take
        is_open = (self.active or self._completed > Weight.NONE) and not self.settings.step_at
        is_outermost = threading.get_ident() not in self._open_calls
        is_heavy = call.weight >= min(self._steps.weight, Weight.GRADIENT)
        if is_open and is_outermost and is_heavy and (take is None or take.within_reach):
            self.restart()

    def restart(self) -> None:
        """Forgets the steps so far. What is saved next replaces what they left."""
        with self._safely():
            if self._take is not None:
                self._close(save=False)
            self._steps, self._open_calls = StepFinder(), {}
            self._completed, self._saved_worth = Weight.NONE, (-1, False)
            self.active = True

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

    def _begin(self, call: Call, is_nested: bool = False) -> None:
        self._attend(mid_step=False)
        take = self._take
        if take is not None and take.is_spoilt:
            return
        if call.weight <= self._completed or (take is not None and not take.within_reach):
            return
        if self._steps.outranked_by(call):
            self._boundary_is_due = False
            self._start_afresh(call, is_nested)
        elif call.key == self._steps.leader:
            if self._boundary_is_due:
                self._boundary_is_due = False
                self._cross_boundary(call, None)
            elif take is not None and not take.in_step:
                take.begin_step()

    def _start_afresh(self, call: Call, is_nested: bool) -> None:
        phase = Phase.WARM_UP if self.settings.skip else Phase.WINDOW
        take = self._take
        if take is not None:
            in_first_step = take.phase is phase and take.steps == 0 and not call.whole
            if in_first_step and take.profiler is call.profiler:
                return
            self._close(save=False)
            if is_nested and take.profiler.is_amid_op():
                return
        # Another thread may never return here to stop it.
        if not self._other_profilers and (on_main_thread() or not call.profiler.thread_bound):
            self._open(call.profiler, phase)

    def _cross_boundary(self, call: Call, result: Any) -> None:
        self._attend(mid_step=False)
        take, settings = self._take, self.settings
        if self._other_profilers or (take is not None and not take.within_reach):
            return
        self._out_of_memory = False
        opens = self._steps.count >= settings.skip
        if call.pass_name:
            opens = self._steps.count >= settings.skip + (
                settings.num_steps or _MOST_WARM_UP_PASSES
            )
        if take is None:
            if opens and not call.pass_name:
                call.profiler.settle(result, at_edge=True)
                self._open(call.profiler, Phase.WINDOW, call.key)
            return
        in_window = take.phase is Phase.WINDOW
        if in_window and (
            take.leader not in (None, call.key) or take.profiler is not call.profiler
        ):
            self._close(save=False)
            self._cross_boundary(call, result)
            return
        closes = self._is_last_step(take) if in_window else opens
        take.leader = call.key
        call.profiler.settle(result, at_edge=False)
        take.end_step(self._steps.count - 1, call.pass_name)
        if not closes:
            self._keep_in_bounds(take)
            if self._take is take:
                take.begin_step()
            return
        call.profiler.settle(result, at_edge=True)
        self._close(save=True)
        if in_window:
            self._complete()
        elif not call.pass_name:
            self._open(call.profiler, Phase.WINDOW, call.key)

    def _is_last_step(self, take: Take) -> bool:
        most, duration_s = self.settings.num_steps, self.settings.duration_s
        enough_steps = most is not None and take.steps + 1 >= most
        is_over = enough_steps or (duration_s is not None and take.age_s >= duration_s)
        return is_over and not take.step_is_broken

    def _complete(self) -> None:
        self._completed, self._completed_at_s = self._steps.weight, time.monotonic()
        if not self._patience_s():
            self._listener.completed()
        if self._completed == Weight.UPDATE or self.settings.step_at:
            self.active = False

    def _patience_s(self) -> float:
        """How long to wait, once steps are recorded, for heavier ones."""
        if self.settings.step_at or self._completed >= Weight.GRADIENT:
            return 0
        if self._has_optimizer and self.settings.exit_after:
            return _TRAINING_PATIENCE_S
        return _HINT_PATIENCE_S if self._completed == Weight.HINT else 0

    def _exit_if_asked(self) -> None:
        if not self.settings.exit_after or self._completed == Weight.NONE or self.recording:
            return
        if time.monotonic() - self._completed_at_s < self._patience_s():
            return
        if self._completed < Weight.GRADIENT and not self.settings.step_at:
            self._listener.remarked(
                f"--exit-after ended the program with no training seen: {self._steps.name} is "
                "inference or evaluation. If training comes later, name its step with --step-at."
            )
        self._listener.completed()
        self.active = False
        self._end_program()

    def _end_program(self) -> NoReturn:
        raise SystemExit(0)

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

    def _after_fork(self) -> None:
        take = self._take
        has_recorded = self._stood_by or self._steps.weight != Weight.NONE
        self._guard.release()
        self._reset()
        if take is not None:
            with contextlib.suppress(Exception):
                take.sampler.stop()
                take.profiler.abandon()
        # A profiler does not survive a fork, and such a child is nearly always a data loader.
        self.active = not has_recorded
