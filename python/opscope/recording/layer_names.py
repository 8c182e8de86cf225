"""Names each of PyTorch's modules by its path in the model."""

from __future__ import annotations

import itertools
import weakref
from types import FrameType
from typing import Any


class LayerNames:
    def __init__(self, module_class: type) -> None:
        self._module_class = module_class
        # By id, as a module need not be hashable. Each entry goes when its module does.
        self._names: dict[int, tuple[weakref.ref[Any], str]] = {}
        self._models: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

    def known(self, module: Any) -> str | None:
        entry = self._names.get(id(module))
        return entry[1] if entry else None

    def path_of(self, module: Any) -> str:
        return (self.known(module) or "").split(" ", 2)[-1]

    def modules(self) -> list[Any]:
        return [reference() for reference, _ in list(self._names.values())]

    def learn(self, module: Any, caller: FrameType | None, is_nested: bool) -> str:
        """The span's name, for a module that is not known yet."""
        # A method such as Lightning's training_step calls layers of a model that is never called.
        owner = None if is_nested else _self_in(caller)
        if isinstance(owner, self._module_class) and self.known(owner) is None:
            self._add_model(owner)
        if self.known(module) is None and not is_nested:
            self._add_model(module)
        return self.known(module) or f"nn.Module: {type(module).__name__} {type(module).__name__}"

    def _add_model(self, model: Any) -> None:
        kind = _type_of(model)
        names = (kind if copy == 0 else f"{kind}_{copy}" for copy in itertools.count())
        name = next(each for each in names if each not in self._models)
        is_first = not any(
            next(other.children(), None) is not None for other in self._models.values()
        )
        self._models[name] = model
        for path, layer in model.named_modules():
            full = name if not path else path if is_first else f"{name}.{path}"
            key = id(layer)
            if key not in self._names:
                forget = weakref.ref(layer, lambda _, key=key: self._names.pop(key, None))  # type: ignore[misc]
                self._names[key] = forget, f"nn.Module: {_type_of(layer)} {full}"


def _type_of(module: Any) -> str:
    """What torch.compile has wrapped goes by its own class."""
    return type(module._modules.get("_orig_mod", module)).__name__


def _self_in(frame: FrameType | None) -> Any:
    if frame is None or frame.f_code.co_varnames[:1] != ("self",):
        return None
    return frame.f_locals.get("self")
