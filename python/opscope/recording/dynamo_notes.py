"""What torch.compile has noted of its graph breaks and recompilations."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from .own_track import Event, Remark
from .stacks import place_of


def _guard_failure(reason: str) -> Remark:
    """From "1/2: self.step == 1  # return x * self.step  # model.py:14 in forward"."""
    guard = re.split(r"\s+#|\n|\. Guard failed", re.sub(r"^\S+: ", "", reason))[0]
    lines = re.findall(r'File "(.+?)", line (\d+)', reason) or re.findall(
        r"# (\S+):(\d+) in ", reason
    )
    own = [f"{place_of(file)[0]}:{line}" for file, line in lines if place_of(file)[1]]
    kind = (
        "new-shape"
        if re.search(r"size mismatch|stride mismatch|\.size\(\)", guard)
        else "recompile"
    )
    return Remark(kind, own[-1] if own else "", detail=f"the guard `{guard[:200]}` failed")


def dynamo_events(since_ns: int) -> Iterator[Event]:
    dynamo = sys.modules.get("torch._dynamo.utils")
    for reason in list(getattr(dynamo, "graph_break_reasons", [])):
        own = [frame for frame in reason.user_stack if place_of(frame.filename)[1]]
        if own:
            source = f"{place_of(own[-1].filename)[0]}:{own[-1].lineno}"
            detail = reason.reason.split("\n")[0][:200]
            yield Event(since_ns, since_ns, Remark("graph-break", source, own[-1].name, "", detail))
    for metrics in getattr(dynamo, "get_compilation_metrics", list)():
        end_ns = (getattr(metrics, "end_time_us", None) or 0) * 1000
        if getattr(metrics, "recompile_reason", None) and end_ns > since_ns:
            remark = _guard_failure(metrics.recompile_reason)
            file, is_own = place_of(metrics.co_filename or "<unknown>")
            if is_own and not remark.source:
                remark = remark._replace(source=f"{file}:{metrics.co_firstlineno}")
            yield Event(end_ns, end_ns, remark)
