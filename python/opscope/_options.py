"""Keyword arguments as the command line's flags."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Union

from .errors import Error

PathLike = Union[str, "os.PathLike[str]"]


class Options(TypedDict, total=False):
    """What every analysis takes."""

    hosts: str | Iterable[str] | None
    ranks: int | str | Iterable[int] | None
    devices: int | str | Iterable[int | str] | None
    steps: int | str | range | None
    match: str | None
    table: str | None
    top: int | None
    threads: int | None


def _steps(steps: Any) -> str:
    if isinstance(steps, range) and steps and steps.step == 1:
        return f"{steps[0]}:{steps[-1]}"
    if isinstance(steps, Iterable) and not isinstance(steps, str):
        raise Error(f'steps takes a number, a range or text such as "3:7", not {steps!r}.')
    return str(steps)


def _text(name: str, value: Any) -> str:
    if name == "steps":
        return _steps(value)
    if isinstance(value, (str, bytes, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, Mapping):  # Shapes by name.
        return ",".join(f"{key}={'x'.join(map(str, shape))}" for key, shape in value.items())
    return ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)


def yes_or_no(value: bool | None) -> str | None:
    return ("yes" if value else "no") if isinstance(value, bool) else value


def flags_for(options: Mapping[str, Any]) -> list[str]:
    """None and False leave a flag out, and True is a switch."""
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            text = _text(name, value)
            if not text:  # An empty list of ranks must not pass for all of them.
                raise Error(f"{name} is empty. Leave it out, or give None.")
            flags.append(f"{flag}={text}")
    return flags
