"""Keras 2 and 3, on any back end: fit, evaluate, predict, and loops that the program writes."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

from .patching import Patcher, before, defined_in, watch
from .profiler import Profiler
from .recorder import Recorder
from .steps import Call, Weight
from .tensorflow_hooks import TensorFlowProfiler, executing_eagerly

# Where Keras has lived.
_PACKAGES = ("keras.src", "keras", "tf_keras.src", "tensorflow.python.keras")
_MODES = {
    "train": ("Model.fit", Weight.UPDATE),
    "test": ("Model.evaluate", Weight.CALL),
    "predict": ("Model.predict", Weight.CALL),
}
_OPTIMIZERS = (
    ("optimizers.base_optimizer", "BaseOptimizer", "apply"),
    ("optimizers.optimizer", "Optimizer", "apply_gradients"),
    ("optimizers.legacy.optimizer_v2", "OptimizerV2", "apply_gradients"),
    ("optimizers.optimizer_experimental.optimizer", "Optimizer", "apply_gradients"),
    ("optimizers.optimizer_v2.optimizer_v2", "OptimizerV2", "apply_gradients"),
    ("optimizer_v2.optimizer_v2", "OptimizerV2", "apply_gradients"),
)


class _KerasHooks:
    def __init__(self, recorder: Recorder, profilers: Mapping[str, Profiler], package: str) -> None:
        self._recorder, self._profilers, self._package = recorder, profilers, package
        self._earlier_steps = 0

    def _profiler(self) -> Profiler | None:
        config = sys.modules.get(self._package + ".backend.config")
        profiler = self._profilers.get(config.backend() if config else "tensorflow")
        if isinstance(profiler, TensorFlowProfiler) and not profiler.available():
            return None
        return profiler

    def patch_callbacks(self, module: Any) -> None:
        callbacks = defined_in(module, "CallbackList")
        if not hasattr(callbacks, "on_train_batch_begin"):
            return
        recorder = self._recorder
        for mode, (name, weight) in _MODES.items():
            self._patch_batch_begin(callbacks, f"on_{mode}_batch_begin", name, weight)
            self._patch_batch_end(callbacks, f"on_{mode}_batch_end")
            # A batch that finds its data used up begins, and never ends.
            before(callbacks, f"on_{mode}_end", recorder.drop_call)
        for between_epochs in ("on_test_begin", "on_epoch_end"):
            before(callbacks, between_epochs, self._pause_training)

    def _patch_batch_begin(self, callbacks: Any, method: str, name: str, weight: Weight) -> None:
        begin = getattr(callbacks, method)

        @functools.wraps(begin)
        def enter_first(callback_list: Any, *args: Any, **kwargs: Any) -> Any:
            profiler = self._profiler() if self._recorder.active else None
            if profiler is not None:
                count = self._counter(callback_list) if weight == Weight.UPDATE else None
                self._recorder.drop_call()
                self._recorder.enter(
                    Call(profiler, name, name, weight, whole=True, count_steps=count)
                )
            return begin(callback_list, *args, **kwargs)

        setattr(callbacks, method, enter_first)

    def _counter(self, callback_list: Any) -> Callable[[int], int] | None:
        """An epoch's last execution can be short, which only the optimizer tells."""
        model: Any = getattr(callback_list, "model", None)
        if getattr(model, "steps_per_execution", 1) in (1, None):
            return None

        def count_steps(before: int) -> int:
            now = int(model.optimizer.iterations.numpy())
            if before == 0:  # A model that was loaded has counted earlier steps.
                self._earlier_steps = max(now - int(model.steps_per_execution), 0)
            return now - self._earlier_steps

        return count_steps

    def _patch_batch_end(self, callbacks: Any, method: str) -> None:
        end = getattr(callbacks, method)

        @functools.wraps(end)
        def leave_first(callback_list: Any, batch: Any, logs: Any = None) -> Any:
            self._recorder.leave(logs)
            return end(callback_list, batch, logs)

        setattr(callbacks, method, leave_first)

    def _pause_training(self) -> None:
        self._recorder.drop_call()
        self._recorder.pause(_MODES["train"][0])

    def _eager_call(self, name: str, owner: Any, weight: Weight) -> Call | None:
        profiler = self._profiler()
        if profiler is None:
            return None
        traced = isinstance(profiler, TensorFlowProfiler) and not executing_eagerly()
        return Call(profiler, name, id(owner), weight, weight < Weight.UPDATE, traced=traced)

    def patch_model(self, module: Any) -> None:
        def describe(model: Any, *args: Any, **kwargs: Any) -> Call | None:
            weight = Weight.HINT if kwargs.get("training") is True else Weight.CALL
            return self._eager_call(f"{model.name}()", model, weight)

        # Under PyTorch a model is a Module, which is watched already.
        if defined_in(module, "Model") and self._profiler() is not self._profilers["torch"]:
            watch(self._recorder, module.Model, "__call__", describe)

    def patch_optimizer(self, class_name: str, method: str, module: Any) -> None:
        def describe(optimizer: Any, *args: Any, **kwargs: Any) -> Call | None:
            name = f"{type(optimizer).__name__}.{method}"
            return self._eager_call(name, optimizer, Weight.UPDATE)

        if class_name in vars(module):
            watch(self._recorder, getattr(module, class_name), method, describe)
            before(getattr(module, class_name), "__init__", self._recorder.expect_training)


def install(patcher: Patcher, recorder: Recorder, profilers: Mapping[str, Profiler]) -> None:
    """`profilers` is by the name of a Keras back end."""
    for package in _PACKAGES:
        hooks = _KerasHooks(recorder, profilers, package)
        for module in ("callbacks", "callbacks.callback_list"):
            patcher.after_import(f"{package}.{module}", hooks.patch_callbacks)
        for module in ("engine.training", "models.model"):
            patcher.after_import(f"{package}.{module}", hooks.patch_model)
        for module, class_name, method in _OPTIMIZERS:
            patch = functools.partial(hooks.patch_optimizer, class_name, method)
            patcher.after_import(f"{package}.{module}", patch)
