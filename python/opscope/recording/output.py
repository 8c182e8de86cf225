"""One process's file in a run's folder."""

from __future__ import annotations

import os
import re
import tempfile
import time
from pathlib import Path

from .profiler import Profiler

_RANK_VARIABLES = ("RANK", "HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")


def rank_of(profiler: Profiler) -> int | None:
    rank = profiler.rank()
    if rank is not None:
        return rank
    values = (os.environ.get(name, "") for name in _RANK_VARIABLES)
    return next((int(value) for value in values if value.isdigit()), None)


class Output:
    def __init__(self, folder: Path, file_name: str = "") -> None:
        """Without a `file_name`, files have the one that their profiler gives."""
        self._folder, self._file_name = folder, file_name
        self._file: Path | None = None
        self._pattern = ""

    def scratch(self) -> Path:
        """Outside the log folder, where TensorBoard would list it as a run."""
        return Path(tempfile.mkdtemp(prefix="opscope-"))

    def publish(self, draft: Path, profiler: Profiler) -> Path:
        """Moves the draft into place, whole or not at all, over this process's earlier file."""
        import shutil

        self._folder.mkdir(parents=True, exist_ok=True)
        arriving = self._folder / f".{os.uname().nodename}.{os.getpid()}.tmp"
        try:
            shutil.move(str(draft), str(arriving))
            if self._file is not None and self._pattern == profiler.file_name:
                arriving.replace(self._file)
                return self._file
            earlier, self._file = self._file, self._claim(profiler)
            self._pattern = profiler.file_name
            arriving.replace(self._file)
            if earlier is not None:
                earlier.unlink()
            return self._file
        finally:
            if arriving.exists():
                arriving.unlink()

    def _claim(self, profiler: Profiler) -> Path:
        process = re.sub(r"[^\w.-]", "_", os.uname().nodename)
        rank = rank_of(profiler)
        if rank is not None:
            process += f".rank{rank}"
        now = time.time_ns()

        def named(process: str) -> Path:
            pattern = self._file_name or profiler.file_name
            name = pattern.format(process=process, seconds=now // 10**9, nanoseconds=now)
            return self._folder / name

        path, copy = named(process), 1
        while True:
            try:
                path.touch(exist_ok=False)
                return path
            except FileExistsError:
                copy += 1
                path = named(f"{process}.{copy}")
