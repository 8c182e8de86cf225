"""Counts the tensors that a program holds, with what each is for.

A profiler sees only what is allocated while it runs, and never why.
src/import/memory/sightings.cc reads these remarks.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import itertools
import operator
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from .layer_names import LayerNames
from .own_track import Remark

# The rest are added up. A data set can be a list of a million small tensors.
_MOST_TENSORS = 20_000


class Sighting(NamedTuple):
    size: int  # In bytes.
    device: str
    role: str = "unknown"
    layer: str = ""
    type: str = ""
    address: int | None = None

    def remark(self) -> Remark:
        place = f"{self.device} {self.size} {self.address or ''}"
        return Remark("tensor", self.layer, self.type, self.role, place)


def remarks_of(sightings: Iterable[Sighting]) -> list[Remark]:
    ranked = sorted(sightings, key=lambda each: (each.role == "unknown", -each.size))
    rest: dict[str, int] = {}
    for each in ranked[_MOST_TENSORS:]:
        rest[each.device] = rest.get(each.device, 0) + each.size
    sums = [Sighting(size, device) for device, size in rest.items()]
    return [each.remark() for each in ranked[:_MOST_TENSORS] + sums if each.size > 0]


def _objects(is_wanted: Callable[[type], bool]) -> list[Any]:
    """It looks at types alone, since an object's own attributes can run any code."""
    objects = gc.get_objects()
    wanted = {
        id(kind) for kind in {id(k): k for k in map(type, objects)}.values() if is_wanted(kind)
    }
    return list(itertools.compress(objects, map(wanted.__contains__, map(id, map(type, objects)))))


def _comes_from(kind: type, module: str, names: tuple[str, ...] = ()) -> bool:
    return any(
        module in str(vars(base).get("__module__")) and (not names or base.__name__ in names)
        for base in kind.__mro__
    )


def _is_keras_optimizer(kind: type) -> bool:
    return _comes_from(kind, "keras", ("BaseOptimizer", "_BaseOptimizer", "OptimizerV2"))


def _keras_state(objects: list[Any]) -> Iterator[Any]:
    """The framework's own variables that Keras's optimizers hold."""
    for each in objects:
        if _is_keras_optimizer(type(each)):
            variables = each.variables if isinstance(each.variables, list) else each.variables()
            yield from (getattr(variable, "_value", variable) for variable in variables)


def _type_of(dtype: Any, shape: Iterable[int]) -> str:
    name = str(getattr(dtype, "name", dtype)).replace("torch.", "")
    return f"{name}[{','.join(map(str, shape))}]"


class TorchCensus:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self.layers = LayerNames(torch.nn.Module)
        # With the layers, these are found even after gc.freeze().
        self.optimizers: weakref.WeakSet[Any] = weakref.WeakSet()

    def sightings_of(self, value: Any, role: str, layer: str = "") -> Iterator[Sighting]:
        torch = self._torch
        if type(value) not in (torch.Tensor, torch.nn.Parameter):
            # A DTensor or a quantised weight holds plain tensors.
            if issubclass(type(value), torch.Tensor) and hasattr(type(value), "__tensor_flatten__"):
                for name in value.__tensor_flatten__()[0]:
                    yield from self.sightings_of(getattr(value, name), role, layer)
            return
        if value.device.type not in ("cpu", "cuda"):
            return
        with contextlib.suppress(RuntimeError):  # A sparse or a traced tensor has no storage.
            storage = value.untyped_storage()
            is_whole = storage.nbytes() == value.numel() * value.element_size()
            # A batch that is a view of the data set is not all of it.
            if is_whole or role != "inputs":
                device = f"GPU:{value.device.index}" if value.is_cuda else "CPU:0"
                kind = _type_of(value.dtype, value.shape) if is_whole else ""
                yield Sighting(storage.nbytes(), device, role, layer, kind, storage.data_ptr())

    def count(self) -> list[Sighting]:
        torch = self._torch
        kinds = (torch.Tensor, torch.nn.Module, torch.optim.Optimizer)
        objects = _objects(
            lambda kind: (
                issubclass(kind, kinds)
                or _is_keras_optimizer(kind)
                or _comes_from(kind, "transformers.cache_utils")
            )
        )
        objects += [*self.layers.modules(), *self.optimizers]
        found: dict[object, Sighting] = {}
        with torch._C.DisableTorchFunction():
            for value, role, layer in self._roles(objects):
                for each in self.sightings_of(value, role, layer):
                    found.setdefault((each.device, each.address), each)
            return [*found.values(), *self._buckets(objects)]

    def _roles(self, objects: list[Any]) -> Iterator[tuple[Any, str, str]]:
        """The first role that a tensor is given holds."""
        torch = self._torch
        yield from ((value, "optimizer", "") for value in _keras_state(objects))
        layers: dict[int, str] = {}
        for module in (each for each in objects if issubclass(type(each), torch.nn.Module)):
            layer, state = self.layers.path_of(module), vars(module)
            for weight in state.get("_parameters", {}).values():
                layers.setdefault(id(weight), layer)
                yield from (
                    (weight, "weights", layer),
                    (getattr(weight, "grad", None), "gradients", layer),
                )
            yield from ((each, "weights", layer) for each in state.get("_buffers", {}).values())
        for each in objects:
            if issubclass(type(each), torch.optim.Optimizer):
                for group in vars(each).get("param_groups", ()):
                    for weight in group["params"]:
                        yield from ((weight, "weights", ""), (weight.grad, "gradients", ""))
                for weight, state in list(vars(each).get("state", {}).items()):
                    values = state.values() if isinstance(state, dict) else ()
                    yield from (
                        (value, "optimizer", layers.get(id(weight), "")) for value in values
                    )
            elif _comes_from(type(each), "transformers.cache_utils"):
                yield from ((value, "cache", "") for value in vars(each).values())
        yield from ((each, "unknown", "") for each in objects)

    def _buckets(self, objects: list[Any]) -> Iterator[Sighting]:
        """DDP keeps a second copy of the gradients, which Python cannot see."""
        kind = self._torch.nn.parallel.DistributedDataParallel
        for model in {id(each): each for each in objects if issubclass(type(each), kind)}.values():
            if not vars(model).get("gradient_as_bucket_view", True):
                for weight in (each for each in model.parameters() if each.requires_grad):
                    for seen in self.sightings_of(weight, "gradients"):
                        yield seen._replace(address=None, type="")


def count_tensorflow() -> Iterator[Sighting]:
    variable = sys.modules["tensorflow.python.ops.resource_variable_ops"].ResourceVariable
    objects = _objects(lambda kind: kind is variable or _is_keras_optimizer(kind))
    state = {id(each) for each in _keras_state(objects)}
    for each in objects:
        if type(each) is variable and each.shape.is_fully_defined():
            size = each.shape.num_elements() * each.dtype.size
            device = ":".join(each.device.split(":")[-2:]) or "CPU:0"
            role = "optimizer" if id(each) in state else "weights"
            layer = "" if id(each) in state else each._handle_name.rpartition("/")[0]
            yield Sighting(size, device, role, layer, _type_of(each.dtype, each.shape))


def count_jax() -> Iterator[Sighting]:
    """On the first device, which stands for all."""
    jax: Any = sys.modules["jax"]
    first = jax.local_devices()[0]
    device = "CPU:0" if first.platform == "cpu" else f"{first.platform.upper()}:0"
    states = _objects(lambda kind: issubclass(kind, tuple) and _comes_from(kind, "optax"))
    state = {id(leaf) for leaf in jax.tree_util.tree_leaves(states)}
    for each in jax.live_arrays():
        if first in each.sharding.device_set:
            shape = each.sharding.shard_shape(each.shape)
            size = functools.reduce(operator.mul, shape, 1) * each.dtype.itemsize
            role = "optimizer" if id(each) in state else "unknown"
            yield Sighting(size, device, role, "", _type_of(each.dtype, shape))
