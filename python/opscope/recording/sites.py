"""Finds the lines of the program at which an edit could be pasted."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from .stacks import place_of

_PASSES_ALL_ON = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


class Site(NamedTuple):
    frame: FrameType
    line: int
    loop: ast.stmt | None = None  # The one that begins there.

    def __str__(self) -> str:
        return f"{place_of(self.frame.f_code.co_filename)[0]}:{self.line}"

    def variables(self) -> dict[str, Any]:
        return {**self.frame.f_globals, **self.frame.f_locals}

    def assigns(self, name: str) -> bool:
        """Whether the name gets its value only inside the loop."""
        nodes = ast.walk(self.loop) if self.loop else ()
        stored = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        return any(node.id == name.partition(".")[0] for node in stored)


def _frames() -> Iterator[tuple[FrameType, bool]]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame, place_of(frame.f_code.co_filename)[1]
        frame = frame.f_back


def own_frames() -> list[FrameType]:
    """The outermost first."""
    return [frame for frame, is_own in _frames() if is_own][::-1]


def direct_caller() -> FrameType | None:
    """The program's frame, unless a library makes this call. Decorators do not count."""
    for frame, is_own in _frames():
        if is_own:
            return frame
        is_ours = frame.f_globals.get("__package__") == __package__
        if not is_ours and frame.f_code.co_flags & _PASSES_ALL_ON != _PASSES_ALL_ON:
            break
    return None


@functools.lru_cache(maxsize=None)
def _statements_around(path: str, line: int) -> list[ast.stmt]:
    """The outermost first, from the function that the line is in."""
    around: list[ast.stmt] = []
    for node in ast.walk(ast.parse("".join(linecache.getlines(path)))):
        if isinstance(node, ast.stmt) and node.lineno <= line <= _last_line(node):
            around = [] if isinstance(node, ast.FunctionDef) else [*around, node]
    return around


def _last_line(node: ast.AST) -> int:
    lines = (getattr(each, "lineno", 0) for each in ast.walk(node))
    return getattr(node, "end_lineno", None) or max(lines)


def statement_of(frame: FrameType) -> Site:
    around = _statements_around(frame.f_code.co_filename, frame.f_lineno)
    return Site(frame, around[-1].lineno if around else frame.f_lineno)


def _loops_of(frame: FrameType) -> list[Site]:
    around = _statements_around(frame.f_code.co_filename, frame.f_lineno)
    return [Site(frame, n.lineno, n) for n in around if isinstance(n, (ast.For, ast.While))]


def loop_sites() -> list[Site]:
    """The program's loops around this call, the outermost first. Or else its call of a fit()."""
    frames = own_frames()
    loops = [site for frame in frames for site in _loops_of(frame)]
    return loops or [statement_of(frame) for frame in frames[-1:]]


def step_function() -> tuple[Site, str, FrameType] | None:
    """The module's function that a loop calls: the line after it, its name, and its caller."""
    frames = own_frames()
    for caller, frame in list(zip(frames, frames[1:]))[::-1]:
        code = frame.f_code
        if not _loops_of(caller):
            continue
        if getattr(frame.f_globals.get(code.co_name), "__code__", None) is not code:
            return None
        for node in ast.parse("".join(linecache.getlines(code.co_filename))).body:
            if node.lineno <= frame.f_lineno <= _last_line(node):
                return Site(frame, _last_line(node) + 1), code.co_name, caller
    return None


def model_at(site: Site) -> tuple[str, Any]:
    """The largest PyTorch module that has a name there."""
    variables = site.variables()
    own = getattr(variables.get("self"), "__dict__", {})
    members = {**own, **own.get("_modules", {})}
    variables.update({f"self.{name}": value for name, value in members.items()})
    module: Any = getattr(sys.modules.get("torch.nn"), "Module", ())
    models = [each for each in variables.items() if issubclass(type(each[1]), module)]
    return max(
        models,
        key=lambda each: sum(p.numel() for p in each[1].parameters() if p.requires_grad),
        default=("", None),
    )
