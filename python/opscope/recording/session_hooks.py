"""TensorFlow 1's sessions, in TensorFlow 1 or 2."""

from __future__ import annotations

import functools
import sys
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .patching import Patcher, watch
from .profiler import Profiler
from .recorder import Recorder
from .steps import Call, Weight
from .tensorflow_hooks import TensorFlowProfiler

_HARDWARE_TRACE, _FULL_TRACE = 2, 3
# A program that adds ops in its loop fetches something new at every run.
_MOST_KNOWN_FETCHES = 1000


class RunMetadataProfiler(Profiler):
    """Traces one Session.run at a time, into an event file for TensorBoard's Graphs page."""

    framework = "TensorFlow"
    file_name = "events.out.tfevents.{seconds}.{process}"

    def __init__(self) -> None:
        self.running = False
        self._scratch = Path()
        self._graph: Any = None
        self._latest: Any = None
        self._steps: list[tuple[int, Any]] = []

    def start(self, scratch: Path) -> None:
        self.running, self._scratch, self._latest, self._steps = True, scratch, None, []

    def begin_step(self) -> None:
        self._latest = None

    def end_step(self, number: int, pass_name: str) -> None:
        if self._latest is not None:
            self._steps.append((number, self._latest))

    def trace(
        self, run: Any, session: Any, fetches: Any, feeds: Any, options: Any, out: Any
    ) -> Any:
        config = sys.modules["tensorflow.core.protobuf.config_pb2"]
        traced = config.RunOptions()
        if options is not None:
            traced.CopyFrom(options)
        traced.trace_level, traced.output_partition_graphs = _FULL_TRACE, True
        metadata = config.RunMetadata() if out is None else out
        result = run(session, fetches, feeds, traced, metadata)
        self._graph, self._latest = session.graph, metadata.SerializeToString()
        return result

    def stop(self, save: bool) -> Path | None:
        self.running = False
        steps = self._steps or ([(0, self._latest)] if self._latest else [])
        if not save or not steps:
            return None
        event = sys.modules["tensorflow.core.util.event_pb2"].Event
        records = sys.modules["tensorflow.python.lib.io.tf_record"]
        path, now = self._scratch / "events", time.time()
        events = [
            event(wall_time=now, file_version="brain.Event:2"),
            event(wall_time=now, graph_def=self._graph.as_graph_def().SerializeToString()),
        ]
        for number, metadata in steps:
            tagged = {"tag": f"step{number}", "run_metadata": metadata}
            events.append(event(wall_time=now, step=number, tagged_run_metadata=tagged))
        with records.TFRecordWriter(str(path)) as writer:
            for each in events:
                writer.write(each.SerializeToString())
        return path


def _operations(graph: Any, fetches: Any) -> Iterator[Any]:
    for fetch in sys.modules["tensorflow.python.util.nest"].flatten(fetches):
        element = graph.as_graph_element(fetch) if isinstance(fetch, str) else fetch
        operation = element if hasattr(element, "control_inputs") else getattr(element, "op", None)
        if operation is not None:
            yield operation


def _weight_of(operations: list[Any]) -> Weight:
    """Whether running these trains, initialises or restores, or does something else."""
    if all(op.name.rsplit("/", 1)[-1].startswith(("init", "restore_all")) for op in operations):
        return Weight.NONE
    seen, waiting = set(operations), list(operations)
    while waiting:
        op = waiting.pop()
        if "Apply" in op.type and op.type.startswith(("Apply", "Resource", "Sparse")):
            return Weight.UPDATE
        fresh = {*op.control_inputs, *(tensor.op for tensor in op.inputs)} - seen
        seen |= fresh
        waiting.extend(fresh)
    return Weight.CALL


class _SessionHooks:
    def __init__(self, recorder: Recorder, xspace: TensorFlowProfiler) -> None:
        self._recorder, self._xspace = recorder, xspace
        self._run_metadata = RunMetadataProfiler()
        self._weights: weakref.WeakKeyDictionary[Any, dict[Any, Weight]]
        self._weights = weakref.WeakKeyDictionary()

    @property
    def _profiler(self) -> Profiler:
        if self._recorder.settings.run_metadata or not self._xspace.available():
            return self._run_metadata
        return self._xspace

    def _describe(self, session: Any, fetches: Any) -> Call | None:
        if not self._recorder.active:
            return None
        try:
            operations = list(_operations(session.graph, fetches))
            names = tuple(op.name for op in operations)
            known = self._weights.setdefault(session.graph, {})
            if names not in known:
                if len(known) >= _MOST_KNOWN_FETCHES:
                    known.clear()
                known[names] = _weight_of(operations)
        except Exception:  # Wrong fetches, which Session.run will explain.
            return None
        weight = known[names]
        if weight == Weight.NONE:
            self._recorder.stand_by(self._profiler)
            return None
        # A loop often fetches a summary too on some of its steps.
        targets = tuple(op.name for op in operations if not op.outputs)
        key = targets if weight == Weight.UPDATE and targets else names
        shown = ", ".join(names[:2]) + (", ..." if len(names) > 2 else "")
        return Call(self._profiler, f"Session.run({shown})", key, weight, whole=True)

    def patch(self, module: Any) -> None:
        session_class = module.BaseSession
        self._patch_run(session_class)
        self._patch_make_callable(session_class)
        if hasattr(session_class, "_Callable"):
            watch(self._recorder, session_class._Callable, "__call__", self._describe_callable)

    def _describe_callable(self, function: Any, *args: Any, **kwargs: Any) -> Call | None:
        if self._profiler is self._run_metadata:
            return None
        return Call(self._xspace, "a session's callable", id(function), Weight.CALL)

    def _patch_run(self, session_class: Any) -> None:
        run, recorder, tracer = session_class.run, self._recorder, self._run_metadata

        def run_traced(*arguments: Any) -> Any:
            return tracer.trace(run, *arguments) if tracer.running else run(*arguments)

        @functools.wraps(run)
        def report(
            session: Any,
            fetches: Any,
            feed_dict: Any = None,
            options: Any = None,
            run_metadata: Any = None,
        ) -> Any:
            arguments = (session, fetches, feed_dict, options, run_metadata)
            traces_itself = getattr(options, "trace_level", 0) >= _HARDWARE_TRACE
            if not traces_itself or self._profiler is tracer:
                return recorder.run(self._describe(session, fetches), run_traced, arguments, {})
            recorder.make_way()
            try:
                return run(*arguments)
            finally:
                recorder.resume()

        session_class.run = report

    def _patch_make_callable(self, session_class: Any) -> None:
        make = session_class.make_callable

        @functools.wraps(make)
        def make_watched(
            session: Any, fetches: Any, feed_list: Any = None, accept_options: bool = False
        ) -> Any:
            function = make(session, fetches, feed_list, accept_options)

            def report(*feeds: Any, **kwargs: Any) -> Any:
                if self._recorder.active and self._profiler is self._run_metadata:
                    return session.run(fetches, dict(zip(feed_list or (), feeds)), **kwargs)
                return self._recorder.run(self._describe(session, fetches), function, feeds, kwargs)

            return report

        session_class.make_callable = make_watched


def install(patcher: Patcher, recorder: Recorder, profiler: TensorFlowProfiler) -> None:
    patch = _SessionHooks(recorder, profiler).patch
    patcher.after_import("tensorflow.python.client.session", patch)
