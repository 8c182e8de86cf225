"""Says where a stack is, in the program's own terms."""

from __future__ import annotations

import functools
import os
import re
import sys
import sysconfig
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from .own_track import Remark

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
_GENERATED = re.compile(r"^<(?!ipython-input|stdin>)|/torchinductor_|/__autograph_generated")
_FRAMEWORKS = ("torch", "jax", "tensorflow", "keras")
_TRAINING_LIBRARY = re.compile(
    r"(torch|safetensors|transformers|accelerate|deepspeed|(pytorch_)?lightning|(tf_)?keras"
    r"|tensorflow|orbax|flax)/"
)
_SAVES = re.compile(r"_?save(_(checkpoint|file|model|weights|pretrained|state))?")
_EVALUATES = re.compile(r"(run_|do_)?(eval|evaluate|evaluation|validate|validation)(_\w+)?")
_LOOPS = {
    "transformers/trainer.py": "Trainer",
    "lightning/pytorch/trainer/trainer.py": "Lightning",
    "pytorch_lightning/trainer/trainer.py": "Lightning",
}


class Function(NamedTuple):
    file: str  # Short: from the folder that the program or the library lies in.
    is_own: bool  # The program's, and no library's.
    phase: str


def _below(path: str, folders: list[str]) -> str | None:
    inside = [folder for folder in folders if folder and path.startswith(folder.rstrip("/") + "/")]
    return os.path.relpath(path, max(inside, key=len)) if inside else None


@functools.lru_cache(maxsize=1 << 12)
def place_of(path: str) -> tuple[str, bool]:
    """The file's short name, and whether it is the program's own: by where it is installed."""
    if _GENERATED.search(path):
        return path, False
    if path.startswith("<"):
        return path, True
    path = os.path.normpath(Path(path).absolute())
    if _INSTALLED.match(path):
        return _INSTALLED.sub("", path), False
    # A framework can also run from a checkout, and these hooks do from a temporary folder.
    packages = [getattr(sys.modules.get(name), "__file__", None) for name in _FRAMEWORKS]
    for folder in [Path(each).parent for each in (*packages, __file__) if each]:
        if path.startswith(f"{folder}/"):
            return os.path.relpath(path, folder.parent), False
    library = _below(path, [sysconfig.get_path(name) for name in ("stdlib", "scripts")])
    if library is not None:
        return library, False
    return _below(path, [str(Path.cwd())]) or _below(path, sys.path[:1]) or path, True


@functools.lru_cache(maxsize=1 << 14)
def _function(path: str, name: str) -> Function:
    file, is_own = place_of(path)
    phase = ""
    if _TRAINING_LIBRARY.match(file) and not is_own:
        if _SAVES.fullmatch(name):
            phase = "checkpoint"
        elif name == "evaluate" or (file.endswith("/evaluation_loop.py") and name == "run"):
            phase = "evaluation"
    elif is_own and _EVALUATES.fullmatch(name):
        phase = "evaluation"
    return Function(file, is_own, phase)


class StackReader:
    def __init__(self) -> None:
        self.loop = ""  # The library that runs the program's steps, if one is seen.

    def read(self, frame: FrameType | None, cause: str) -> Remark:
        """`detail` has the library function that the line called, and the one that was running."""
        source = name = phase = ""
        called: list[tuple[str, str]] = []
        while frame is not None:
            code = frame.f_code
            function = _function(code.co_filename, code.co_name)
            phase = function.phase or phase
            if function.phase == "checkpoint":
                source = ""  # The line that saves says more than one that the saving calls back.
            if not function.is_own:
                self.loop = _LOOPS.get(function.file, self.loop)
                if not source:
                    called[1:] = [(function.file, code.co_name)]
            elif not source:
                source, name = f"{function.file}:{frame.f_lineno}", code.co_name
            elif name in ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>"):
                name = code.co_name
            frame = frame.f_back
        detail = " > ".join(f"{file}: {function}" for file, function in reversed(called))
        return Remark(cause, source, name, phase, detail)
