"""Keeps PyTorch's profiler, and our own frames, out of the program's way."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from .recorder import Recorder
from .torch_profiler import TorchProfiler


def _code_in(thing: Any) -> Iterator[types.CodeType]:
    """Of a class, a function or a code object, with all that is nested in it."""
    if isinstance(thing, type):
        for member in vars(thing).values():
            yield from _code_in(member.fget if isinstance(member, property) else member)
    elif isinstance(thing, types.FunctionType):
        yield from _code_in(inspect.unwrap(thing).__code__)
    elif isinstance(thing, types.CodeType):
        yield thing
        for constant in thing.co_consts:
            yield from _code_in(constant)


def _hide_from_dynamo(torch: Any) -> None:
    """Dynamo would compile our frames too, and number the program's after them."""
    frames: Any = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)
    modules = [
        each for name, each in list(sys.modules.items()) if name.startswith(f"{__package__}.")
    ]
    for module in modules:
        own = [
            each
            for each in vars(module).values()
            if getattr(each, "__module__", "") == module.__name__
        ]
        for code in (code for thing in own for code in _code_in(thing)):
            if hasattr(frames, "_FrameExecStrategy"):
                action = frames._FrameAction
                # What takes keyword arguments hands them on to the program's own code.
                callees = action.DEFAULT if "kwargs" in code.co_varnames else action.SKIP
                frames.set_code_exec_strategy(code, frames._FrameExecStrategy(action.SKIP, callees))
            elif hasattr(frames, "skip_code"):
                frames.skip_code(code)


def install(recorder: Recorder, profiler: TorchProfiler, undo: contextlib.ExitStack) -> None:
    torch: Any = sys.modules["torch"]

    def around(
        owner: Any,
        name: str,
        first: Callable[[], object] = bool,
        last: Callable[[], object] = bool,
    ) -> None:
        function = getattr(owner, name, None)
        if function is None:
            return

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            if profiler.is_acting() or not getattr(args[0] if args else None, "enabled", True):
                return function(*args, **kwargs)
            first()
            try:
                return function(*args, **kwargs)
            finally:
                last()

        setattr(owner, name, guarded)
        undo.callback(setattr, owner, name, function)

    def count_captures(change: int) -> None:
        profiler.captures = max(profiler.captures + change, 0)

    module = torch.autograd.profiler
    start = "_prepare_trace" if hasattr(module.profile, "_prepare_trace") else "__enter__"
    for owner, method in ((module.profile, start), (module.emit_nvtx, "__enter__")):
        around(owner, method, first=recorder.make_way)
        around(owner, "__exit__", last=recorder.resume)
    around(torch._C, "_swap_tensor_impl", first=recorder.free_tensors)
    graph = getattr(torch.cuda, "CUDAGraph", None)
    around(graph, "capture_begin", first=lambda: count_captures(+1))
    around(graph, "capture_end", last=lambda: count_captures(-1))
    _hide_from_dynamo(torch)
