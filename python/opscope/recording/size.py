"""Bounds a take's size. No profiler tells it, so the process's growth has to hint at it."""

from __future__ import annotations

import contextlib
import ctypes
import re
import resource
import time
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
_LOOK_EVERY_S = 0.04
_COUNT_EVERY_S = 0.5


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


class _HeapStatistics(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = (
        ("_", ctypes.c_size_t * 4),
        ("hblkhd", ctypes.c_size_t),
        ("__", ctypes.c_size_t * 5),
    )


def _large_block_bytes() -> int:
    """What malloc has mapped one block at a time: the program's arrays, and never events."""
    with contextlib.suppress(AttributeError):  # Before glibc 2.33.
        return int(ctypes.CFUNCTYPE(_HeapStatistics)(("mallinfo2", ctypes.CDLL(None)))().hblkhd)
    return 0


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
        self._was_below_at_s = time.monotonic()
        self._allow(most_bytes)

    @property
    def may_be_reached(self) -> bool:
        # A step can be shorter than a look takes.
        if time.monotonic() - self._was_below_at_s < _LOOK_EVERY_S:
            return False
        if self._has_grown_by(self._allowance):
            return True
        self._was_below_at_s = time.monotonic()
        return False

    @property
    def cannot_wait(self) -> bool:
        """Whether it has grown too far to wait for a moment at which it can pause."""
        return self._has_grown_by(self._last_allowance)

    def is_reached_by(self, saved_bytes: int) -> bool:
        """If not, it was the program that grew, and growth counts anew from here."""
        self._allow(self._most_bytes - saved_bytes)
        return saved_bytes > self._most_bytes * 3 / 4

    def _allow(self, saved_bytes: int) -> None:
        # The stop may take half of the memory that is free.
        affordable = max(_free_bytes() / 2 / self._profiler.stopping_cost, _LEAST_BYTES)
        cost = self._profiler.running_cost
        self._allowance = min(saved_bytes, affordable) * cost
        self._last_allowance = min(saved_bytes * _MOST_OVERSHOOT, affordable) * cost
        self._count_arrays()
        self._start_bytes = _mapped_and_private_bytes()[1] - self._array_bytes

    def _count_arrays(self) -> None:
        self._array_bytes, self._counted_at_s = _large_block_bytes(), time.monotonic()

    def _has_grown_by(self, allowance: float) -> bool:
        spare = self._start_bytes + allowance - _mapped_and_private_bytes()[1]
        # Counting walks the heap, so it is done seldom unless it decides.
        if spare + self._array_bytes < 0 or time.monotonic() - self._counted_at_s > _COUNT_EVERY_S:
            self._count_arrays()
        return spare + self._array_bytes < 0
