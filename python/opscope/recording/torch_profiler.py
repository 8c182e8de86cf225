"""PyTorch's profiler, and the one file that is made of its exports."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import mmap
import re
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .census import Sighting, TorchCensus
from .dynamo_notes import dynamo_events
from .guard import interrupt_deferred, on_main_thread
from .own_track import Event, add_to_kineto
from .profiler import Profiler

_SPAN = "opscope-span-"
_TAIL_BYTES = 1 << 14
# As Kineto's traces began, until it stopped saying so.
_LOST_RECORDS = b'{"WARNING": ["Exceeded max GPU buffer count, so later GPU work is missing."],'
# Where PyTorch runs Python inside an op, or compiles.
_AMID_OP = re.compile(r"/torch/(_|autograd/(?!grad_mode)|export/|fx/|profiler/)")


def _events_in(export: Path) -> tuple[int, int]:
    """Where the first event starts, and where the last ends."""
    with export.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
        start = text.find(b"[", text.find(b'"traceEvents"')) + 1
        tail = max(len(text) - _TAIL_BYTES, 0)
        *_, end = re.finditer(rb"\}\s*\]", text[tail:])
    return start, tail + end.start() + 1


class TorchProfiler(Profiler):
    framework = "PyTorch"
    file_name = "{process}.{nanoseconds}.pt.trace.json"
    thread_bound = True
    running_cost, stopping_cost = 0.6, 9.0

    def __init__(self, details: bool) -> None:
        self._acting_thread = 0
        self.captures = 0  # Of CUDA graphs, under way on any thread.
        self._census: TorchCensus | None = None
        self._details = details
        self._exports: list[Path] = []
        self._lost_records = False
        self._thread = self._started_ns = 0
        self._layer_span: Any = None
        self.open_layers: list[Any] = []
        self._profile: Any = None
        self._scratch = Path()
        self._span: Any = None
        self._span_names: list[bytes] = []

    def is_acting(self) -> bool:
        """Whether a call of PyTorch's profiler on this thread is ours."""
        return self._acting_thread == threading.get_ident()

    @contextlib.contextmanager
    def _acting(self) -> Iterator[None]:
        self._acting_thread = threading.get_ident()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        finally:
            self._acting_thread = 0

    def start(self, scratch: Path) -> None:
        self._scratch, self._span, self._span_names, self._exports = scratch, None, [], []
        self._lost_records = False
        self._thread, self._started_ns = threading.get_ident(), time.time_ns()
        torch: Any = sys.modules["torch"]
        # The public kind of span costs ten times as much.
        self._layer_span = getattr(
            getattr(torch._C, "_profiler", None),
            "_RecordFunctionFast",
            torch.autograd.profiler.record_function,
        )
        # No other thread could be made to let go of the tensors whose shapes it has recorded.
        self._enter(shapes=self._details and on_main_thread())

    def _enter(self, shapes: bool) -> None:
        torch: Any = sys.modules["torch"]
        if torch.autograd._profiler_enabled():
            raise RuntimeError("the program's own profiler is running, and only one can")
        activities = [torch.profiler.ProfilerActivity.CPU]
        if torch.cuda.is_available():
            activities.append(torch.profiler.ProfilerActivity.CUDA)
        with self._acting():
            self._profile = torch.profiler.profile(
                activities=activities, record_shapes=shapes, profile_memory=self._details
            )
            self._profile.__enter__()
        self.holds_tensors = shapes

    def _exit(self, save: bool) -> None:
        profile, self._profile = self._profile, None
        if profile is None:  # A signal's handler raised during a pause.
            return
        with self._acting():
            self._end_all_spans()
            is_stopped = getattr(sys.modules["torch"].autograd, "_is_kineto_stopped", bool)
            self._lost_records = self._lost_records or is_stopped()
            profile.__exit__(None, None, None)
            if save:
                export = self._scratch / f"export{len(self._exports)}.json"
                profile.export_chrome_trace(str(export))
                self._exports.append(export)
        # The results are in a cycle of references, and would wait for the garbage collector.
        profile.profiler = None
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)

    def spill(self, details: bool = True) -> int:
        with interrupt_deferred():
            self._exit(save=True)
            self._enter(shapes=self.holds_tensors and details)
        return sum(export.stat().st_size for export in self._exports)

    def is_amid_op(self) -> bool:
        codes = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
        return any(
            code.co_name == "__torch_dispatch__" or _AMID_OP.search(code.co_filename)
            for code in codes
        )

    def is_frozen(self) -> bool:
        torch: Any = sys.modules["torch"]
        # A backward pass ends by putting back the profiler that it began with.
        if hasattr(torch._C, "_current_graph_task_id") and torch._C._current_graph_task_id() >= 0:
            return True
        cuda = torch.cuda
        is_capturing = getattr(cuda, "is_current_stream_capturing", bool)
        return self.captures > 0 or bool(cuda.is_initialized() and is_capturing())

    def begin_step(self) -> None:
        # A span cannot be renamed or withdrawn, so it gets its real name in the exported file.
        self._end_span()
        name = f"{_SPAN}{len(self._span_names)}"
        self._span_names.append(b"(outside the steps)")
        self._span = sys.modules["torch"].autograd.profiler.record_function(name)
        self._span.__enter__()

    def end_step(self, number: int, pass_name: str) -> None:
        self._end_span()
        name = f"generate#{number}[{pass_name}]" if pass_name else f"ProfilerStep#{number}"
        self._span_names[-1] = name.encode()

    @property
    def marks_layers(self) -> bool:
        return self._details and self._profile is not None

    def run_as_layer(self, name: str, function: Any, args: Any, kwargs: Any) -> Any:
        if threading.get_ident() != self._thread:
            return function(*args, **kwargs)
        span = self._layer_span(name)
        span.__enter__()
        self.open_layers.append(span)
        try:
            return function(*args, **kwargs)
        finally:
            # Unless the profiler has stopped meanwhile, and ended it.
            if self.open_layers and self.open_layers[-1] is span:
                self.open_layers.pop().__exit__(None, None, None)

    @property
    def census(self) -> TorchCensus:
        self._census = self._census or TorchCensus(sys.modules["torch"])
        return self._census

    def count_tensors(self) -> Iterable[Sighting]:
        return self.census.count() if self._details else ()

    def add_events(self, profile: Path, events: list[Event]) -> None:
        with contextlib.suppress(Exception):  # Dynamo's notes are no public interface.
            events = events + list(dynamo_events(self._started_ns))
        add_to_kineto(profile, _events_in(profile)[1], events)

    def _end_span(self) -> None:
        span, self._span = self._span, None
        if span is not None:
            span.__exit__(None, None, None)

    def _end_all_spans(self) -> None:
        """One that ended under the next profiler would write into this one's freed memory."""
        torch: Any = sys.modules["torch"]
        kind = torch.autograd.profiler.record_function
        while self.open_layers:
            self.open_layers.pop().__exit__(None, None, None)
        # A graph that is being traced must not get these calls.
        with getattr(torch._C, "_DisableTorchDispatch", contextlib.nullcontext)():
            for span in gc.get_referrers(kind):
                if issubclass(type(span), kind):
                    with contextlib.suppress(Exception):  # It has not begun.
                        span.__exit__(None, None, None)
        self._span = None

    def stop(self, save: bool) -> Path | None:
        self._exit(save)
        if not save or not self._exports:
            return None
        joined, span = self._scratch / "joined.json", re.compile(_SPAN.encode() + rb"(\d+)")
        with joined.open("wb") as target:
            for export in self._exports:
                start, end = _events_in(export) if len(self._exports) > 1 else (0, 0)
                with export.open("r+b") as source:
                    if export is not self._exports[-1]:
                        source.truncate(end)
                    if export is not self._exports[0]:
                        source.seek(start)
                        target.write(b",")
                    elif self._lost_records:
                        source.seek(source.read(_TAIL_BYTES).index(b"{") + 1)
                        target.write(_LOST_RECORDS)
                    for lines in iter(functools.partial(source.readlines, 1 << 22), []):
                        target.write(
                            span.sub(lambda at: self._span_names[int(at[1])], b"".join(lines))
                        )
        return joined

    def settle(self, result: Any, at_edge: bool) -> None:
        cuda = sys.modules["torch"].cuda
        if at_edge and cuda.is_initialized():
            cuda.synchronize()

    def rank(self) -> int | None:
        distributed = sys.modules["torch"].distributed
        started = distributed.is_available() and distributed.is_initialized()
        return int(distributed.get_rank()) if started else None

    def abandon(self) -> None:
        # A data loader's worker would otherwise collect events for as long as it lives.
        sys.modules["torch"].autograd._enable_record_function(False)
