"""Says which argument made a compiled function compile again."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

from .own_track import Remark
from .recorder import Recorder
from .stacks import StackReader

_MOST_FUNCTIONS = 1000
_DEEPEST = 8


def _leaves(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Tensors by their type and shape, and plain values as they are."""
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        yield path, f"{getattr(value.dtype, 'name', value.dtype)}{list(value.shape)}"
    elif isinstance(value, (bool, int, float, str, type(None))):
        yield path, repr(value)[:40]
    elif depth < _DEEPEST and isinstance(value, (Mapping, list, tuple)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(f"{path}[{key!r}]", item, depth + 1)


def _difference(before: dict[str, str], after: dict[str, str]) -> Remark | None:
    changed = [path for path in after if before.get(path) != after[path]]
    # A plain value may be traced, and so change freely. A shape never is.
    sizes = [path for path in changed if after[path].endswith("]") and path in before]
    if not changed:
        return None
    path = (sizes or changed)[0]
    detail = f"the argument {path} went from {before.get(path, 'nothing')} to {after[path]}"
    return Remark("new-shape" if sizes else "recompile", detail=detail)


class Signatures:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._last: dict[Hashable, tuple[int, dict[str, str]]] = {}

    def watched(
        self, function: Callable[..., Any], body: Any, key: Hashable, count: Callable[[], int]
    ) -> Callable[..., Any]:
        """`count` says how often the function has been compiled."""

        def compare(*args: Any, **kwargs: Any) -> Any:
            if not self._recorder.recording:
                return function(*args, **kwargs)
            compiled = count()
            result = function(*args, **kwargs)
            if count() > compiled:
                with contextlib.suppress(Exception):
                    self._note(body, key, id(count.__self__), args, kwargs)  # type: ignore[attr-defined]
            return result

        return compare

    def _note(self, body: Any, key: Hashable, owner: int, args: Any, kwargs: Any) -> None:
        given = inspect.signature(body).bind_partial(*args, **kwargs).arguments
        leaves = dict(leaf for name, value in given.items() for leaf in _leaves(name, value))
        last = self._last.get(key)
        if len(self._last) < _MOST_FUNCTIONS or last is not None:
            self._last[key] = owner, leaves
        if last is None:
            return
        remark = _difference(last[1], leaves)
        if remark is None and owner != last[0]:
            remark = Remark("recompile", detail="the function is wrapped anew for each call")
        if remark is not None:
            source = StackReader().read(sys._getframe(), "").source
            self._recorder.remark(remark._replace(source=source))
