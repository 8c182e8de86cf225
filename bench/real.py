"""Times `report` on the user's own profiles, beside the peers that can open them."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.comparisons import beside_hta, beside_xprof
from bench.measure import BenchmarkError, measure
from bench.results import Line, within
from bench.rig import Rig
from bench.verify import table_of


def _beside_peers(rig: Rig, run: Path) -> Iterator[Line]:
    files = table_of(rig.opscope, "info", run, "files")
    paths = sorted({Path(row["path"]).resolve() for row in files})
    size = sum(path.stat().st_size for path in paths)
    events = sum(row["events"] for row in files)
    work = f"`report`, {run.name} ({events:,} events, {size / 1e6:,.1f} MB)"
    form = files[0]["format"]
    if form == "nsight-sqlite":
        floor = [str(rig.built_floor("nsight")), str(paths[0])]
        ours, theirs = rig.in_turn(rig.report(paths[0]), floor)
        yield within(work, ours, "SQLite, reading its rows", theirs, 2)
        return
    ours = measure(rig.report(run), rig.runs)
    compare = {"xspace": beside_xprof, "pytorch-json": beside_hta}.get(form)
    if compare is None or not rig.with_peers:
        yield Line(work, str(ours))
        return
    # A peer takes every file in a folder for a profile, and may write there.
    with TemporaryDirectory() as scratch:
        for path in paths:
            Path(scratch, path.name).symlink_to(path)
        try:
            yield compare(rig, work, ours, Path(scratch))
        except BenchmarkError:
            yield Line(work, str(ours), "its peer", "cannot open it")


def real_profiles(rig: Rig, runs: list[Path]) -> Iterator[Line]:
    for run in runs:
        yield from _beside_peers(rig, run)
