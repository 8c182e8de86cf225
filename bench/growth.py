"""Whether any command's time or memory grows faster than its input."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.inputs import Input
from bench.measure import Cost, measure_in_turn, output_of
from bench.results import Line
from bench.rig import Rig
from bench.synthetic.gpu_job import Job
from bench.synthetic.gpu_kineto import write_kineto_traces
from bench.synthetic.gpu_nsight import write_nsight_export
from bench.synthetic.stretched import Extent, write_stretched_json, write_stretched_xspace

# Tenfold, with room for sorting and for the processor's caches.
MOST_GROWTH = 12
# Every other command is measured, so a new one needs no line here. `zooms` measures the server.
LEFT_OUT = {"serve", "record", "try", "capture", "doctor", "tune", "reference", "completion"}

# The events grow along with each axis. A product of two shows only where both are long.
BOTH_LONG = partial(Extent, stacks=4_000, steps=2_000, depth=2)
AXES = {
    "events": (Extent(), ["stacks"]),
    "threads": (Extent(), ["stacks", "threads"]),
    "names": (Extent(), ["stacks", "names"]),
    "steps": (Extent(), ["stacks", "steps"]),
    "depth": (Extent(), ["depth"]),
    "steps and threads": (BOTH_LONG(threads=2_000), ["stacks", "steps", "threads"]),
    "steps and names": (BOTH_LONG(names=8_000), ["stacks", "steps", "names"]),
    "input stages": (Extent(steps=10, stages=1_000), ["stacks", "stages"]),
}


def _pairs() -> Iterator[tuple[str, Input, Input]]:
    for form, write in (("XSpace", write_stretched_xspace), ("JSON", write_stretched_json)):
        for what, (extent, axes) in AXES.items():
            if form == "XSpace" or extent.stages == 0:
                name = f"{form}-{what.replace(' ', '-')}"
                yield (
                    f"{form}, ten times the {what}",
                    Input(name, partial(write, extent)),
                    Input(f"{name}-tenfold", partial(write, extent.times_ten(*axes))),
                )
    for form, write_job, what, small, large in (
        ("JSON", write_kineto_traces, "ranks", Job(8, 3, 12), Job(80, 3, 12)),
        ("Nsight", write_nsight_export, "steps", Job(2, 10), Job(2, 100)),
    ):
        yield (
            f"{form}, a job with ten times the {what}",
            Input(f"{form}-job", partial(write_job, small)),
            Input(f"{form}-job-tenfold", partial(write_job, large)),
        )


def _commands(opscope: Path, folder: Path, scratch: Path) -> dict[str, list[str]]:
    listed = output_of([str(opscope), "--help"]).decode().partition("Commands:\n")[2]
    names = [line.split()[0] for line in listed.partition("\n\n")[0].splitlines()]
    more = {
        "diff": [str(folder)],
        "sql": ["SELECT name, sum(self_us) FROM events GROUP BY name"],
        "convert": ["-o", str(scratch / "converted.json")],
    }
    words = {name: [name, str(folder), *more.get(name, [])] for name in names}
    words["report --html"] = [*words["report"], "--html", str(scratch / "report.html")]
    return {name: [str(opscope), *rest] for name, rest in words.items() if name not in LEFT_OUT}


def _growth_of(commands: list[list[str]], runs: int) -> tuple[Cost, Cost]:
    """One run each is enough, unless that looks too slow."""
    small, large = measure_in_turn(commands, 1)
    if large.wall_s > MOST_GROWTH * small.wall_s:
        small, large = measure_in_turn(commands, runs)
    return small, large


def growth(rig: Rig) -> Iterator[Line]:
    for work, *sources in _pairs():
        with TemporaryDirectory(dir=rig.data) as scratch:
            small, large = (
                _commands(rig.opscope, rig.ready(source).folder, Path(scratch))
                for source in sources
            )
            costs = {name: _growth_of([small[name], large[name]], rig.runs) for name in small}
        time, slowest = max((b.wall_s / a.wall_s, name) for name, (a, b) in costs.items())
        memory, largest = max((b.peak_bytes / a.peak_bytes, name) for name, (a, b) in costs.items())
        ratio = (
            f"at most {time:.1f}x the time (`{slowest}`), {memory:.1f}x the memory (`{largest}`)"
        )
        usual, tenfold = costs["report"]
        is_met = max(time, memory) <= MOST_GROWTH
        yield Line(work, str(tenfold), "a tenth", str(usual), ratio, f"≤ {MOST_GROWTH}x", is_met)
