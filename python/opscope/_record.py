"""Recording from inside a program, which says where its steps end. The recorder does the rest."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from ._framework import framework_in_use, profiler_for
from .errors import Error
from .recording import jax_hooks, tensorflow_hooks, torch_guards
from .recording.recorder import Recorder
from .recording.settings import Listener, Settings
from .recording.steps import Call, Weight
from .recording.torch_profiler import TorchProfiler

_DEFAULT_STEPS = 5
_SECONDS_BY_UNIT = {"ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}


def _say(message: str) -> None:
    print(f"opscope: {message}", file=sys.stderr, flush=True)


def _seconds(duration: float | str) -> float:
    written = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(ms|s|m|min|h)", str(duration))
    seconds = float(written[1]) * _SECONDS_BY_UNIT[written[2]] if written else duration
    if isinstance(seconds, str) or not seconds > 0:
        raise Error(f'duration takes seconds, or a time such as "2s" or "500ms", not {duration!r}.')
    return seconds


class Plan:
    """What to record and where, checked before the program gets to the part that matters."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        skip: int,
        num_steps: int | Literal["all"] | None,
        duration: float | str | None,
        details: bool,
        run: str | None,
        max_size: int,
    ) -> None:
        given = os.fspath(path)
        if not given or "://" in given:
            raise Error(f'a recording needs a folder on this machine, not "{given}".')
        if run is not None and ("/" in run or run in ("", ".", "..")):
            raise Error(f'run takes a name, not the path "{run}".')
        if not isinstance(skip, int) or skip < 0:
            raise Error(f"skip takes a whole number from 0 up, not {skip!r}.")
        if num_steps is None:
            num_steps = _DEFAULT_STEPS if duration is None else "all"
        if num_steps != "all" and (not isinstance(num_steps, int) or num_steps < 1):
            raise Error(f'num_steps takes a whole number from 1 up, or "all", not {num_steps!r}.')
        if not isinstance(max_size, int) or max_size < 1:
            raise Error(f"max_size takes a whole number of MiB from 1 up, not {max_size!r}.")
        self._most_bytes = max_size << 20
        self._runs = Path(given).expanduser().absolute() / "plugins" / "profile"
        existing = next(above for above in (self._runs, *self._runs.parents) if above.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise Error(f"cannot write to {given}.\nGive a folder that you can write to.")
        self._skip, self._details, self._run = skip, details, run
        self._num_steps = num_steps if isinstance(num_steps, int) else None
        self._duration_s = None if duration is None else _seconds(duration)

    def settings(self) -> Settings:
        name = self._run or time.strftime("%Y_%m_%d_%H_%M_%S")
        folder, copy = self._runs / name, 1
        while self._run is None and folder.exists():
            copy += 1
            folder = self._runs / f"{name}_{copy}"
        return Settings(
            folder,
            self._skip,
            self._num_steps,
            self._duration_s,
            self._most_bytes,
            details=self._details,
            needs_warm_up=True,
        )


class Session(Listener):
    """One recorder's life in a process that goes on afterwards."""

    _latest: Session | None = None

    def __init__(self, settings: Settings, framework: str, step_name: str) -> None:
        # Only one profiler can run, and Keras tells no callback of a fit that raised.
        if Session._latest is not None:
            Session._latest.end("began another recording")
        self.settings, self.framework = settings, framework
        self.summary: str | None = None
        self._step_name = step_name
        self._profiler = profiler_for(framework, settings.details)
        self._is_announced = False
        self._undo = contextlib.ExitStack()
        self.recorder = Recorder(settings, self)
        Session._latest = self
        if isinstance(self._profiler, TorchProfiler):
            torch_guards.install(self.recorder, self._profiler, self._undo)
        # Under `opscope record`, the program's own recording comes first.
        outer = getattr(sys.modules.get("_opscope_recording.launched"), "recorder", None)
        if outer is not None:
            outer.make_way()
            self._undo.callback(outer.resume)

    def begin_step(self) -> None:
        self.recorder.enter(Call(self._profiler, self._step_name, "step", Weight.UPDATE))

    def mute_other_markers(self) -> None:
        """The program's own, or Keras 2's, would make each step count twice."""
        if self.framework == "tensorflow":
            module, name = "tensorflow.python.profiler.trace", "Trace"
        else:
            module, name = "jax._src.profiler", "StepTraceAnnotation"
        marker: Any = getattr(sys.modules.get(module), name, None)
        if marker is not None and self.framework != "pytorch":
            self._undo.callback(setattr, marker, "__init__", marker.__init__)
            hooks = tensorflow_hooks if self.framework == "tensorflow" else jax_hooks
            hooks.mute_markers(self.recorder, marker)

    def end(self, why: str, error: BaseException | None = None, summary: str = "") -> None:
        """`why` completes "the program ...". A `summary` replaces the recorder's own."""
        with self._undo:
            is_unbounded = self.settings.num_steps is None and self.settings.duration_s is None
            self.recorder.finish("" if is_unbounded else why, error)
            self.recorder.retire()
        if summary and self.summary is not None and not self.recorder.was_cut:
            self.summary = summary
        self.completed()

    def saved(self, path: Path, summary: str, found_steps: bool) -> None:
        self.summary, self._is_announced = summary, False

    def completed(self) -> None:
        if self.summary is not None and not self._is_announced:
            self._is_announced = True
            _say(f"{self.summary}\nSee it with: opscope {self.settings.folder}")

    def remarked(self, message: str) -> None:
        _say(message)


class _StepBlock:
    def __init__(self, enter: Callable[[], None], leave: Callable[[], None]) -> None:
        self._enter, self._leave = enter, leave

    def __enter__(self) -> None:
        self._enter()

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self._leave()


class Recording:
    """A `with` block that is recorded, from `record`."""

    def __init__(self, plan: Plan, framework: str | None) -> None:
        self._plan, self._framework = plan, framework
        self._session: Session | None = None
        self._is_open = False
        self._steps = 0
        self._steps_are_blocks = False

    @property
    def path(self) -> Path:
        """The run's folder, for `load`."""
        return self._begun().settings.folder

    @property
    def summary(self) -> str | None:
        """Which steps the profile holds, and why. None while there is no profile."""
        return self._session.summary if self._session else None

    def __enter__(self) -> Recording:
        if self._is_open:
            raise Error("this recording is under way already.")
        session = Session(self._plan.settings(), self._framework or framework_in_use(), "the loop")
        self._session, self._is_open, self._steps, self._steps_are_blocks = session, True, 0, False
        # A block with no steps of ours keeps the program's own, so this waits if it can.
        if session.settings.skip == 0:
            session.mute_other_markers()
        session.begin_step()
        return self

    def step(self) -> contextlib.AbstractContextManager[None]:
        """Ends a step. As `with recording.step():`, the step ends when that block does."""
        if not self._is_open:
            raise Error("step() goes inside `with opscope.record(...)`.")
        if not self._steps_are_blocks:
            self._end_step()
        return _StepBlock(self._enter_block, self._end_step)

    def _end_step(self) -> None:
        session = self._begun()
        if self._steps == 0 and session.settings.skip > 0:
            session.mute_other_markers()
        self._steps += 1
        session.begin_step()  # Only if another thread began the last one.
        session.recorder.leave()
        session.begin_step()

    def _enter_block(self) -> None:
        if not self._steps_are_blocks:
            # Only now does it show that the first call began a step, and did not end one.
            self._steps_are_blocks = True
            self._begun().recorder.restart()
            self._begun().begin_step()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._is_open = False
        is_whole = self._steps == 0 and error is None
        self._begun().end("left the block", error, "recorded the whole block." if is_whole else "")

    def _begun(self) -> Session:
        if self._session is None:
            raise Error("a recording begins with `with opscope.record(...) as recording:`.")
        return self._session


def record(
    path: str | os.PathLike[str],
    *,
    skip: int = 3,
    num_steps: int | Literal["all"] | None = None,
    duration: float | str | None = None,
    details: bool = True,
    run: str | None = None,
    max_size: int = 256,
    framework: Literal["tensorflow", "jax", "pytorch"] | None = None,
) -> Recording:
    """Records a `with` block into a log folder, as `opscope record` does a program.

    Of the steps that `step()` marks, `skip` pass. It then records `num_steps`, by default five, or
    until a step ends after `duration` seconds. A block with no steps is recorded whole.
    `details` adds shapes and memory. Give the ranks of one job the same `run`. The recording ends
    early near `max_size` MiB.
    """
    return Recording(Plan(path, skip, num_steps, duration, details, run, max_size), framework)
