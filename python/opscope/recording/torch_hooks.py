"""PyTorch's steps: optimizers, backward passes, modules and CUDA graphs."""

from __future__ import annotations

import contextlib
import functools
import types
import weakref
from collections.abc import Callable
from typing import Any

from . import torch_guards
from .patching import Patcher, key_of, name_of
from .recorder import Recorder
from .steps import Call, Weight
from .torch_profiler import TorchProfiler


class _TorchHooks:
    def __init__(self, recorder: Recorder, profiler: TorchProfiler, torch: Any) -> None:
        self._recorder, self._profiler, self._torch = recorder, profiler, torch
        is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
        # Called from a frame that Dynamo only skips, PyTorch's own would be compiled, and say yes.
        self._is_compiling: Callable[[], bool] = lambda: is_compiling()
        self._captured = Weight.CALL  # The heaviest call in the CUDA graph that is being captured.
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
        self._patch_graphs()
        torch_guards.install(self._recorder, self._profiler, contextlib.ExitStack())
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
            # Inner modules run, and are compiled, exactly as they would be without us.
            was_watched = self._unwatch_modules()
            try:
                call = self._describe(describe, args[0] if args else None)
                return recorder.run(call, function, args, kwargs)
            finally:
                if was_watched:
                    self._watch_modules()

        return report

    def _unwatch_modules(self) -> bool:
        module = self._torch.nn.Module
        if module.__call__ is not self._watched_call:
            return False
        module.__call__ = self._plain_call
        return True

    def _watch_modules(self) -> None:
        module = self._torch.nn.Module
        if module.__call__ is self._plain_call and self._recorder.wants(Weight.CALL):
            module.__call__ = self._watched_call

    def _describe(self, describe: Callable[[Any], Call | None], first: Any) -> Call | None:
        if not self._recorder.active and not self._profiler.captures:
            return None
        call = describe(first)
        if call is not None and self._profiler.captures:
            self._captured = max(self._captured, call.weight)
        return call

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
            self._recorder.expect_training()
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

    def _patch_graphs(self) -> None:
        """A replay does what its capture did, with none of the calls that we watch."""
        graph_class = getattr(self._torch.cuda, "CUDAGraph", None)
        if graph_class is None:
            return
        weights: weakref.WeakKeyDictionary[Any, Weight] = weakref.WeakKeyDictionary()
        end_capture, has_replayed = graph_class.capture_end, False

        def describe(graph: Any) -> Call:
            weight = weights.get(graph, Weight.CALL)
            return Call(
                self._profiler, "CUDAGraph.replay", id(graph), weight, weight < Weight.UPDATE
            )

        replay = self._watched(graph_class.replay, describe)

        @functools.wraps(end_capture)
        def end_and_weigh(graph: Any, *args: Any, **kwargs: Any) -> Any:
            weights[graph], self._captured = self._captured, Weight.CALL
            return end_capture(graph, *args, **kwargs)

        @functools.wraps(replay)
        def replay_afresh(graph: Any, *args: Any, **kwargs: Any) -> Any:
            nonlocal has_replayed
            if not has_replayed:
                has_replayed = True
                self._recorder.start_replaying(describe(graph))
            return replay(graph, *args, **kwargs)

        graph_class.capture_end, graph_class.replay = end_and_weigh, replay_afresh


def install(patcher: Patcher, recorder: Recorder, profiler: TorchProfiler) -> None:
    patcher.after_import("torch", lambda torch: _TorchHooks(recorder, profiler, torch).patch())
