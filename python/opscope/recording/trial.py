"""A process under `opscope try`: one that is recorded and surveyed, or one that is timed.

The first rank notes what it has learnt in a file, with a key and tabs on each line, for
src/app/trial/ to read. Then each rank waits to be killed, so that no code of the program runs.
"""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import os
import resource
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from .edits import Edit, Editor, device
from .losses import Losses, fix_seeds
from .output import rank_of
from .patching import Patcher, watched
from .profiler import Profiler
from .recorder import Recorder
from .saving import watch_saving
from .settings import Listener, Settings
from .sites import own_frames, statement_of
from .steps import Call, Weight
from .take import Phase

# The window is timed in this many parts, whose median is proof against a pause in one.
_STRETCHES = 5


@dataclasses.dataclass
class Plan:
    notes: str
    parent: int
    began_s: float
    edits: list[dict[str, Any]]
    # The rest is zero in the survey. src/app/trial/launcher.h describes it, as a Window.
    skip: int
    steps: int
    weight: int
    patience_s: float
    function: str


class Trial(Recorder):
    def __init__(self, settings: Settings, listener: Listener, plan: Plan) -> None:
        super().__init__(settings, listener)
        self._plan = plan
        self._editor = Editor([Edit(**each) for each in plan.edits])
        self._process = os.getpid()
        self._profiler: Profiler | None = None
        self._rank = 0
        self._has_begun = False
        self._count = 0

    def install(self, patcher: Patcher) -> None:
        fix_seeds(patcher, int(os.environ.get("RANK", "0")))
        self._editor.patch_calls(patcher)
        watch_saving(patcher, self._plan.began_s, self._on_saving)
        atexit.register(self._write_notes, "ended")

    def _rows(self) -> Iterable[list[Any]]:
        raise NotImplementedError

    def _note_call(self, call: Call) -> None:
        self._has_begun |= call.weight >= Weight.GRADIENT
        if self._profiler is not call.profiler or self._count == 1:
            self._profiler, self._rank = call.profiler, rank_of(call.profiler) or 0

    def _mark_forward(self, call: Call) -> None:
        if call.weight >= Weight.GRADIENT:
            self._editor.end_forward()
        elif call.is_module:
            self._editor.begin_forward(call.profiler.framework)

    def _on_saving(self, what: str) -> None:
        error = sys.exc_info()[1]
        has_crashed = self._plan.steps > 0 and bool(self._plan.edits) and error is not None
        if os.getpid() != self._process or not (self._has_begun or has_crashed):
            return
        self._has_begun = False  # Our own writing is not the program's.
        where = "".join(f" at {statement_of(frame)}" for frame in own_frames()[-1:])
        self.finish("was about to save")
        self._listener.completed()
        failure = f"it raised {type(error).__name__}: {error}" if has_crashed else ""
        self._halt(f"was about to {what}{where}", failure)

    def _write_notes(self, ended: str, failure: str = "") -> None:
        if self._profiler is None or self._rank != 0 or os.getpid() != self._process:
            return
        rows: list[list[Any]] = [["ended", ended], ["failure", failure], ["count", self._count]]
        rows += self._rows()
        lines = ("\t".join(" ".join(str(field).split()) for field in row) for row in rows)
        Path(self._plan.notes).write_text("\n".join(lines), errors="replace")

    def _halt(self, ended: str = "", failure: str = "") -> NoReturn:
        try:
            self._write_notes(ended, failure)
            if self._rank == 0:
                Path(self._plan.notes + ".halted").touch()
            while True:
                os.kill(self._plan.parent, 0)
                time.sleep(0.2)
        finally:
            os._exit(1)


class Survey(Trial):
    _function = ""

    def enter(self, call: Call) -> bool:
        if self.active and not self.is_amid_call() and not call.traced:
            self._note_call(call)
            # Only in the warm-up, so that none of this is in the profile.
            if self._steps.count < self.settings.skip:
                with self._safely():
                    self._survey(call)
        return super().enter(call)

    def _survey(self, call: Call) -> None:
        self._mark_forward(call)
        if call.key == self._steps.leader:
            self._editor.at_loop(call.profiler.framework)
            self._function = self._editor.survey_function(call.profiler.framework)

    def _cross_boundary(self, call: Call, result: Any) -> None:
        self._count = self._steps.count
        self._has_begun |= call.weight >= Weight.GRADIENT
        super()._cross_boundary(call, result)

    def _end_program(self) -> NoReturn:
        self._halt()

    def _rows(self) -> Iterator[list[Any]]:
        framework = self._profiler.framework if self._profiler else ""
        yield from (["framework", framework], ["device", device()], ["function", self._function])
        yield from (["step", self._steps.name], ["weight", int(self._steps.weight)])
        for number, edit in enumerate(self._editor.edits):
            for site, (name, value) in edit.found.items() if edit.framework == framework else ():
                yield [f"site {number}", site, name, value]


def _peak_bytes(framework: str) -> int:
    if device() != "cpu":
        with contextlib.suppress(Exception):
            if framework == "PyTorch":
                return int(sys.modules["torch"].cuda.max_memory_allocated())
            if framework == "JAX":
                stats = sys.modules["jax"].local_devices()[0].memory_stats()
                return int(stats["peak_bytes_in_use"])
            return int(
                sys.modules["tensorflow"].config.experimental.get_memory_info("GPU:0")["peak"]
            )
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


class Stopwatch(Trial):
    """Finds steps as the recorder does, and starts no profiler."""

    def __init__(self, settings: Settings, listener: Listener, plan: Plan) -> None:
        # With a function to replace, its calls are the steps, whether it is replaced or not.
        step_at = f"{plan.function}(...)" if plan.function else settings.step_at
        super().__init__(dataclasses.replace(settings, step_at=step_at), listener, plan)
        forms = {edit.form for edit in self._editor.edits}
        self._watches_forward = "around_forward" in forms
        self._function = plan.function
        self._losses = Losses()
        self._first_call_s = self._paused_at_s = self._paused_s = 0.0
        self._edges: list[tuple[int, float]] = []  # Steps so far, and the time.

    def wants(self, weight: Weight) -> bool:
        return self._watches_forward or super().wants(weight)

    def _open(self, profiler: Profiler, phase: Phase, leader: Hashable = None) -> None:
        pass

    def pause(self, key: Hashable) -> None:
        self._paused_at_s = self._paused_at_s or time.perf_counter()

    def fail(self, error: Exception) -> None:
        self._halt(failure=f"it raised {type(error).__name__}: {error}")

    def run(self, call: Call | None, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if call is not None and call.loss is not None and not call.traced:
            self._losses.add_differentiated(call.loss)
        return super().run(call, function, args, kwargs)

    def enter(self, call: Call) -> bool:
        if self.active and not self.is_amid_call() and not call.traced:
            self._note_call(call)
            self._first_call_s = self._first_call_s or time.perf_counter()
            if self._paused_at_s and call.key == self._steps.leader:
                self._paused_s += time.perf_counter() - self._paused_at_s
                self._paused_at_s = 0.0
            if self._count == 0:
                self._apply_edits(call.profiler)
            if self._watches_forward:
                self._mark_forward(call)
        return super().enter(call)

    def _apply_edits(self, profiler: Profiler) -> None:
        def watch(function: Any) -> Any:
            name = self.settings.step_at
            return watched(self, function, lambda *_, **__: Call(profiler, name, name, Weight.CALL))

        self._editor.at_loop(profiler.framework)
        if self._function and self._editor.replace_function(
            self._function, profiler.framework, watch
        ):
            self._function = ""

    def _cross_boundary(self, call: Call, result: Any) -> None:
        plan, edges = self._plan, self._edges
        if call.weight < plan.weight and not self.settings.step_at:
            return
        self._has_begun = True
        self._count = call.count_steps(self._count) if call.count_steps else self._count + 1
        self._losses.add_result(self._count, result, is_timed=bool(edges))
        # The program's first step ran before its function could be watched.
        is_last = self._count + bool(plan.function) >= plan.skip + plan.steps
        if edges:
            is_last |= time.perf_counter() - self._paused_s - edges[0][1] > plan.patience_s
            is_edge = is_last or self._count - edges[-1][0] >= plan.steps // _STRETCHES
        else:
            is_edge = self._count >= plan.skip and self._steps.count > 1
        if is_edge:
            call.profiler.settle(result, at_edge=True)
            edges.append((self._count, time.perf_counter() - self._paused_s))
        if is_last:
            self._halt()

    def _rows(self) -> Iterator[list[Any]]:
        edges = self._edges
        paces = [(b[1] - a[1]) / max(b[0] - a[0], 1) * 1e6 for a, b in zip(edges, edges[1:])]
        if not paces or self._profiler is None:
            return
        usual_us = sorted(paces)[len(paces) // 2]
        yield ["step_us", *paces]
        yield ["warm_up_us", (edges[0][1] - self._first_call_s) * 1e6 - edges[0][0] * usual_us]
        yield ["peak_bytes", _peak_bytes(self._profiler.framework)]
        yield from self._losses.rows()


def start_trial(settings: Settings, listener: Listener, given: dict[str, Any]) -> Trial:
    plan = Plan(**given)
    return (Stopwatch if plan.steps else Survey)(settings, listener, plan)
