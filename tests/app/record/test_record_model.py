"""What `record` says of a program in its own terms: lines, layers, pauses and compilations."""

import json

import pytest
from kineto import by, findings_of
from test_record_live import PROGRAMS, recorded  # noqa: F401

from bench.closed_loop import lines

# ruff: noqa: F811


def line_of(program, remark):
    text = (PROGRAMS / program).read_text().splitlines()
    return f"{program}:{next(at for at, line in enumerate(text, 1) if line.endswith(remark))}"


@pytest.mark.parametrize(
    ("loop", "plant", "cause"),
    [
        ("pytorch", "collect", "gc"),
        ("collate", "blocked", "blocked"),
        ("jax", "blocked", "blocked"),
        ("keras", "blocked", "blocked"),
    ],
)
def test_a_finding_names_the_planted_line(opscope, tmp_path, loop, plant, cause):
    findings = {each["id"]: each for each in lines.record(opscope.path, loop, plant, tmp_path)[1]}

    finding = findings["input-bound" if loop == "collate" else "slow-python"]
    assert lines.line_of(plant) in json.dumps(finding)
    rows = opscope.table("python", "model", tmp_path)
    assert (lines.line_of(plant), cause) in [(row["source"], row["cause"]) for row in rows]


def test_layers_have_their_real_paths_and_add_up_to_the_ops(opscope, recorded):
    flops = int(recorded.run("torch_model.py").stdout)

    layers = {row["path"]: row for row in opscope.table("layers", "model", recorded.folder)}
    for path, kind in [("stem", "Conv1d"), ("blocks.1.0", "Linear"), ("blocks.0.1", "Tanh")]:
        assert (layers[path]["type"], layers[path]["calls"]) == (kind, 5)
        assert min(layers[path]["forward_us"], layers[path]["backward_us"]) > 0
    ops = opscope.table("ops", "ops", recorded.folder)
    assert sum(row["total_us"] for row in layers.values() if row["depth"] == 0) == pytest.approx(
        sum(op["self_us"] for op in ops)
    )
    counted = opscope.table("roofline", "roofline", recorded.folder)
    assert sum(row["flops"] * row["count"] for row in counted) == 5 * flops


def test_an_evaluation_and_a_checkpoint_are_no_part_of_a_training_step(opscope, recorded):
    recorded.run("torch_model.py", "pauses", cwd=PROGRAMS)

    kinds = opscope.table("step_kinds", "report", recorded.folder)
    assert by(kinds, "kind", "count") == {"train": 5, "eval": 1}
    layers = opscope.table("layers", "model", recorded.folder)
    assert by(layers, "path", "calls")["stem"] >= 5
    titles = [each["title"] for each in opscope.json("report", recorded.folder)["findings"]]
    assert any(f"A checkpoint at {line_of('torch_model.py', '# saves')}" in t for t in titles)


def test_a_recompilation_has_its_guard_and_a_graph_break_its_line(opscope, recorded):
    recorded.run("torch_compiled.py", cwd=PROGRAMS)

    findings = findings_of(opscope, recorded.folder)
    assert findings["graph-breaks"]["subject"] == line_of("torch_compiled.py", "# breaks")
    cause = findings["recompilation"]["evidence"][0]["text"]
    assert line_of("torch_compiled.py", "# guards") in cause
    assert "self.step" in cause
    assert "New shapes" not in opscope.run("shapes", recorded.folder).stdout


def test_generate_gives_a_prefill_and_decode_steps(opscope, recorded):
    recorded.run("torch_generate.py")

    steps = [
        (row["kind"], row["tokens"]) for row in opscope.table("steps", "steps", recorded.folder)
    ]
    assert steps[:3] == [("prefill", 32), ("decode", 2), ("decode", 2)]


def test_scopes_are_layers_and_the_flops_are_the_compilers_own(opscope, recorded):
    flops = float(recorded.run("jax_model.py").stdout)

    layers = {row["path"]: row for row in opscope.table("layers", "model", recorded.folder)}
    assert min(layers["wide"]["forward_us"], layers["wide"]["backward_us"]) > 0
    rows = opscope.table("roofline", "roofline", recorded.folder)
    assert sum(row["flops"] * row["count"] for row in rows) == pytest.approx(5 * flops, rel=0.01)


def test_jax_names_the_argument_that_changed(opscope, recorded):
    recorded.run("jax_model.py", "growing")

    cause = findings_of(opscope, recorded.folder)["recompilation"]["evidence"][0]["text"]
    assert line_of("jax_model.py", "# steps") in cause
    assert "the argument batch went from float32[" in cause
