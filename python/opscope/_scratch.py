"""Temporary files that do not outlive this process, however it ends."""

from __future__ import annotations

import functools
import os
import secrets
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

# In the background, waits for the end of its input and then removes all that starts with $0.
_SWEEP = 'exec 3<&0; (read -r _ <&3; rm -rf -- "$0"*) &'


@functools.lru_cache(maxsize=None)
def _swept_prefix(parent: str) -> str:
    """A killed process runs no finalizer, but the system closes its end of a pipe."""
    prefix = f"opscope-{secrets.token_hex(4)}-"
    reading, _left_open = os.pipe()
    subprocess.run(
        ["/bin/sh", "-c", _SWEEP, Path(parent, prefix).absolute()],
        stdin=reading,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    os.close(reading)
    return prefix


def _remove_unless_forked(folder: str, process: int) -> None:
    if os.getpid() == process:
        shutil.rmtree(folder, ignore_errors=True)


def scratch_folder(owner: object) -> tuple[Path, Callable[[], object]]:
    """A private folder that goes when `owner` does, and a function that removes it sooner."""
    folder = tempfile.mkdtemp(prefix=_swept_prefix(tempfile.gettempdir()))
    return Path(folder), weakref.finalize(owner, _remove_unless_forked, folder, os.getpid())
