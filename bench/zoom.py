"""Times the timeline of opscope serve beside XProf's trace viewers."""

import json
import statistics
import sys
import time
from collections.abc import Iterator
from importlib.metadata import version

from bench.cases import CPU_XSPACE, GPU_XSPACE
from bench.measure import BenchmarkError, Cost, output_of
from bench.results import Line, faster
from bench.rig import HERE, Ready, Rig
from bench.timeline_client import serving

# Each zoom shows this share of the run. The peer, being slow, is timed only about the middle.
SHARES = (0.1, 0.01, 0.001)


def first_picture_s(rig: Rig, source: Ready) -> float:
    """From the start of the process. Checks that the picture holds every event."""
    start_s = time.perf_counter()
    with serving(rig.opscope, source.folder) as client:
        answer = client.picture(client.whole)
        wall_s = time.perf_counter() - start_s
    counts = [sum(level["slices"][3::6]) for level in json.loads(answer)["levels"]]
    # The rows of layers and of idle time are opscope's own, and not in the file.
    drawn = sum(
        sum(counts[row["first_level"] : row["first_level"] + row["levels"]])
        for row in client.layout["rows"]
        if not row["is_derived"]
    )
    if drawn != source.truth.events:
        raise BenchmarkError(f"the first picture of {source} holds {drawn:,} events.")
    return wall_s


def zooms(rig: Rig) -> Iterator[Line]:
    for source in map(rig.ready, (CPU_XSPACE, GPU_XSPACE)):
        first = Cost(statistics.median(first_picture_s(rig, source) for _ in range(rig.runs)))
        with serving(rig.opscope, source.folder) as client:
            lengths_us = [client.length_us * share for share in SHARES]
            middles = [client.window(length_us, 0.5) for length_us in lengths_us]
            costs = [client.cost(client.of_length(length_us)) for length_us in lengths_us]
        ours = {f"`serve`, {source.name}, to its first picture": first}
        for share, cost in zip(SHARES, costs, strict=True):
            ours[f"the same, a zoom to {share:.1%}"] = cost
        if not rig.with_peers:
            yield from (Line(work, str(cost)) for work, cost in ours.items())
            continue
        script = str(HERE / "peers" / "xprof_trace_viewer.py")
        said = output_of([sys.executable, script, str(source.folder), json.dumps(middles)])
        peer = json.loads(said.splitlines()[-1])
        name = f"XProf {version('xprof')}'s trace viewer"
        theirs = map(Cost, [peer["first_s"], *peer["zooms_s"]])
        for (work, cost), their_cost in zip(ours.items(), theirs, strict=True):
            yield faster(work, cost, name, their_cost, 10 if cost is first else 100)
