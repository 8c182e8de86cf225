"""Keeps what a trial computes, without making it wait for its device."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from .patching import Patcher

# Training is chaotic: over more steps, rounding alone takes two runs apart.
_MOST_STEPS = 50
_MOST_LEAVES = 64


def fix_seeds(patcher: Patcher, seed: int) -> None:
    patcher.after_import("random", lambda module: module.seed(seed))
    patcher.after_import("numpy.random", lambda module: module.seed(seed))
    patcher.after_import("torch", lambda module: module.manual_seed(seed))
    patcher.after_import("tensorflow", lambda module: _seed_tensorflow(module, seed))


def _seed_tensorflow(tf: Any, seed: int) -> None:
    tf.compat.v1.set_random_seed(seed)
    # Once seeded, each eager random op draws a seed of its own, for which TensorFlow builds a new
    # kernel in most of a millisecond. With one seed, they share a kernel as they did unseeded.
    context = sys.modules["tensorflow.python.eager.context"].context()
    context._rng = SimpleNamespace(randint=lambda *_: 1)


def _floats_in(result: Any) -> Iterator[Any]:
    """The shallowest first, but a "loss" before all."""
    pending = [result]
    for each in itertools.islice(pending, _MOST_LEAVES):
        if isinstance(each, Mapping):
            pending.extend([each["loss"]] if "loss" in each else each.values())
        elif isinstance(each, (tuple, list)):
            pending.extend(each[:_MOST_LEAVES])
        elif isinstance(each, float) or "float" in str(getattr(each, "dtype", "")):
            yield each.detach() if hasattr(each, "detach") else each


def _is_scalar(value: Any) -> bool:
    return all(size == 1 for size in getattr(value, "shape", ()))


def _mean_size(array: Any) -> Any:
    sizes = abs(array)
    return sizes.mean() if hasattr(sizes, "mean") else sys.modules["tensorflow"].reduce_mean(sizes)


class Losses:
    """Its series are those of src/app/trial/losses.h."""

    def __init__(self) -> None:
        self._series: dict[str, dict[int, Any]] = {}

    def add_differentiated(self, value: Any) -> None:
        seen = self._series.setdefault("differentiated", {})
        if len(seen) < _MOST_STEPS:
            for loss in itertools.islice(filter(_is_scalar, _floats_in(value)), 1):
                seen[len(seen)] = loss

    def add_result(self, step: int, result: Any, is_timed: bool) -> None:
        floats = list(_floats_in(result)) if step <= _MOST_STEPS else []
        for loss in itertools.islice(filter(_is_scalar, floats), 1):
            self._series.setdefault("returned", {})[step] = loss
        if floats and not is_timed and "returned" not in self._series:
            self._series.setdefault("output", {})[step] = _mean_size(floats[0])

    def rows(self) -> Iterator[list[Any]]:
        for name, values in self._series.items():
            row: list[Any] = [name]
            for step, value in values.items():
                with contextlib.suppress(Exception):  # JAX deletes an array that is donated.
                    row += [step, float(value)]
            yield row
