"""Tells which framework a running program trains with, without importing any."""

from __future__ import annotations

import gc
import sys
from typing import Any

from .errors import Error
from .recording.jax_hooks import JaxProfiler
from .recording.profiler import Profiler
from .recording.tensorflow_hooks import TensorFlowProfiler
from .recording.torch_profiler import TorchProfiler

_MODULES = {"tensorflow": "tensorflow", "jax": "jax", "pytorch": "torch"}


def _has_begun(framework: str) -> bool:
    """Libraries import frameworks that they never use."""
    if framework == "jax":
        return bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", True))
    if framework == "pytorch":
        parameter = sys.modules["torch"].nn.Parameter
        return any(type(each) is parameter for each in gc.get_objects())
    eager: Any = sys.modules.get("tensorflow.python.eager.context")
    if getattr(getattr(eager, "_context", None), "_initialized", False):
        return True
    return bool(sys.modules["tensorflow"].compat.v1.get_default_graph().version)


def framework_in_use() -> str:
    imported = [name for name, module in _MODULES.items() if sys.modules.get(module)]
    if not imported:
        raise Error("there is nothing to record: import TensorFlow, JAX or PyTorch first.")
    if len(imported) == 1:
        return imported[0]
    begun = [name for name in imported if _has_begun(name)]
    # A JAX program often reads its input with tf.data.
    if len(begun) == 1 or begun == ["tensorflow", "jax"]:
        return begun[-1]
    choices = " or ".join(f'framework="{name}"' for name in begun or imported)
    raise Error(f"several frameworks are here. Say which to record: {choices}.")


def profiler_for(framework: str, details: bool) -> Profiler:
    if framework not in _MODULES:
        raise Error(f'framework takes one of {", ".join(_MODULES)}, not "{framework}".')
    __import__(_MODULES[framework])
    if framework == "tensorflow":
        return TensorFlowProfiler(details)
    return JaxProfiler(details) if framework == "jax" else TorchProfiler(details)
