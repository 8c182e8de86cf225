"""PyTorch's memory snapshots, of histories that are drawn to a plan."""

import gzip
import os
import pickle

import pytest
from kineto import Trace, by

from bench.synthetic import snapshots
from bench.synthetic.snapshots import LOSS, MIB, NARROW, WIDE, History

# In the second step of four blocks, as the first gradient is made.
ROLES = {"weights": 12, "optimizer": 24, "activations": 200, "gradients": 3}
PEAK = sum(ROLES.values()) * MIB


@pytest.fixture
def save(tmp_path):
    def save(snapshot, name="snapshot.pickle", protocol=4):
        is_raw = isinstance(snapshot, bytes)
        (tmp_path / name).write_bytes(snapshot if is_raw else pickle.dumps(snapshot, protocol))
        return tmp_path / name

    return save


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_the_peak_has_what_came_before_the_history_and_each_blocks_role(opscope, save, protocol):
    tables = opscope.json("memory", save(snapshots.training().snapshot(), protocol=protocol))[
        "tables"
    ]

    (allocator,) = tables["allocators"]
    assert (allocator["peak_bytes"], allocator["lower_bound"]) == (PEAK, False)
    assert allocator["reserved_bytes"] == PEAK + 9 * MIB
    assert allocator["fragmentation_share"] == pytest.approx(2 / 3)
    assert by(tables["categories"], "category", "bytes") == {
        role: size * MIB for role, size in ROLES.items()
    }
    lines = by(tables["peak_lines"], "source", "bytes")
    assert (lines["model.py:12"], lines["model.py:13"]) == (160 * MIB, 40 * MIB)
    assert tables["peak_stacks"][0]["stack"].endswith("model.py:50 forward < train.py:30 <module>")
    assert tables["at_peak"][0]["op"] == "aten::linear"


@pytest.mark.parametrize("last", [36, 33, 29])
def test_a_ring_that_begins_midway_gives_the_same_peak(opscope, save, last):
    path = save(snapshots.training().snapshot(last))
    assert opscope.table("allocators", "memory", path)[0]["peak_bytes"] == PEAK


def test_with_no_history_the_peak_is_a_lower_bound_wherever_it_is_shown(opscope, save):
    path = save(snapshots.training().snapshot()["segments"])
    assert opscope.table("allocators", "memory", path)[0]["lower_bound"]
    for command in ("memory", "report"):
        assert "36.0 MiB or more" in opscope.run(command, path).stdout
    assert "at least" in opscope.run("diff", path, path).stdout


def test_a_saving_is_found_where_the_peak_moves_to(opscope, save):
    rows = opscope.table("savings", "memory", save(snapshots.training().snapshot()))

    freed = {change: size / MIB for change, size in by(rows, "change", "freed_bytes").items()}
    assert (freed["batch"], freed["optimizer"], freed["segments"]) == (100, 24, 9)
    # Four outputs stay, and one block's 40 MiB come back beside three of them and two gradients.
    assert freed["checkpointing"] == pytest.approx(120, abs=10)
    assert "model.py:50" in by(rows, "change", "advice")["checkpointing"]


def failing(spare_blocks):
    history = History()
    spare = [history.allocate(20 * MIB, WIDE) for _ in range(spare_blocks)]
    for _ in range(4):
        history.allocate(240 * MIB, NARROW)
    history.allocate(100 * MIB, LOSS)
    for address in spare:
        history.free(address, WIDE)
    history.fail(100 * MIB, 90 * MIB, LOSS)
    return history.snapshot()


@pytest.mark.parametrize(("spare_blocks", "ids"), [(1, []), (10, ["fragmentation"])])
def test_a_failure_is_fragmentation_only_if_much_was_spare(opscope, save, spare_blocks, ids):
    first, *rest = opscope.json("report", save(failing(spare_blocks)))["findings"]

    assert (first["id"], first["cost_bytes"]) == ("out-of-memory", 100 * MIB)
    assert "train.py:8" in first["title"]
    assert "model.py:13 (960 MiB)" in first["evidence"][1]["text"]
    assert "100 MiB: Fuse the loss" in first["fix"]
    assert [each["id"] for each in rest] == ids
    assert ("expandable_segments" in first["fix"]) == bool(ids)


def test_a_setting_that_is_on_is_not_advised(opscope, save):
    path = save(failing(10) | {"allocator_settings": {"expandable_segments": True}})
    assert "expandable_segments" not in opscope.run("report", path).stdout


def test_it_opens_packed_in_a_diff_and_in_sql(opscope, save):
    before = save(gzip.compress(pickle.dumps(snapshots.training(8).snapshot())), "a.pickle.gz")
    after = save(snapshots.training().snapshot())

    (row,) = opscope.table("summary", "diff", before, after)
    assert (row["metric"], row["after"], row["verdict"]) == ("peak_bytes", PEAK, "better")
    opscope.run("diff", after, before, "--fail-over=5%", "--fail-metrics=peak_bytes", status=1)
    query = "SELECT sum(bytes) FROM allocations WHERE earlier"
    assert str(12 * MIB) in opscope.run("sql", after, query, "--format", "csv").stdout
    assert "opscope memory" in opscope.run("steps", after, status=2).stderr


def test_a_trace_comes_before_the_snapshot_beside_it(opscope, save, tmp_path):
    Trace().step(0, 0, 100).op("aten::mm", 0, 50).save(tmp_path / "t.json")
    save(snapshots.training().snapshot())
    assert opscope.table("summary", "report", tmp_path)[0]["steps"] == 1


def test_nothing_in_a_pickle_runs(opscope, save, tmp_path):
    class Runs:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for protocol in (2, 4):
        path = save({"segments": [], "device_traces": [[Runs()]]}, protocol=protocol)
        assert "needs a Python class" in opscope.run("memory", path, status=2).stderr
    assert not (tmp_path / "ran").exists()


def shared_many_times():
    entry = {"action": "alloc", "addr": 512, "size": 512, "frames": []}
    return {"device_traces": [[entry] * 100_000] * 1000}


WHOLE = pickle.dumps(snapshots.training().snapshot(), 4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (WHOLE[:-200], "cut short"),
        (WHOLE[:-1] + b"\xff", "damaged"),
        (b"\x80\x04\x8c\x0ddevice_traces" + b"(" * 1000, "levels deep"),
        (b"\x80\x04\x8c\x0ddevice_tracesX\xff\xff\xff\x7f", "a string of over"),
        (shared_many_times(), "shared references"),
        ({"segments": [], "device_traces": [[]]}, "_record_memory_history"),
        ({"weights": [1, 2]}, "no memory snapshot"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause(opscope, save, content, cause):
    assert cause in opscope.run("memory", save(content), status=2).stderr


def test_a_list_that_holds_itself_is_harmless(opscope, save):
    snapshot = snapshots.training().snapshot()
    snapshot["device_traces"][0].append(snapshot["device_traces"][0])
    assert opscope.table("allocators", "memory", save(snapshot))[0]["peak_bytes"] == PEAK
