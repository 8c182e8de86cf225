"""JAX: its profiler, and the functions that the program compiles or differentiates."""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from .census import Sighting, count_jax
from .patching import Patcher, after_first_call, before, key_of, name_of, watch, watched
from .profiler import TraceMeProfiler
from .recorder import Recorder
from .signatures import Signatures
from .steps import Call, Weight


class JaxProfiler(TraceMeProfiler):
    framework = "JAX"

    def __init__(self, details: bool) -> None:
        super().__init__()
        self._details = details
        self._scratch = Path()

    def start(self, scratch: Path) -> None:
        module: Any = sys.modules["jax._src.profiler"]
        arguments = {}
        if hasattr(module, "ProfileOptions"):
            options = arguments["profiler_options"] = module.ProfileOptions()
            # JAX would trace every Python call, which slows the host several times over.
            options.python_tracer_level = 0
        _unpatched(module.start_trace)(str(scratch), **arguments)
        self._scratch = scratch

    def _collect(self, save: bool) -> Path | None:
        module: Any = sys.modules["jax._src.profiler"]
        state = module._profile_state
        if not hasattr(state, "reset") or not hasattr(state.profile_session, "stop"):
            _unpatched(module.stop_trace)()
            return next(self._scratch.glob("plugins/profile/*/*.xplane.pb"), None) if save else None
        # stop_trace would also convert it all to JSON.
        try:
            xspace = state.profile_session.stop()
        finally:
            state.reset()
        if not save:
            return None
        path = self._scratch / "xplane.pb"
        path.write_bytes(xspace)
        return path

    def _open_span(self, name: str) -> Any:
        return sys.modules["jax"].profiler.TraceAnnotation(name)

    def settle(self, result: Any, at_edge: bool) -> None:
        jax: Any = sys.modules["jax"]
        # Nothing in a profile ties the CPU's ops to the call that queued them.
        if at_edge or jax.default_backend() == "cpu":
            if result is None and hasattr(jax, "live_arrays"):
                result = jax.live_arrays()
            for leaf in jax.tree_util.tree_leaves(result):
                # The program meets a failed computation when it reads the result.
                with contextlib.suppress(Exception):
                    leaf.block_until_ready()

    def count_tensors(self) -> Iterable[Sighting]:
        return count_jax() if self._details else ()

    def rank(self) -> int | None:
        jax: Any = sys.modules["jax"]
        return int(jax.process_index()) if jax.process_count() > 1 else None


def _unpatched(function: Any) -> Any:
    return getattr(function, "__wrapped__", function)


class _Jitted:
    """Stands in for what JAX's transforms return. The calls of jax.jit's type cannot be patched."""

    def __init__(self, jitted: Any, report: Callable[..., Any]) -> None:
        self.__dict__.update(getattr(jitted, "__dict__", {}), __doc__=jitted.__doc__)
        self.__dict__.update(_opscope_jitted=jitted, _opscope_report=report)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._opscope_jitted)

    def __call__(*args: Any, **kwargs: Any) -> Any:  # The function may have an argument "self".
        return args[0]._opscope_report(*args[1:], **kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__["_opscope_jitted"], name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        # It arrives unwatched: the other process may have no hooks.
        return operator.itemgetter(0), ((self._opscope_jitted,),)

    def __repr__(self) -> str:
        return repr(self._opscope_jitted)

    # jax.stages.Wrapped, a protocol, looks for these two on the class.
    def lower(*args: Any, **kwargs: Any) -> Any:
        return args[0]._opscope_jitted.lower(*args[1:], **kwargs)

    def trace(*args: Any, **kwargs: Any) -> Any:
        return args[0]._opscope_jitted.trace(*args[1:], **kwargs)


def install(patcher: Patcher, recorder: Recorder, profiler: JaxProfiler) -> None:
    signatures = Signatures(recorder)

    def watch_results(module: Any, name: str, weight: Weight) -> None:
        transform = getattr(module, name)

        @functools.wraps(transform)
        def transform_and_watch(*args: Any, **kwargs: Any) -> Any:
            if not args and "fun" not in kwargs:  # As in @jax.jit(donate_argnums=0).
                transform(**kwargs)
                return functools.partial(transform_and_watch, **kwargs)
            made = transform(*args, **kwargs)
            if not recorder.active:
                return made
            body = args[0] if args else kwargs["fun"]
            shown = name_of(body) + "()" if weight == Weight.CALL else f"grad({name_of(body)})"
            key = (name, key_of(body))
            partial = weight == Weight.GRADIENT
            count = getattr(made, "_cache_size", None)
            compared = signatures.watched(made, body, key, count) if count else made
            report = watched(
                recorder, compared, lambda *_, **__: Call(profiler, shown, key, weight, partial)
            )
            return _Jitted(made, report)

        setattr(module, name, transform_and_watch)

    def describe_compiled(compiled: Any, *args: Any, **kwargs: Any) -> Call:
        return Call(profiler, "a compiled function", id(compiled), Weight.CALL)

    def patch_jax(jax: Any) -> None:
        # Only the public names change, so JAX's own small jitted functions are not seen.
        for name in ("jit", "pmap"):
            watch_results(jax, name, Weight.CALL)
        for name in ("grad", "value_and_grad"):
            watch_results(jax, name, Weight.GRADIENT)
        if hasattr(jax, "stages"):
            watch(recorder, jax.stages.Compiled, "__call__", describe_compiled)
        bridge = sys.modules.get("jax._src.xla_bridge")
        if hasattr(bridge, "backends"):
            after_first_call(bridge, "backends", lambda: recorder.stand_by(profiler))

    def patch_profiler(module: Any) -> None:
        before(module, "start_trace", recorder.make_way)
        before(module, "stop_trace", recorder.resume)
        mute_markers(recorder, module.StepTraceAnnotation)

    patcher.after_import("jax", patch_jax)
    patcher.after_import("optax", lambda _: recorder.expect_training())
    patcher.after_import("jax._src.profiler", patch_profiler)
    patcher.after_import(
        "jax.experimental.pjit", lambda module: watch_results(module, "pjit", Weight.CALL)
    )


def mute_markers(recorder: Recorder, annotation: Any) -> None:
    """The program's own markers begin at other places than ours, and each would count twice."""
    begin = annotation.__init__

    @functools.wraps(begin)
    def begin_unless_recording(self: Any, name: str, **kwargs: Any) -> None:
        if not recorder.recording:
            begin(self, name, **kwargs)
            return
        annotation.__base__.__init__(self, name)
        self.__exit__(None, None, None)

    annotation.__init__ = begin_unless_recording
