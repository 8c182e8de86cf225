"""The program's figures for the example profiles, beside the frameworks' own."""

import json

import pytest

EXAMPLES = [
    "jax",
    "onnxruntime",
    "pytorch",
    "tensorflow-fixed-input",
    "tensorflow-slow-input",
    "tensorflow1-session",
]
# The stopwatch also sees the Python around a step.
STOPWATCH_US = 2000


def truth_of(examples, name):
    return json.loads((examples / name / "truth.json").read_text())


@pytest.mark.parametrize("name", EXAMPLES)
def test_steps_last_as_long_as_the_stopwatch_says(opscope, examples, name):
    truth = truth_of(examples, name)
    is_session = name == "tensorflow1-session"
    path = examples / name / ("events.out.tfevents.0.example" if is_session else "")
    steps = opscope.table("steps", "steps", path)

    durations = [step["duration_us"] for step in steps]
    assert durations == pytest.approx(truth["step_us"], rel=0.01, abs=STOPWATCH_US)
    if "input_us" in truth:
        waits = [step["input_us"] for step in steps]
        assert waits == pytest.approx(truth["input_us"], abs=STOPWATCH_US)


@pytest.mark.parametrize(
    "path",
    [
        "onnxruntime",
        "pytorch",
        "tensorflow-fixed-input",
        "tensorflow-slow-input",
        "tensorflow1-session/run_metadata.pb",
        "tensorflow1-session/run_metadata.pbtxt",
        "tensorflow1-session/timeline.json",
    ],
)
def test_ops_match_the_frameworks_own_table(opscope, examples, path):
    ops = {op["name"]: op for op in opscope.table("ops", "ops", examples / path)}

    for name, expected in truth_of(examples, path.split("/")[0])["host_ops"].items():
        assert ops[name]["count"] == expected["count"], name
        assert ops[name]["self_us"] == pytest.approx(expected["self_us"], rel=0.001), name


def test_an_xspace_and_its_json_twin_agree(opscope, examples):
    folder = examples / "jax/plugins/profile/run"
    first, second = (
        [step["duration_us"] for step in opscope.table("steps", "steps", file)]
        for file in sorted(folder.iterdir())
    )
    assert first == pytest.approx(second, abs=0.01)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("tensorflow-slow-input", "num_parallel_calls"), ("pytorch", "num_workers")],
)
def test_a_planted_slow_input_comes_first(opscope, examples, name, advice):
    first = opscope.json(examples / name)["findings"][0]
    waits = truth_of(examples, name)["input_us"]

    assert first["id"] == "input-bound"
    assert first["cost_us"] == pytest.approx(sum(waits) / len(waits), rel=0.05)
    assert advice in first["fix"]


def test_the_fixed_program_gets_no_advice(opscope, examples):
    assert opscope.json(examples / "tensorflow-fixed-input")["findings"] == []
