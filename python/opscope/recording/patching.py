"""Patches a module once the program imports it. Importing it ourselves would run ahead of the
program's own settings, such as os.environ["CUDA_VISIBLE_DEVICES"]."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .recorder import Recorder
from .steps import Call


class _NotifyingLoader:
    def __init__(self, loader: Any, notify: Callable[[ModuleType], None]) -> None:
        self._loader, self._notify = loader, notify

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._notify(module)


class Patcher:
    """An import finder that finds nothing by itself."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._patches: dict[str, list[Callable[[Any], None]]] = {}
        self._finding: set[str] = set()
        sys.meta_path.insert(0, self)

    def after_import(self, name: str, patch: Callable[[Any], None]) -> None:
        self._patches.setdefault(name, []).append(patch)
        if name in sys.modules:
            self._apply(name, sys.modules[name])

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self._patches or name in self._finding:
            return None
        # Another tool's finder may work as this one does, and ask it in turn.
        self._finding.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            specs = (finder.find_spec(name, path, target) for finder in finders)
            spec = next((spec for spec in specs if spec is not None), None)
        finally:
            self._finding.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            loader: Any = _NotifyingLoader(spec.loader, functools.partial(self._apply, name))
            spec.loader = loader
        return spec

    def _apply(self, name: str, module: ModuleType) -> None:
        for patch in self._patches.pop(name, []):
            try:
                patch(module)
            except Exception as error:
                self._recorder.fail(error)


def defined_in(module: Any, name: str) -> Any:
    """The class, unless this version of the module lacks it or only passes it on."""
    found = vars(module).get(name)
    home = getattr(found, "__module__", "").replace("tensorflow_core", "tensorflow")
    return found if home == module.__name__.replace("tensorflow_core", "tensorflow") else None


def patch_call(patcher: Patcher, call: str, wrap: Callable[[Any, str], Any]) -> None:
    """`call` is "module:Class.method". `wrap` gets the function, and its owner's name."""
    module_name, _, path = call.partition(":")
    owner_name, _, name = path.rpartition(".")

    def patch(module: Any) -> None:
        owner = getattr(module, owner_name, None) if owner_name else module
        # In the class that defines it, or Keras would take it for an override.
        owner = next((each for each in getattr(owner, "__mro__", ()) if name in vars(each)), owner)
        if hasattr(owner, name):
            setattr(owner, name, wrap(getattr(owner, name), owner_name))

    patcher.after_import(module_name, patch)


def watched(
    recorder: Recorder, function: Callable[..., Any], describe: Callable[..., Call | None]
) -> Callable[..., Any]:
    """The function, reporting each call that `describe` makes something of."""

    @functools.wraps(function)
    def report(*args: Any, **kwargs: Any) -> Any:
        call = None
        if recorder.active:
            try:
                call = describe(*args, **kwargs)
            except Exception:  # Most likely wrong arguments, which the function will explain.
                call = None
        return recorder.run(call, function, args, kwargs)

    return report


def watch(recorder: Recorder, owner: Any, name: str, describe: Callable[..., Call | None]) -> None:
    if hasattr(owner, name):
        setattr(owner, name, watched(recorder, getattr(owner, name), describe))


def before(owner: Any, name: str, action: Callable[[], None]) -> None:
    function = getattr(owner, name)

    @functools.wraps(function)
    def act_first(*args: Any, **kwargs: Any) -> Any:
        action()
        return function(*args, **kwargs)

    setattr(owner, name, act_first)


def after_first_call(owner: Any, name: str, action: Callable[[], None]) -> None:
    function = getattr(owner, name)

    @functools.wraps(function)
    def act_once(*args: Any, **kwargs: Any) -> Any:
        setattr(owner, name, function)
        result = function(*args, **kwargs)
        action()
        return result

    setattr(owner, name, act_once)


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def key_of(function: Any) -> Any:
    """The same for a lambda that a loop makes anew each time."""
    while isinstance(function, functools.partial):
        function = function.func
    return name_of(function), id(getattr(function, "__code__", function))
