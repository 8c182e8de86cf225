"""TensorFlow 2: its profiler, tf.function, and eager loops."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .census import Sighting, count_tensorflow
from .patching import Patcher, after_first_call, before, defined_in, key_of, name_of, watch
from .profiler import TraceMeProfiler
from .recorder import Recorder
from .signatures import Signatures
from .steps import Call, Weight

_PYTHON = "tensorflow.python."
_PROFILER = _PYTHON + "profiler.profiler_v2"


class _Level(int):
    """A number that refuses to be a bool.

    Recent TensorFlow converts each profiler option to bool if it can, and then ignores it for not
    being an int. Without this, host_tracer_level=3 has no effect and no shapes are recorded.
    """

    def __bool__(self) -> bool:
        raise TypeError("a tracer level is not a bool")


def executing_eagerly() -> bool:
    return bool(sys.modules[_PYTHON + "eager.context"].executing_eagerly())


class TensorFlowProfiler(TraceMeProfiler):
    framework = "TensorFlow"

    def __init__(self, details: bool) -> None:
        super().__init__()
        self._details = details
        self._session: Any = None
        self._scratch = Path()

    @staticmethod
    def available() -> bool:
        """From TensorFlow 2.3, the first to write an XSpace."""
        return hasattr(sys.modules.get(_PROFILER), "ProfilerOptions")

    def start(self, scratch: Path) -> None:
        if not self.available():
            raise RuntimeError("before TensorFlow 2.3, only Session.run can be recorded")
        # tf.profiler.experimental.start would make the same call, but for its own global state.
        session = sys.modules[_PROFILER]._pywrap_profiler.ProfilerSession()
        session.start(str(scratch), {"host_tracer_level": _Level(3 if self._details else 2)})
        self._session, self._scratch = session, scratch

    def _collect(self, save: bool) -> Path | None:
        session, self._session = self._session, None
        if not save:
            return None
        session.export_to_tb()
        return next(self._scratch.glob("plugins/profile/*/*.xplane.pb"), None)

    def _open_span(self, name: str) -> Any:
        return sys.modules[_PYTHON + "profiler.trace"].Trace(name)

    def count_tensors(self) -> Iterable[Sighting]:
        return count_tensorflow() if self._details else ()

    def settle(self, result: Any, at_edge: bool) -> None:
        if not at_edge or not executing_eagerly():
            return
        tf: Any = sys.modules["tensorflow"]
        for device in tf.config.list_logical_devices("GPU"):
            # Reading a result back waits for all that was queued before it.
            with tf.device(device.name):
                tf.raw_ops.Neg(x=tf.constant([1.0])).numpy()


def install(patcher: Patcher, recorder: Recorder, profiler: TensorFlowProfiler) -> None:
    def eager_call(name: str, key: Any, weight: Weight, partial: bool = False) -> Call | None:
        return Call(profiler, name, key, weight, partial) if executing_eagerly() else None

    def describe_function(function: Any, *args: Any, **kwargs: Any) -> Call | None:
        body = function._python_function
        return eager_call(name_of(body) + "()", key_of(body), Weight.CALL)

    def describe_concrete(function: Any, *args: Any, **kwargs: Any) -> Call | None:
        name = function.name
        return eager_call(name.decode() if isinstance(name, bytes) else name, name, Weight.CALL)

    def describe_gradient(*args: Any, **kwargs: Any) -> Call | None:
        call = training_call(profiler, "GradientTape.gradient", "tape", Weight.GRADIENT)
        call.loss = args[1] if args[1:] else kwargs.get("target")
        return call

    def describe_update(optimizer: Any, *args: Any, **kwargs: Any) -> Call | None:
        name = type(optimizer).__name__ + ".apply_gradients"
        return training_call(profiler, name, id(optimizer), Weight.UPDATE)

    def describe_batch(*args: Any) -> Call | None:
        return eager_call("next(dataset)", "dataset", Weight.HINT, partial=True)

    def hook(module_name: str, class_name: str, method: str, describe: Any) -> None:
        def patch(module: Any) -> None:
            if defined_in(module, class_name):
                watch(recorder, getattr(module, class_name), method, describe)

        patcher.after_import(_PYTHON + module_name, patch)

    signatures = Signatures(recorder)

    def compare_signatures(module: Any) -> None:
        kind = defined_in(module, "Function")
        if not hasattr(kind, "experimental_get_tracing_count"):
            return
        call = kind.__call__

        @functools.wraps(call)
        def call_and_compare(*args: Any, **kwargs: Any) -> Any:
            if not recorder.recording:
                return call(*args, **kwargs)
            function, count = args[0], args[0].experimental_get_tracing_count
            body, bound = function._python_function, functools.partial(call, function)
            return signatures.watched(bound, body, key_of(body), count)(*args[1:], **kwargs)

        kind.__call__ = call_and_compare

    # These classes have moved between modules over the years.
    moved = "eager.polymorphic_function."
    for module in ("eager.def_function", moved + "polymorphic_function"):
        patcher.after_import(_PYTHON + module, compare_signatures)
        hook(module, "Function", "__call__", describe_function)
    for module in ("eager.function", moved + "monomorphic_function", moved + "concrete_function"):
        hook(module, "ConcreteFunction", "__call__", describe_concrete)
    hook("eager.backprop", "GradientTape", "gradient", describe_gradient)
    hook("training.optimizer", "Optimizer", "apply_gradients", describe_update)
    hook("data.ops.iterator_ops", "OwnedIterator", "__next__", describe_batch)

    def stand_by() -> None:
        if profiler.available():
            recorder.stand_by(profiler)

    patcher.after_import(
        _PYTHON + "eager.context",
        lambda module: (
            after_first_call(module.Context, "ensure_initialized", stand_by)
            if hasattr(module.Context, "ensure_initialized")
            else None
        ),
    )
    patcher.after_import(_PROFILER, functools.partial(_yield_to_own_profiler, recorder))
    patcher.after_import(
        _PYTHON + "profiler.trace", lambda module: mute_markers(recorder, module.Trace)
    )


def training_call(profiler: TensorFlowProfiler, name: str, key: Any, weight: Weight) -> Call:
    """While a graph is built, it only tells what the function around it does."""
    partial = weight == Weight.GRADIENT
    return Call(profiler, name, key, weight, partial, traced=not executing_eagerly())


def _yield_to_own_profiler(recorder: Recorder, module: Any) -> None:
    before(module, "start", recorder.make_way)
    before(module, "stop", recorder.resume)


def mute_markers(recorder: Recorder, trace: Any) -> None:
    """Keras 2 marks steps itself, at other places than ours, and each would count twice."""
    begin = trace.__init__

    @functools.wraps(begin)
    def begin_unless_step(self: Any, name: str, **kwargs: Any) -> None:
        if recorder.recording and "step_num" in kwargs:
            self._traceme = None
        else:
            begin(self, name, **kwargs)

    trace.__init__ = begin_unless_step
