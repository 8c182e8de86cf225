"""Notices that a program is about to save, so that a trial can end before it does."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .patching import Patcher, patch_call

# Some write from native code, where Python does not see it. And even a new checkpoint is one that
# the next run could resume from.
_SAVERS = (
    "torch:save",
    "torch.jit:save",
    "torch.distributed.checkpoint:save",
    "torch.distributed.checkpoint:async_save",
    "safetensors.torch:save_file",
    "safetensors.flax:save_file",
    "transformers.trainer:Trainer._save_checkpoint",
    "transformers.modeling_utils:PreTrainedModel.save_pretrained",
    "lightning.pytorch.trainer.trainer:Trainer.save_checkpoint",
    "pytorch_lightning.trainer.trainer:Trainer.save_checkpoint",
    "deepspeed.runtime.engine:DeepSpeedEngine.save_checkpoint",
    *(
        f"{module}:Model.{method}"
        for module in (
            "keras.src.models.model",
            "keras.src.engine.training",
            "keras.engine.training",
            "tf_keras.src.engine.training",
        )
        for method in ("save", "save_weights", "export")
    ),
    "tensorflow.python.checkpoint.checkpoint:TrackableSaver.save",
    "tensorflow.python.saved_model.save:save_and_return_nodes",
    "tensorflow.python.training.saver:Saver.save",
    "orbax.checkpoint:CheckpointManager.save",
    "orbax.checkpoint:Checkpointer.save",
    "orbax.checkpoint:AsyncCheckpointer.save",
    "flax.training.checkpoints:save_checkpoint",
)
# Python's audit events that destroy a file, each with the argument that names it.
_DESTROYS = {"open": 0, "os.remove": 0, "os.truncate": 0, "os.rename": 1, "shutil.rmtree": 0}


def _is_users(path: Path, began_s: float) -> bool:
    """Whether it was there before `try` began, and is no cache."""
    caches = (".cache", ".triton", "__pycache__", "torchinductor_")
    if any(part.startswith(caches) for part in path.absolute().parts):
        return False
    return (path.is_file() or path.is_dir()) and path.stat().st_mtime < began_s


def watch_saving(patcher: Patcher, began_s: float, on_saving: Callable[[str], None]) -> None:
    """`on_saving` gets what completes "the program was about to"."""

    def watched(function: Any, _: str) -> Any:
        @functools.wraps(function)
        def tell_first(*args: Any, **kwargs: Any) -> Any:
            if not any(hasattr(each, "getbuffer") for each in args[1:2]):  # As io.BytesIO has.
                on_saving("save")
            return function(*args, **kwargs)

        return tell_first

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _DESTROYS or (event == "open" and not arguments[2] & os.O_TRUNC):
            return
        path = arguments[_DESTROYS[event]]
        if not isinstance(path, int) and _is_users(Path(os.fsdecode(path)), began_s):
            on_saving(f"replace {os.fsdecode(path)}")

    for call in _SAVERS:
        patch_call(patcher, call, watched)
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(audit)
