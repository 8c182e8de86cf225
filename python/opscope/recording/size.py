"""Bounds a take's size. No profiler tells it, so the process's growth has to hint at it."""

from __future__ import annotations

import contextlib
import re
import resource
from pathlib import Path

from .profiler import Profiler

# Each control group's limit, and its statistics. Cached files are left out, as they give way.
_GROUP_FILES = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)
_OWN_PAGES = Path("/proc/self/statm")
_GROUPS = Path("/sys/fs/cgroup")
_LEAST_BYTES = 4 << 20
# Compiling alone can take a gigabyte.
_MOST_OVERSHOOT = 32


def _number(path: Path, name: str) -> int:
    found = re.search(rf"^{name}\s*(\d+)", path.read_text(), re.MULTILINE)
    if found is None:
        raise OSError(f"{path} has no {name}")
    return int(found[1])


def _mapped_and_private_bytes() -> tuple[int, int]:
    with contextlib.suppress(OSError), _OWN_PAGES.open("rb", buffering=0) as pages:
        mapped, resident, shared = map(int, pages.read().split()[:3])
        return mapped * resource.getpagesize(), (resident - shared) * resource.getpagesize()
    return 0, 0


def _free_bytes() -> float:
    rooms = [float("inf")]
    with contextlib.suppress(OSError):
        rooms.append(_number(Path("/proc/meminfo"), "MemAvailable:") << 10)
    for limit, statistics, used in _GROUP_FILES:
        with contextlib.suppress(OSError):
            rooms.append(_number(_GROUPS / limit, "") - _number(_GROUPS / statistics, used))
    for kind, used_bytes in zip(
        (resource.RLIMIT_AS, resource.RLIMIT_DATA), _mapped_and_private_bytes()
    ):
        most = resource.getrlimit(kind)[0]
        if most != resource.RLIM_INFINITY:
            rooms.append(most - used_bytes)
    return min(rooms)


class SizeLimit:
    def __init__(self, profiler: Profiler, most_bytes: int) -> None:
        self._profiler, self._most_bytes = profiler, most_bytes
        self._allow(most_bytes)

    @property
    def may_be_reached(self) -> bool:
        return _mapped_and_private_bytes()[1] > self._threshold

    @property
    def cannot_wait(self) -> bool:
        """For a moment at which the real size can be looked at."""
        return _mapped_and_private_bytes()[1] > self._last_threshold

    def is_reached_by(self, saved_bytes: int) -> bool:
        """If not, it was the program that grew, and growth counts anew from here."""
        self._allow(self._most_bytes - saved_bytes)
        return saved_bytes > self._most_bytes * 3 / 4

    def _allow(self, saved_bytes: int) -> None:
        # The stop may take half of the memory that is free.
        affordable = max(_free_bytes() / 2 / self._profiler.stopping_cost, _LEAST_BYTES)
        now, cost = _mapped_and_private_bytes()[1], self._profiler.running_cost
        self._threshold = now + min(saved_bytes, affordable) * cost
        self._last_threshold = now + min(saved_bytes * _MOST_OVERSHOOT, affordable) * cost
