"""What the recorder needs from a framework's profiler."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .census import Sighting
from .own_track import Event, add_to_xspace


class Profiler(ABC):
    framework: str
    # The file's name, from {process} and the time as {seconds} or {nanoseconds}.
    file_name: str
    # Whether only the thread that started it can stop it.
    thread_bound = False
    # What a byte of the saved profile takes in memory while it runs, and then while it stops.
    running_cost, stopping_cost = 8.0, 32.0
    # Whether it must let go of tensors, by `spill`, before the program can swap them.
    holds_tensors = False

    @abstractmethod
    def start(self, scratch: Path) -> None:
        """`scratch` is an empty folder, removed after `stop`."""

    @abstractmethod
    def stop(self, save: bool) -> Path | None:
        """The profile, somewhere in the scratch folder. A step still open is left out."""

    @abstractmethod
    def begin_step(self) -> None:
        """Opens a step, and forgets one that is still open."""

    @abstractmethod
    def end_step(self, number: int, pass_name: str) -> None:
        """`pass_name` is for a step of generate(), as in "prefill toks=384"."""

    def add_events(self, profile: Path, events: list[Event]) -> None:  # noqa: B027
        """Writes our own track into the saved profile, if its format has room for one."""

    def count_tensors(self) -> Iterable[Sighting]:
        """Those that the program holds now. The profiler is not running."""
        return ()

    def settle(self, result: Any, at_edge: bool) -> None:  # noqa: B027
        """Waits for work in flight, as far as needed to keep it in its step or in the window."""

    def spill(self, details: bool = True) -> int | None:
        """Moves the events so far to disk, and goes on. Returns the bytes there, if it can."""
        return None

    def is_amid_op(self) -> bool:
        """Whether this thread may be inside an op, which a restart would leave dangling."""
        return False

    def is_frozen(self) -> bool:
        """Whether a start, a stop or a wait for the device would now break the program."""
        return False

    def rank(self) -> int | None:
        """This process's place in a distributed job, if the framework knows it."""
        return None

    def abandon(self) -> None:  # noqa: B027
        """Called in a forked child, whose copy of the running profiler nobody will collect."""


class TraceMeProfiler(Profiler):
    """TensorFlow and JAX, whose spans are recorded at the moment that they end."""

    file_name = "{process}.xplane.pb"

    def __init__(self) -> None:
        self._span: Any = None
        self._forgotten: list[Any] = []

    @abstractmethod
    def _open_span(self, name: str) -> Any: ...

    @abstractmethod
    def _collect(self, save: bool) -> Path | None: ...

    def begin_step(self) -> None:
        # Freeing a span would record it, so it is held until the profiler has stopped.
        if self._span is not None:
            self._forgotten.append(self._span)
        self._span = self._open_span("step")

    def end_step(self, number: int, pass_name: str) -> None:
        span, self._span = self._span, None
        span.set_metadata(step_num=number, _r=1)
        span.__exit__(None, None, None)

    def add_events(self, profile: Path, events: list[Event]) -> None:
        add_to_xspace(profile, events)

    def stop(self, save: bool) -> Path | None:
        try:
            return self._collect(save)
        finally:
            self._span = None
            self._forgotten.clear()
