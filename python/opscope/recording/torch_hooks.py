"""PyTorch's steps: optimizers, backward passes, modules and CUDA graphs."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import time
import types
import weakref
from collections.abc import Callable
from typing import Any

from . import torch_failure, torch_guards
from .patching import Patcher, key_of, name_of
from .recorder import Recorder
from .stacks import StackReader
from .steps import Call, Weight
from .torch_profiler import TorchProfiler


def _is_compiled(module: Any) -> bool:
    state = getattr(module, "__dict__", {})
    return "_compiled_call_impl" in state or "_orig_mod" in state.get("_modules", ())


class _TorchHooks:
    def __init__(self, recorder: Recorder, profiler: TorchProfiler, torch: Any) -> None:
        self._recorder, self._profiler, self._torch = recorder, profiler, torch
        is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
        # Called from a frame that Dynamo only skips, PyTorch's own would be compiled, and say yes.
        self._is_compiling: Callable[[], bool] = lambda: is_compiling()
        self._captured = Weight.CALL  # The heaviest call in the CUDA graph that is being captured.
        self._plain_call = torch.nn.Module.__call__
        self._watched_steps: set[Any] = set()
        self._layers = profiler.census.layers
        self._trained: set[int] = set()
        self._request: threading.local = threading.local()
        self._watched_call = self._watched(self._plain_call, self._describe_module)
        self._marked_call = self._marking()
        self._compiled_depth = 0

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
        if self._recorder.settings.details:
            torch_failure.install(self._recorder, self._profiler, torch)
        # Starting the profiler starts CUDA, which the program may still want to set up.
        if self._recorder.settings.skip == 0:
            self._recorder.stand_by(self._profiler)
            self._choose_call(is_inside=False)

    def _watched(
        self, function: Any, describe: Callable[[Any], Call | None], is_compiled: bool = False
    ) -> Any:
        """`describe` gets the first argument."""
        recorder, is_compiling = self._recorder, self._is_compiling

        @functools.wraps(function)
        def report(*args: Any, **kwargs: Any) -> Any:
            # torch.compile must find nothing here that it cannot trace.
            if is_compiling():
                return function(*args, **kwargs)
            first = args[0] if args else None
            compiles = is_compiled or _is_compiled(first)
            self._compiled_depth += compiles
            self._choose_call(is_inside=True)
            try:
                return recorder.run(self._describe(describe, first), function, args, kwargs)
            finally:
                self._compiled_depth -= compiles
                self._choose_call(is_inside=recorder.is_amid_call())

        return report

    def _choose_call(self, is_inside: bool) -> None:
        """Sets Module.__call__. Compiled code always runs exactly as it would without us."""
        module, wanted = self._torch.nn.Module, self._plain_call
        if self._compiled_depth == 0 and self._profiler.marks_layers:
            wanted = self._marked_call
        elif self._compiled_depth == 0 and not is_inside and self._recorder.wants(Weight.CALL):
            wanted = self._watched_call
        ours = (self._plain_call, self._watched_call, self._marked_call)
        if module.__call__ is not wanted and module.__call__ in ours:
            module.__call__ = wanted

    def _marking(self) -> Any:
        """Module.__call__ for while the profiler runs."""
        plain, profiler, layers = self._plain_call, self._profiler, self._layers
        recorder, is_compiling = self._recorder, self._is_compiling

        def as_layer(*args: Any, **kwargs: Any) -> Any:
            name = layers.known(args[0]) or layers.learn(args[0], None, is_nested=False)
            if not profiler.marks_layers:
                return plain(*args, **kwargs)
            return profiler.run_as_layer(name, plain, args, kwargs)

        as_model = self._watched(as_layer, self._describe_module)

        @functools.wraps(plain)
        def mark(*args: Any, **kwargs: Any) -> Any:
            if is_compiling() or (not profiler.marks_layers and recorder.is_amid_call()):
                return plain(*args, **kwargs)
            module, is_nested = args[0], bool(profiler.open_layers)
            name = layers.known(module) or layers.learn(module, sys._getframe(1), is_nested)
            if is_nested and not _is_compiled(module):
                return profiler.run_as_layer(name, plain, args, kwargs)
            start_ns = time.time_ns()
            try:
                return as_model(*args, **kwargs)
            finally:
                self._note_use(module, start_ns)
                self._note_inputs([*args[1:], *kwargs.values()])

        return mark

    def _note_inputs(self, arguments: list[Any]) -> None:
        with contextlib.suppress(Exception), self._torch._C.DisableTorchFunction():
            for each in arguments:
                if type(each) is self._torch.Tensor and not each.requires_grad:
                    for seen in self._profiler.census.sightings_of(each, "inputs"):
                        self._recorder.remark(seen.remark())

    def _note_use(self, model: Any, start_ns: int) -> None:
        """A model that learns is evaluated in eval mode. One that never does may be a teacher."""
        if getattr(model, "training", False):
            if self._torch.is_grad_enabled():
                self._trained.add(id(model))
        elif id(model) in self._trained and not self._torch.is_grad_enabled():
            caller = StackReader().read(sys._getframe(), "pause")
            self._recorder.remark(caller._replace(phase="evaluation", detail=""), start_ns)

    def patch_generate(self, module: Any) -> None:
        generate, request = module.GenerationMixin.generate, self._request

        @functools.wraps(generate)
        def generate_as_request(*args: Any, **kwargs: Any) -> Any:
            if self._is_compiling() or not self._recorder.active or self._recorder.is_amid_call():
                return generate(*args, **kwargs)
            given: tuple[Any, ...] = (
                *args[1:2],
                *map(kwargs.get, ("inputs", "input_ids", "inputs_embeds")),
            )
            shape = next((each.shape for each in given if hasattr(each, "shape")), ())
            request.model, request.passes, request.shape = id(args[0]), 0, (*shape, 1, 1)[:2]
            self._recorder.begin_request(self._profiler)
            self._choose_call(is_inside=False)
            try:
                return generate(*args, **kwargs)
            finally:
                request.model = None

        module.GenerationMixin.generate = generate_as_request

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
        request = self._request
        if getattr(request, "model", None) is None:
            return Call(self._profiler, name, id(module), weight, partial=True, is_module=True)
        if request.model != id(getattr(module, "_orig_mod", module)):
            return Call(self._profiler, name, id(module), Weight.HINT, partial=True)
        (batch, length), is_first = request.shape, request.passes == 0
        request.passes += 1
        pass_name = f"prefill toks={batch * length}" if is_first else f"decode toks={batch}"
        return Call(self._profiler, "generate()", id(module), Weight.CALL, pass_name=pass_name)

    def _describe_backward(self, loss: Any) -> Call:
        return Call(
            self._profiler, "backward()", "backward", Weight.GRADIENT, partial=True, loss=loss
        )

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
            with contextlib.suppress(TypeError):  # It may have no hash.
                self._profiler.census.optimizers.add(optimizer)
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
                compiled,
                lambda _: Call(self._profiler, name, key, Weight.CALL, partial=True),
                is_compiled=True,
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
    def patch(torch: Any) -> None:
        hooks = _TorchHooks(recorder, profiler, torch)
        hooks.patch()
        patcher.after_import("transformers.generation.utils", hooks.patch_generate)

    patcher.after_import("torch", patch)
