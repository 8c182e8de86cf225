"""The track that `record` adds to a framework's profile, for what the framework does not know.

An event's name holds all its fields, so that any viewer shows them and any format carries them.
src/import/python_program.cc reads it.
"""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

_NAME = "Python, sampled by opscope"
_END_BYTES = 1 << 16


class Remark(NamedTuple):
    """`kind` is a sample's cause (code, gc or blocked), or the topic of a note."""

    kind: str
    source: str = ""
    function: str = ""
    phase: str = ""
    detail: str = ""

    def name(self) -> str:
        fields = (self.source, self.function, self.kind, self.phase, self.detail)
        text = " | ".join(" ".join(field.replace("|", "/").split()) for field in fields)
        return text.encode(errors="replace").decode()


class Event(NamedTuple):
    start_ns: int
    end_ns: int
    remark: Remark


def add_to_kineto(trace: Path, events_end: int, events: list[Event]) -> None:
    with trace.open("r+b") as file:
        head = file.read(_END_BYTES)
        file.seek(events_end)
        tail = file.read()
        base = re.search(rb'"baseTimeNanoseconds":\s*(\d+)', head + tail)
        base_ns, place = int(base[1]) if base else 0, {"pid": os.getpid(), "tid": "opscope"}
        records = [{"ph": "M", "name": "thread_name", "args": {"name": _NAME}, **place}]
        for start_ns, end_ns, remark in events:
            times = {"ts": (start_ns - base_ns) / 1000, "dur": (end_ns - start_ns) / 1000}
            records.append({"ph": "X", "cat": "opscope", "name": remark.name(), **times, **place})
        file.seek(events_end)
        file.write("".join(f",\n{json.dumps(record)}" for record in records).encode() + tail)


def _varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def _field(number: int, value: int | str | bytes) -> bytes:
    """Of a protobuf, whose library the program need not have."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def add_to_xspace(xspace: Path, events: list[Event]) -> None:
    """As a plane of its own, at the front. The field numbers are those of xplane.proto."""
    import shutil

    first_ns = min(event.start_ns for event in events)
    ids: dict[Remark, int] = {}
    line = [_field(1, 1), _field(2, _NAME), _field(3, first_ns)]
    for start_ns, end_ns, remark in events:
        times = _field(2, (start_ns - first_ns) * 1000) + _field(3, (end_ns - start_ns) * 1000)
        line.append(_field(4, _field(1, ids.setdefault(remark, len(ids) + 1)) + times))
    plane = [_field(2, "/host:opscope"), _field(3, b"".join(line))]
    for remark, number in ids.items():
        metadata = _field(1, number) + _field(2, remark.name())
        plane.append(_field(4, _field(1, number) + _field(2, metadata)))
    joined = xspace.with_suffix(".joined")
    with joined.open("wb") as target, xspace.open("rb") as source:
        target.write(_field(1, b"".join(plane)))
        shutil.copyfileobj(source, target)
    joined.replace(xspace)
