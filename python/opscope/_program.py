"""Where the program is."""

from __future__ import annotations

import os
from pathlib import Path

from .errors import Error


def program() -> Path:
    """$OPSCOPE_PROGRAM, or else the one inside this package."""
    named = os.environ.get("OPSCOPE_PROGRAM")
    path = (Path(named) if named else Path(__file__).parent / "bin" / "opscope").absolute()
    if path.is_file() and os.access(path, os.X_OK):
        return path
    if named:
        raise Error(f"OPSCOPE_PROGRAM names {path}, which is not a program.")
    raise Error(
        f"the program is missing from {path.parent}.\n"
        "Install opscope's wheel, or set OPSCOPE_PROGRAM to a build of it."
    )
