"""PyTorch: its profiler, optimizers, backward passes and modules."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .patching import Patcher, key_of, name_of
from .profiler import Profiler
from .recorder import Recorder
from .steps import Call, Weight

_SPAN = "opscope-span-"


class TorchProfiler(Profiler):
    framework = "PyTorch"
    file_name = "{process}.{nanoseconds}.pt.trace.json"
    thread_bound = True

    def __init__(self, details: bool) -> None:
        self.is_acting = False
        self._details = details
        self._profile: Any = None
        self._scratch = Path()
        self._span: Any = None
        self._span_names: list[bytes] = []

    @contextlib.contextmanager
    def _acting(self) -> Iterator[None]:
        self.is_acting = True
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        finally:
            self.is_acting = False

    def start(self, scratch: Path) -> None:
        torch: Any = sys.modules["torch"]
        activities = [torch.profiler.ProfilerActivity.CPU]
        if torch.cuda.is_available():
            activities.append(torch.profiler.ProfilerActivity.CUDA)
        self._scratch, self._span, self._span_names = scratch, None, []
        with self._acting():
            self._profile = torch.profiler.profile(
                activities=activities, record_shapes=self._details, profile_memory=self._details
            )
            self._profile.__enter__()

    def begin_step(self) -> None:
        # A span cannot be renamed or withdrawn, so it gets its real name in the exported file.
        self._end_span()
        name = f"{_SPAN}{len(self._span_names)}"
        self._span_names.append(b"(outside the steps)")
        self._span = sys.modules["torch"].autograd.profiler.record_function(name)
        self._span.__enter__()

    def end_step(self, number: int) -> None:
        self._end_span()
        self._span_names[-1] = b"ProfilerStep#%d" % number

    def _end_span(self) -> None:
        span, self._span = self._span, None
        if span is not None:
            span.__exit__(None, None, None)

    def stop(self, save: bool) -> Path | None:
        profile, self._profile = self._profile, None
        exported, named = self._scratch / "exported.json", self._scratch / "named.json"
        with self._acting():
            self._end_span()
            profile.__exit__(None, None, None)
            if not save:
                return None
            profile.export_chrome_trace(str(exported))
        span = re.compile(_SPAN.encode() + rb"(\d+)")
        with exported.open("rb") as source, named.open("wb") as target:
            for lines in iter(lambda: source.readlines(1 << 22), []):
                target.write(span.sub(lambda at: self._span_names[int(at[1])], b"".join(lines)))
        return named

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


class _TorchHooks:
    def __init__(self, recorder: Recorder, profiler: TorchProfiler, torch: Any) -> None:
        self._recorder, self._profiler, self._torch = recorder, profiler, torch
        self._is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
        self._plain_call = torch.nn.Module.__call__
        self._watched_call = self._watched(self._plain_call, self._describe_module)
        self._watched_steps: set[Any] = set()

    def patch(self) -> None:
        torch = self._torch
        torch.nn.Module.__call__ = self._watched_call
        torch.autograd.backward = self._watched(torch.autograd.backward, self._describe_backward)
        # Transforms are modules too, and run once for each sample.
        loader = torch.utils.data.dataloader._BaseDataLoaderIter
        loader.__next__ = self._watched(loader.__next__, self._describe_batch)
        self._patch_optimizers()
        self._patch_compile()
        self._yield_to_own_profilers()
        # Starting the profiler starts CUDA, which the program may still want to set up.
        if self._recorder.settings.skip == 0:
            self._recorder.stand_by(self._profiler)

    def _watched(self, function: Any, describe: Callable[[Any], Call | None]) -> Any:
        """`describe` gets the first argument."""
        recorder, is_compiling = self._recorder, self._is_compiling

        @functools.wraps(function)
        def report(*args: Any, **kwargs: Any) -> Any:
            # torch.compile must find nothing here that it cannot trace.
            if is_compiling():
                return function(*args, **kwargs)
            with self._modules_unwatched():
                call = describe(args[0] if args else None) if recorder.active else None
                return recorder.run(call, function, args, kwargs)

        return report

    @contextlib.contextmanager
    def _modules_unwatched(self) -> Iterator[None]:
        """Inner modules run, and are compiled, exactly as they would be without us."""
        module = self._torch.nn.Module
        if module.__call__ is not self._watched_call:
            yield
            return
        module.__call__ = self._plain_call
        try:
            yield
        finally:
            if module.__call__ is self._plain_call and self._recorder.wants(Weight.CALL):
                module.__call__ = self._watched_call

    def _describe_module(self, module: Any) -> Call | None:
        if self._torch.utils.data.get_worker_info() is not None:
            return None
        learns = getattr(module, "training", False) and self._torch.is_grad_enabled()
        weight = Weight.HINT if learns else Weight.CALL
        name = type(getattr(module, "_orig_mod", module)).__name__ + "()"
        return Call(self._profiler, name, id(module), weight, partial=True)

    def _describe_backward(self, _: Any) -> Call:
        return Call(self._profiler, "backward()", "backward", Weight.GRADIENT, partial=True)

    def _describe_batch(self, _: Any) -> Call:
        return Call(self._profiler, "next(DataLoader)", "loader", Weight.HINT, partial=True)

    def _describe_update(self, optimizer: Any) -> Call:
        name = type(optimizer).__name__ + ".step"
        return Call(self._profiler, name, id(optimizer), Weight.UPDATE)

    def _patch_optimizers(self) -> None:
        optimizer_class = self._torch.optim.Optimizer
        initialise = optimizer_class.__init__

        @functools.wraps(initialise)
        def initialise_and_watch(optimizer: Any, *args: Any, **kwargs: Any) -> None:
            initialise(optimizer, *args, **kwargs)
            kind = type(optimizer)
            if self._recorder.active and kind.step not in self._watched_steps:
                kind.step = self._watched(kind.step, self._describe_update)
                self._watched_steps.add(kind.step)

        optimizer_class.__init__ = initialise_and_watch

    def _patch_compile(self) -> None:
        compile_ = getattr(self._torch, "compile", None)
        if compile_ is None:
            return

        @functools.wraps(compile_)
        def compile_and_watch(model: Any = None, **kwargs: Any) -> Any:
            compiled = compile_(model, **kwargs)
            if model is None or not isinstance(compiled, types.FunctionType):
                return compiled
            name, key = name_of(model) + "()", key_of(model)
            return self._watched(
                compiled, lambda _: Call(self._profiler, name, key, Weight.CALL, partial=True)
            )

        self._torch.compile = compile_and_watch

    def _yield_to_own_profilers(self) -> None:
        module = self._torch.autograd.profiler
        start = "_prepare_trace" if hasattr(module.profile, "_prepare_trace") else "__enter__"
        for owner, method in ((module.profile, start), (module.emit_nvtx, "__enter__")):
            self._before_theirs(owner, method, self._recorder.make_way)
            self._before_theirs(owner, "__exit__", self._recorder.resume)

    def _before_theirs(self, owner: Any, method: str, action: Callable[[], None]) -> None:
        function = getattr(owner, method)

        @functools.wraps(function)
        def act_first(profile: Any, *args: Any, **kwargs: Any) -> Any:
            if not self._profiler.is_acting and getattr(profile, "enabled", True):
                action()
            return function(profile, *args, **kwargs)

        setattr(owner, method, act_first)


def install(patcher: Patcher, recorder: Recorder, profiler: TorchProfiler) -> None:
    patcher.after_import("torch", lambda torch: _TorchHooks(recorder, profiler, torch).patch())
