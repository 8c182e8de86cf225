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
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

from .guard import on_main_thread
from .keeper import Keeper
from .own_track import Remark
from .profiler import Profiler
from .settings import Listener, Settings
from .steps import Call, StepFinder, Weight
from .summary import is_out_of_memory
from .take import Phase, Take

# How long --exit-after waits for real steps when it has seen only hints of them, and for training
# in a program that has an optimizer.
_HINT_PATIENCE_S = 10.0
_TRAINING_PATIENCE_S = 30.0
# Of a first request, which may be the only one.
_MOST_WARM_UP_PASSES = 32


class Recorder(Keeper):
    def __init__(self, settings: Settings, listener: Listener) -> None:
        super().__init__(settings, listener)
        os.register_at_fork(after_in_child=self._after_fork)

    def _reset(self) -> None:
        super()._reset()
        self._stood_by = False
        self._boundary_is_due = False
        self._completed = Weight.NONE
        self._completed_at_s = 0.0
        self._has_optimizer = False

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
