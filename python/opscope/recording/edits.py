"""Applies the edits of src/features/fixes/, as if their code were pasted into the program."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .patching import Patcher, patch_call
from .sites import (
    Site,
    direct_caller,
    loop_sites,
    model_at,
    own_frames,
    statement_of,
    step_function,
)


@dataclass
class Edit:
    framework: str
    form: str
    code: str
    when: str
    calls: str
    site: str  # Where to apply it. Empty while the program is only surveyed.
    # By each place at which it applies: what the program calls the thing, and what `when` gave.
    found: dict[str, tuple[str, Any]] = field(default_factory=dict)

    def applies(self, site: Site | str, name: str = "", variables: Any = ()) -> bool:
        """True if it is to be applied there now."""
        try:
            value = eval(self.when, {**_helpers(), **dict(variables)})
        except Exception:  # An older version lacks that argument, or there is no model.
            return False
        if value:
            self.found[str(site)] = name, value
        return bool(value and self.site)

    def run(self, name: str = "", variables: Any = ()) -> dict[str, Any]:
        names = {**dict(variables), **_helpers()}
        exec(self.code.replace("{name}", name), names)
        return names


def device() -> str:
    """It starts no framework's runtime, which the program may still want to set up."""
    torch, context = sys.modules.get("torch"), sys.modules.get("tensorflow.python.eager.context")
    backends = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", ())
    devices = getattr(context.context_safe(), "_logical_devices", None) if context else None
    has_gpu = (
        (torch is not None and torch.cuda.is_initialized())
        or any(each.device_type == "GPU" for each in devices or ())
        or any(name != "cpu" for name in backends)
    )
    return "cuda" if has_gpu else "cpu"


def _helpers() -> dict[str, Any]:
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    modules = {"torch": "torch", "tf": "tensorflow", "jax": "jax"}
    loaded = {short: sys.modules.get(name) for short, name in modules.items()}
    return {**loaded, "os": os, "cores": max(cores, 1), "device": device()}


def _add_keywords(edit: Edit, call: inspect.BoundArguments, owner: str) -> None:
    frame = direct_caller()
    parameters = call.signature.parameters.items()
    arguments = {**{name: each.default for name, each in parameters}, **call.arguments}
    if frame is None or not edit.applies(Site(frame, frame.f_lineno), owner, arguments):
        return
    tree = ast.parse(edit.code.replace("{name}", owner))
    for keyword in next(n for n in ast.walk(tree) if isinstance(n, ast.Call)).keywords:
        expression = compile(ast.Expression(keyword.value), "<edit>", "eval")
        call.arguments[str(keyword.arg)] = eval(expression, _helpers())


def _replace_argument(edit: Edit, call: inspect.BoundArguments, _: str) -> None:
    frame = direct_caller()
    if frame is None:
        return
    site = statement_of(frame)
    for parameter, value in list(call.arguments.items())[:2]:
        name = next((name for name, each in site.variables().items() if each is value), "ds")
        if edit.applies(site, name, {"it": value}):
            call.arguments[parameter] = edit.run("it", {"it": value})["it"]


def _run_before(edit: Edit, *_: Any) -> None:
    frames = [] if edit.found else own_frames()
    if frames and edit.applies(statement_of(frames[0])):
        edit.run()


_AT_CALLS: dict[str, Callable[[Edit, inspect.BoundArguments, str], None]] = {
    "keywords": _add_keywords,
    "argument": _replace_argument,
    "before_call": _run_before,
}


def _edited(edit: Edit, function: Any, owner: str) -> Any:
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call_edited(*args: Any, **kwargs: Any) -> Any:
        try:
            call = signature.bind(*args, **kwargs)
        except TypeError:
            return function(*args, **kwargs)
        given = dict(call.arguments)
        _AT_CALLS[edit.form](edit, call, owner)
        # The rest goes on as it came, as some decorators take no positional arguments.
        by_position = list(signature.parameters)[: len(args)]
        changed = {k: v for k, v in call.arguments.items() if k not in given or v is not given[k]}
        args = (*(changed.pop(k, v) for k, v in zip(by_position, args)), *args[len(by_position) :])
        return function(*args, **{**kwargs, **changed})

    return call_edited


class Editor:
    def __init__(self, edits: list[Edit]) -> None:
        self.edits = edits
        self._around: contextlib.ExitStack | None = None

    def _of(self, form: str, framework: str) -> list[Edit]:
        return [each for each in self.edits if (each.form, each.framework) == (form, framework)]

    def patch_calls(self, patcher: Patcher) -> None:
        for edit in self.edits:
            for call in edit.calls.split():
                patch_call(patcher, call, functools.partial(_edited, edit))

    def at_loop(self, framework: str) -> None:
        """In a step: surveys the edits that go before its loop, or applies those that are due."""
        for edit in self._of("variable", framework):
            edit.applies("")
        for edit in self._of("before_loop", framework):
            if edit.site and edit.found:
                continue
            edit.found.clear()
            for site in loop_sites():
                if edit.site not in ("", str(site)):
                    continue
                name, model = model_at(site)
                if "{name}" in edit.code and site.assigns(name):
                    continue
                if edit.applies(site, name, {"model": model}):
                    edit.run(name, site.variables())
                if edit.found:
                    break

    def survey_function(self, framework: str) -> str:
        """The name of the function that the loop calls, if an edit could replace it."""
        found = step_function()
        for edit in self._of("step_function", framework):
            edit.found.clear()
            if found:
                edit.applies(*found[:2])
        return found[1] if found else ""

    def replace_function(self, wanted: str, framework: str, watch: Callable[[Any], Any]) -> bool:
        found = step_function()
        if found is None or found[1] != wanted:
            return False
        site, name, caller = found
        function = original = site.frame.f_globals[name]
        for edit in self._of("step_function", framework):
            if edit.applies(site, name):
                function = edit.run("it", {"it": function})["it"]
        for variables in (site.frame.f_globals, caller.f_globals):
            if variables.get(name) is original:
                variables[name] = watch(function)
        return True

    def begin_forward(self, framework: str) -> None:
        if self._around is not None:
            return
        self._around = contextlib.ExitStack()
        for edit in self._of("around_forward", framework):
            frame = direct_caller()
            edit.found.clear()
            if frame is not None and edit.applies(statement_of(frame)):
                self._around.enter_context(eval(edit.code[len("with ") : -1], _helpers()))

    def end_forward(self) -> None:
        around, self._around = self._around, None
        if around is not None:
            around.close()
