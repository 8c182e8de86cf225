import json
import statistics

import pytest


@pytest.fixture
def slow(examples):
    return examples / "tensorflow-slow-input"


@pytest.fixture
def fixed(examples):
    return examples / "tensorflow-fixed-input"


def metrics(opscope, *arguments, **options):
    return {row["metric"]: row for row in opscope.table("summary", "diff", *arguments, **options)}


def truth(folder):
    return json.loads((folder / "truth.json").read_text())


def write_steps(path, length_us, count=6):
    marker = {"ph": "X", "cat": "user_annotation", "pid": 1, "tid": 1, "dur": length_us}
    events = [{**marker, "name": f"ProfilerStep#{i}", "ts": i * length_us} for i in range(count)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    return path


def test_fixing_the_input_is_better_by_what_the_stopwatch_says(opscope, slow, fixed):
    rows = metrics(opscope, slow, fixed)
    for column, folder in (("before", slow), ("after", fixed)):
        expected = statistics.median(truth(folder)["step_us"])
        assert rows["step_us"][column] == pytest.approx(expected, rel=0.01)
    assert rows["step_us"]["verdict"] == rows["input_us"]["verdict"] == "better"


def test_an_ops_time_per_step_is_the_frameworks_own(opscope, examples):
    folder = examples / "pytorch"
    rows = opscope.table("op_changes", "diff", folder, folder, "--warm-up", "0")
    ours = {row["name"]: row["before_us"] * truth(folder)["steps"] for row in rows}
    for name, figures in truth(folder)["host_ops"].items():
        assert ours[name] == pytest.approx(figures["self_us"], rel=0.01)


def test_a_cold_first_inference_is_warm_up(opscope, examples):
    folder = examples / "onnxruntime"
    steps = opscope.table("step_times", "diff", folder, folder)
    assert steps[0]["warm_up"]
    assert not steps[-1]["warm_up"]


def test_the_gate_fails_a_regression_and_still_prints_the_diff(opscope, slow, fixed):
    done = opscope.run("diff", fixed, slow, "--fail-over", "5%", "--format", "markdown", status=1)
    assert "**Slower:" in done.stdout
    assert "**Gate failed: step_us rose" in done.stdout
    assert "failed --fail-over" in done.stderr
    opscope.run("diff", fixed, slow, "--fail-over", "5%", "--table", "op_changes", status=1)
    opscope.run("diff", fixed, slow, "--fail-over", "200%")
    opscope.run("diff", slow, fixed, "--fail-over", "5%")


def write_repeats(folder, name, lengths_us):
    for number, length_us in enumerate(lengths_us, 1):
        write_steps(folder / f"plugins/profile/{name}_repeat{number}/trace.json", length_us)
    return folder


def test_a_limit_below_the_usual_noise_can_still_fail(opscope, tmp_path):
    runs = (
        write_repeats(tmp_path / "a", "x", [1000] * 2),
        write_repeats(tmp_path / "b", "x", [1015] * 2),
    )
    assert metrics(opscope, *runs)["step_us"]["verdict"] == "same"
    opscope.run("diff", *runs, "--fail-over", "1%", status=1)


def test_a_gate_that_cannot_be_judged_does_not_pass(opscope, tmp_path):
    runs = write_steps(tmp_path / "a.json", 100, 2), write_steps(tmp_path / "b.json", 900, 2)
    assert "may be noise" in opscope.run("diff", *runs, "--fail-over", "5%", status=2).stderr
    opscope.run("diff", *runs, "--fail-over", "5%", "--fail-unsure", status=1)
    for metric in ("step_us", "peak_bytes"):
        opscope.run("diff", runs[0], runs[0], "--fail-over=5%", "--fail-metrics", metric, status=2)


def test_records_five_steps_less_two_of_warm_up_are_enough_for_a_gate(opscope, tmp_path):
    runs = write_steps(tmp_path / "a.json", 100, 5), write_steps(tmp_path / "b.json", 300, 5)
    opscope.run("diff", *runs, "--warm-up=2", "--fail-over=5%", status=1)
    opscope.run("diff", runs[0], runs[0], "--warm-up=2", "--fail-over=5%")


def test_repeats_are_the_samples(opscope, tmp_path):
    write_repeats(tmp_path, "base", [990, 1000, 1010])
    write_repeats(tmp_path, "steady", [1070, 1080, 1090])
    write_repeats(tmp_path, "erratic", [900, 1300, 1400])

    def step(before, after):
        flags = "--before-run", before, "--after-run", after
        return metrics(opscope, tmp_path, tmp_path, *flags)["step_us"]

    assert step("base", "steady")["change_share"] == pytest.approx(0.08)
    assert step("base", "steady")["verdict"] == step("b*", "s*")["verdict"] == "worse"
    assert "95% confidence, from 3 runs before and 3 after" in step("base", "steady")["headline"]
    assert step("base", "erratic")["verdict"] == "unsure"
    assert step("base_repeat2", "base_repeat3")["change_share"] == pytest.approx(0.01)


def test_two_runs_of_one_folder_and_a_pipe(opscope, tmp_path):
    old = write_steps(tmp_path / "old" / "trace.json", 100)
    new = write_steps(tmp_path / "new" / "trace.json", 150)
    named = metrics(opscope, tmp_path, tmp_path, "--before-run", "old", "--after-run", "new")
    piped = metrics(opscope, "-", new, stdin=old.read_bytes())
    assert named["step_us"]["change_share"] == piped["step_us"]["change_share"] == 0.5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fail-over", "0.05"], "takes a percentage"),
        (["--fail-over", "5%", "--fail-metrics", "speed"], "step_us"),
        (["--fail-unsure"], "need a limit"),
        (["--warm-up", "8"], "leaves no step"),
        (["--steps", "99:"], "before: --steps matches no step"),
    ],
)
def test_wrong_usage_says_what_to_do(opscope, slow, flags, message):
    assert message in opscope.run("diff", slow, slow, *flags, status=2).stderr


def test_report_fails_on_a_finding_of_that_severity_or_worse(opscope, slow, fixed):
    for severity in ("high", "low"):
        result = opscope.json("report", slow, "--fail-on", severity, status=1)
        assert result["findings"][0]["severity"] == "high"
    opscope.run(fixed, "--fail-on", "low")
    opscope.run(slow, "--fail-on", "urgent", status=2)


def test_report_passes_a_milder_finding(opscope, tmp_path):
    path = write_steps(tmp_path / "trace.json", 100_000)
    trace = json.loads(path.read_text())
    wait = {"name": "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", "dur": 12_000}
    trace["traceEvents"] += [{**step, **wait} for step in trace["traceEvents"]]
    path.write_text(json.dumps(trace))
    (finding,) = opscope.json("report", path, "--fail-on", "high")["findings"]
    opscope.run("report", path, "--fail-on", finding["severity"], status=1)
