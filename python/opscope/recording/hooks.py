"""Connects a recorder to every framework that the program may import."""

from __future__ import annotations

from . import jax_hooks, keras_hooks, session_hooks, tensorflow_hooks, torch_hooks
from .patching import Patcher
from .recorder import Recorder
from .torch_profiler import TorchProfiler


def install_hooks(recorder: Recorder) -> Patcher:
    patcher = Patcher(recorder)
    tensorflow = tensorflow_hooks.TensorFlowProfiler(recorder.settings.details)
    jax = jax_hooks.JaxProfiler(recorder.settings.details)
    torch = TorchProfiler(recorder.settings.details)
    tensorflow_hooks.install(patcher, recorder, tensorflow)
    session_hooks.install(patcher, recorder, tensorflow)
    jax_hooks.install(patcher, recorder, jax)
    torch_hooks.install(patcher, recorder, torch)
    keras_hooks.install(patcher, recorder, {"tensorflow": tensorflow, "jax": jax, "torch": torch})
    return patcher
