"""The comparisons of `python -m bench`. A new one is a function here, and an entry in SUITES."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import cases
from bench.growth import growth
from bench.inputs import Input
from bench.measure import BenchmarkError, Cost, measure, output_of
from bench.results import Line, faster, within
from bench.rig import HERE, Rig
from bench.synthetic.huge import LAST_OP, write_huge_json, write_huge_xspace
from bench.verify import table_of
from bench.zoom import zooms


def beside_xprof(rig: Rig, work: str, ours: Cost, folder: Path) -> Line:
    name = f"XProf {version('xprof')}'s overview"
    return faster(work, ours, name, rig.peer("xprof_overview.py", folder), 75, 10)


def beside_hta(rig: Rig, work: str, ours: Cost, folder: Path) -> Line:
    name = f"Holistic Trace Analysis {version('HolisticTraceAnalysis')}"
    return faster(work, ours, name, rig.peer("hta_breakdown.py", folder), 75)


def xspace(rig: Rig) -> Iterator[Line]:
    for case, most in ((cases.CPU_XSPACE, 1.5), (cases.GPU_XSPACE, 2)):
        source = rig.ready(case)
        ours, floor = rig.in_turn(rig.report(source.folder), rig.floor("xspace", source))
        yield within(f"`report`, {source}", ours, "the floor, on one thread", floor, most)
        if rig.with_peers:
            yield beside_xprof(rig, "the same", ours, source.folder)


def nsight(rig: Rig) -> Iterator[Line]:
    source = rig.ready(cases.GPU_NSIGHT)
    ours, floor = rig.in_turn(rig.report(source.folder), rig.floor("nsight", source))
    yield within(f"`report`, {source}", ours, "SQLite, reading its rows", floor, 2)


def data_frame(rig: Rig) -> Iterator[Line]:
    source = rig.ready(cases.CPU_XSPACE)
    ours = measure(
        [
            sys.executable,
            "-m",
            "bench.data_frame",
            str(rig.opscope),
            str(source.folder),
            str(source.truth.events),
        ]
    )
    report = measure(rig.report(source.folder), rig.runs)
    work = f"`SELECT * FROM events` to pandas, {source}"
    yield within(work, Cost(ours.wall_s), "`report`", Cost(report.wall_s), 5)


def _gzipped(rig: Rig, plain: Path) -> Line:
    with TemporaryDirectory(dir=rig.data) as scratch:
        packed = Path(scratch) / f"{plain.name}.gz"
        with packed.open("wb") as file:
            subprocess.run(["gzip", "--stdout", str(plain)], stdout=file, check=True)
        ours, inflating, unpacked = rig.in_turn(
            rig.report(packed), ["igzip", "--test", str(packed)], rig.report(plain)
        )
    both = Cost(inflating.wall_s + unpacked.wall_s)
    return within("the same, gzipped", ours, "`igzip --test`, plus the plain file's", both, 1.2)


def _perfetto(trace: str) -> tuple[str, Cost]:
    found = json.loads(output_of([sys.executable, "-m", "bench.perfetto", trace]))
    name = f"Perfetto {found['version']}'s page, in WebAssembly"
    return name, Cost(found["ready_s"], found["peak_bytes"])


def trace_json(rig: Rig) -> Iterator[Line]:
    for source in map(rig.ready, (cases.CPU_KINETO, cases.GPU_KINETO)):
        (trace,) = source.files
        ours, floor = rig.in_turn(rig.report(source.folder), rig.floor("json", source))
        yield within(f"`report`, {source}", ours, "the floor, on as many threads", floor, 2)
        if rig.with_peers:
            yield faster("the same", ours, *_perfetto(trace), 25)
        # It has nothing to say of a trace with no GPU.
        if rig.with_peers and source.truth.kernels > 0:
            yield beside_hta(rig, "the same", ours, source.folder)
        yield _gzipped(rig, Path(trace))


def _ops_in(trace: Path) -> int:
    return len(output_of(["grep", "-o", '"ph": *"X"', str(trace)]).splitlines())


def run_metadata(rig: Rig) -> Iterator[Line]:
    source = rig.ready(cases.RUN_METADATA)
    work = f"`convert --show-memory`, {source}"
    with TemporaryDirectory(dir=rig.data) as scratch:
        ours_file, their_file = Path(scratch) / "ours.json", Path(scratch) / "theirs.json"
        convert = [str(rig.opscope), "convert", *source.files, "--show-memory"]
        ours = measure([*convert, "-o", str(ours_file)], rig.runs)
        if not rig.with_peers:
            yield Line(work, str(ours))
            return
        theirs = rig.peer("tensorflow_timeline.py", *source.files, their_file)
        if _ops_in(ours_file) != _ops_in(their_file):
            raise BenchmarkError("opscope and Timeline draw different numbers of ops.")
    yield faster(work, ours, f"TensorFlow {version('tensorflow-cpu')}'s Timeline", theirs, 25)


def huge(rig: Rig) -> Iterator[Line]:
    for name, write, size in (("XSpace", write_huge_xspace, 2), ("JSON", write_huge_json, 4)):
        source = rig.ready(Input(f"huge-{name}", partial(write, (size << 30) + (1 << 26))))
        if not table_of(rig.opscope, "ops", source.folder, "ops", "--match", LAST_OP):
            raise BenchmarkError(f"the last event of {source} is lost.")
        cost = measure(rig.report(source.folder))
        yield Line(f"`report`, {source}", str(cost), target="opens to its last event")
        # Quick to make again, and large to keep.
        shutil.rmtree(source.folder)


def small(rig: Rig) -> Iterator[Line]:
    # What people take for no wait at all.
    instant_s = 0.1
    cost = measure(rig.report(HERE.parent / "examples" / "tensorflow-slow-input"), rig.runs)
    work = "`report`, the README's example"
    yield Line(work, str(Cost(cost.wall_s)), target="≤ 100 ms", met=cost.wall_s <= instant_s)


SUITES: dict[str, Callable[[Rig], Iterator[Line]]] = {
    suite.__name__: suite
    for suite in (xspace, trace_json, nsight, data_frame, run_metadata, zooms, growth, huge, small)
}
