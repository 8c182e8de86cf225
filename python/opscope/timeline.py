"""In place of `from tensorflow.python.client import timeline`, with no TensorFlow imported."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ._child import run_once
from ._options import flags_for

if TYPE_CHECKING:
    from ._profile import Message

__all__ = ["Timeline"]

# What TensorFlow gives for a run that was not traced.
_NO_EVENTS = [{"name": "process_name", "ph": "M", "pid": 0, "args": {"name": "Allocators"}}]


class Timeline:
    """A Session.run's `step_stats` as a trace. `graph` is unused, as in TensorFlow."""

    def __init__(self, step_stats: Message, graph: object = None) -> None:
        self._step_stats = step_stats

    def generate_chrome_trace_format(
        self, show_dataflow: bool = True, show_memory: bool = False, op_time: str = "schedule"
    ) -> str:
        """JSON for chrome://tracing or Perfetto.

        `show_dataflow` adds arrows from producers to consumers, and `show_memory` each allocator's
        use and each tensor's life. `op_time` draws a GPU op as its launch ("schedule"), its
        kernels ("gpu") or both ("all").
        """
        devices = getattr(self._step_stats, "dev_stats", None)
        if devices is not None and not any(device.node_stats for device in devices):
            return json.dumps({"traceEvents": _NO_EVENTS})
        flags = flags_for(
            {"no_dataflow": not show_dataflow, "show_memory": bool(show_memory), "op_time": op_time}
        )
        content = self._step_stats.SerializeToString()
        return run_once("convert", "-", "-o", "-", *flags, stdin=content).decode()
