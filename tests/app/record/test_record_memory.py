"""What `record` says of programs whose memory is known by construction."""

import json

import pytest
from kineto import by, findings_of
from test_record_live import recorded  # noqa: F401

from bench.closed_loop import memory
from bench.closed_loop.known_memory import BATCH_BYTES, BLOCKS, WEIGHT_BYTES

# ruff: noqa: F811


@pytest.mark.parametrize("framework", ["pytorch", "jax", "tensorflow"])
def test_the_peak_and_its_roles(opscope, framework):
    recording = memory.record(opscope.path, framework)

    roles = by(recording.tables["categories"], "category", "bytes")
    assert roles["weights"] == pytest.approx(WEIGHT_BYTES, rel=0.05)
    assert roles["optimizer"] == pytest.approx(2 * WEIGHT_BYTES, rel=0.05)
    assert roles["inputs"] == pytest.approx(
        BATCH_BYTES, rel=0.15 if framework == "tensorflow" else 0.05
    )
    # Each layer keeps its result. The peak comes as the last has gone, or just before.
    assert 2 * BLOCKS - 1 <= roles["activations"] / BATCH_BYTES <= 2 * BLOCKS * 1.05
    assert sum(roles.values()) == recording.peak_bytes
    assert not recording.tables["allocators"][0]["lower_bound"]
    assert any("block" in (row["layer"] or "") for row in recording.tables["peak_layers"])
    if framework == "pytorch":
        assert roles["gradients"] == WEIGHT_BYTES
        # The input, all results but one, and a gradient on each side of the last layer.
        truth = 4 * WEIGHT_BYTES + (2 * BLOCKS + 2) * BATCH_BYTES
    else:
        truth = int(recording.printed)
    assert recording.peak_bytes == pytest.approx(truth, rel=0.05)
    if framework == "jax":
        assert recording.tables["programs"][0]["total_bytes"] == pytest.approx(truth, abs=1000)


def test_a_compiled_programs_total_is_xprofs(opscope, recorded):
    from xprof.convert import raw_to_tool_data

    recorded.run("jax_model.py")
    program = opscope.table("programs", "memory", recorded.folder)[0]

    files = [str(file) for file in recorded.files()]
    raw_to_tool_data.xspace_to_tool_names(files)
    (module,) = recorded.folder.rglob(f"{program['program']}*.hlo_proto.pb")
    options = {"module_name": module.name.removesuffix(".hlo_proto.pb"), "memory_space": "0"}
    viewer = json.loads(raw_to_tool_data.xspace_to_tool_data(files, "memory_viewer", options)[0])
    assert program["total_bytes"] == pytest.approx(viewer["peakHeapMib"] * 2**20, abs=1000)


@pytest.mark.parametrize("when", ["at once", "steps"])
def test_running_out_of_device_memory_leaves_a_snapshot_that_explains_it(opscope, recorded, when):
    done = recorded.run("torch_device_failure.py", when, status=1)

    assert "ran out of memory when aten::cross_entropy_loss asked for 100 MiB" in done.stderr
    evidence = findings_of(opscope, recorded.folder)["out-of-memory"]["evidence"]
    assert "960 MiB of its 1.00 GiB was in use" in evidence[0]["text"]


def test_a_failure_that_the_program_gets_over_leaves_none(recorded):
    recorded.run("torch_device_failure.py", "steps", "recovers")
    assert [file.suffix for file in recorded.files()] == [".json"]
