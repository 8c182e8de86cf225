"""Where the program is."""

# Importing pathlib would take longer than the rest of the wheel's command.
# ruff: noqa: PTH100, PTH113, PTH118, PTH120

from __future__ import annotations

import os

from .errors import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path


def program_name() -> str:
    """$OPSCOPE_PROGRAM, or else the one inside this package."""
    named = os.environ.get("OPSCOPE_PROGRAM")
    path = os.path.abspath(named or os.path.join(os.path.dirname(__file__), "bin", "opscope"))
    if os.path.isfile(path) and os.access(path, os.X_OK):
        return path
    if named:
        raise Error(f"OPSCOPE_PROGRAM names {path}, which is not a program.")
    raise Error(
        f"the program is missing from {os.path.dirname(path)}.\n"
        "Install opscope's wheel, or set OPSCOPE_PROGRAM to a build of it."
    )


def program() -> Path:
    from pathlib import Path

    return Path(program_name())
