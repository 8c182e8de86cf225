"""Decides which of a program's calls end a step."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from .profiler import Profiler

# A program that makes a new function or module for every call must not grow without bound.
_MOST_KEYS = 10_000


class Weight(IntEnum):
    """How sure it is that a call is the program's step. The heaviest kind seen wins."""

    NONE = 0
    HINT = 1  # Reading a batch, a forward pass of a model in training, a call off the main thread.
    CALL = 2
    GRADIENT = 3
    UPDATE = 4


@dataclass
class Call:
    profiler: Profiler
    name: str
    key: Hashable  # The same for every call of one function.
    weight: Weight
    # May turn out to be only a part of a step, as a forward pass is.
    partial: bool = False
    # Starts where its step starts, so nothing before it belongs to that step.
    whole: bool = False
    # Adds to a graph and computes nothing yet.
    traced: bool = False
    # A forward pass within generate(), as "prefill toks=384". A window opens only at a request.
    pass_name: str = ""
    is_module: bool = False  # One of PyTorch's.
    loss: Any = None  # What it differentiates.
    # From the steps before it to those so far, if it may run several.
    count_steps: Callable[[int], int] | None = None


class StepFinder:
    """The leader is the most frequent of the heaviest calls. Each of its returns ends a step."""

    def __init__(self) -> None:
        self.weight = Weight.NONE
        self.leader: Hashable = None
        self.name = ""
        self._returns: dict[Hashable, int] = {}
        self._learnt: dict[Hashable, Weight] = {}

    @property
    def count(self) -> int:
        return self._returns.get(self.leader, 0)

    def learn(self, call: Call, weight: Weight) -> None:
        """A compiled function shows what it does only once, while it is traced."""
        if len(self._learnt) < _MOST_KEYS:
            self._learnt[call.key] = weight
        call.weight = weight

    def recall(self, call: Call) -> None:
        call.weight = max(call.weight, self._learnt.get(call.key, Weight.NONE))

    def outranked_by(self, call: Call) -> bool:
        """Starts afresh if the call is the heaviest so far."""
        if call.weight <= self.weight:
            return False
        self.weight, self.leader, self.name = call.weight, None, call.name
        self._returns.clear()
        return True

    def leads_after_return(self, call: Call) -> bool:
        if call.weight < self.weight:
            return False
        if call.key not in self._returns and len(self._returns) >= _MOST_KEYS:
            self._returns = {self.leader: self.count}
        returns = self._returns[call.key] = self._returns.get(call.key, 0) + 1
        if returns > self.count:
            self.leader, self.name = call.key, call.name
        return self.leader == call.key
