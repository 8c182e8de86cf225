"""load(), its analyses and diff(), beside the command line."""

import dataclasses
import inspect
import json
import pickle
import re
import shutil
import subprocess
import sys
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import opscope
from opscope._options import Options

pytestmark = pytest.mark.filterwarnings("ignore::opscope.ProfileWarning")


def as_json(result):
    findings = json.loads(json.dumps([dataclasses.asdict(each) for each in result.findings]))
    return {
        "schema": 1,
        "tables": {name: list(table) for name, table in result.tables.items()},
        "findings": findings,
        "warnings": [{"id": w.id, "message": w.message, "count": w.count} for w in result.warnings],
    }


@pytest.fixture(scope="module")
def helps(command):
    """Each analysis's --help: those of the commands that take a profile and give tables."""
    names = re.findall(r"^  ([a-z]+)  ", command.run("--help").stdout, re.MULTILINE)
    texts = {name: command.run(name, "--help").stdout for name in names}
    return {name: text for name, text in texts.items() if "--steps" in text and "--table" in text}


@pytest.mark.parametrize("cache_mb", [None, 0])
@pytest.mark.parametrize(
    "example",
    [
        "tensorflow-slow-input",
        "pytorch",
        "jax",
        "tensorflow1-session/timeline.json",
        "tensorflow1-session/run_metadata.pb",
        "out-of-memory/tensorflow-full.txt",
    ],
)
def test_every_analysis_gives_what_its_command_gives(command, examples, helps, example, cache_mb):
    profile = opscope.load(examples / example, cache_mb=cache_mb)
    for name in helps.keys() - {"diff", "sql"}:
        done = command.run(name, examples / example, "--format", "json", status=None)
        if done.returncode == 0:
            assert as_json(getattr(profile, name)()) == json.loads(done.stdout), name
        else:
            assert example.startswith("out-of-memory")
            with pytest.raises(opscope.Error, match="holds no events"):
                getattr(profile, name)()


def test_every_flag_is_a_typed_keyword(helps):
    assert {"report", "ops", "sql", "diff"} < helps.keys()
    # load() picks the run, and a result has every format. --code prints the table bucket_code.
    elsewhere = {"help", "run", "before_run", "after_run", "cluster", "format", "code"}
    for name, text in helps.items():
        function = opscope.diff if name == "diff" else getattr(opscope.Profile, name)
        flags = re.findall(r"^  (?:-\w,)?--([\w-]+)", text, re.MULTILINE)
        keywords = {*inspect.signature(function).parameters, *Options.__annotations__}
        assert {flag.replace("-", "_") for flag in flags} - elsewhere - keywords == set(), name


@pytest.mark.parametrize(
    ("name", "keywords", "flags"),
    [
        ("ops", {"by": "type", "steps": range(1, 4)}, ["--by", "type", "--steps", "1:3"]),
        ("ops", {"match": "-?Conv", "top": 2}, ["--match=-?Conv", "--top", "2"]),
        ("steps", {"steps": 0, "table": "idle"}, ["--steps", "0", "--table", "idle"]),
        ("whatif", {"without": ["input", "compile"]}, ["--without", "input,compile"]),
        ("whatif", {"match": "Conv", "speedup": float("inf")}, ["--match=Conv", "--speedup=inf"]),
        ("memory", {"at": "300ms", "threads": 1}, ["--at", "300ms"]),
    ],
)
def test_keywords_are_flags(command, examples, name, keywords, flags):
    path = examples / "tensorflow-slow-input"
    assert as_json(getattr(opscope.load(path), name)(**keywords)) == command.json(
        name, path, *flags
    )


def test_findings_are_objects(examples):
    slow = opscope.load(examples / "tensorflow-slow-input").report()
    truth = json.loads((examples / "tensorflow-slow-input/truth.json").read_text())

    finding = slow.findings[0]
    assert (finding.id, finding.severity, finding.cost_per) == ("input-bound", "high", "step")
    assert finding.cost_us == pytest.approx(sum(truth["input_us"]) / truth["steps"], rel=0.05)
    assert finding.evidence[0].text in str(finding)
    assert finding.title in str(slow)
    assert opscope.load(examples / "tensorflow-fixed-input").report().findings == []
    assert as_json(pickle.loads(pickle.dumps(slow))) == as_json(slow)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda p: p.ops(by="colour"), ["ops", "--by", "colour"]),
        (lambda p: p.ops(steps="90:"), ["ops", "--steps", "90:"]),
        (lambda p: p.ops(ranks=[4, 5]), ["ops", "--ranks", "4,5"]),
        (lambda p: p.ops(match="("), ["ops", "--match", "("]),
        (lambda p: p.ops(table="nope"), ["ops", "--table", "nope"]),
        (lambda p: p.ops(macth="x"), ["ops", "--macth=x"]),
        (lambda p: p.sql("SELECT nope FROM events"), ["sql", "SELECT nope FROM events"]),
        (lambda p: p.sql("DROP TABLE events"), ["sql", "DROP TABLE events"]),
    ],
)
def test_an_error_has_the_commands_message(command, examples, ask, words):
    profile = opscope.load(examples / "jax")
    with pytest.raises(opscope.Error) as raised:
        ask(profile)
    said = command.run(words[0], examples / "jax", *words[1:], status=2).stderr
    assert f"opscope: {raised.value}\n" == said
    assert len(profile.steps()["steps"]) == 6


@pytest.mark.parametrize("name", ["missing", "empty.json", "."])
def test_an_unreadable_path_fails_at_load(command, tmp_path, name):
    (tmp_path / "empty.json").touch()
    with pytest.raises(opscope.Error) as raised:
        opscope.load(tmp_path / name)
    assert f"opscope: {raised.value}\n" == command.run(tmp_path / name, status=2).stderr


def test_what_only_python_can_get_wrong(examples):
    profile = opscope.load(examples / "jax")
    for keywords in [{"ranks": []}, {"steps": (1, 3)}, {"match": "a\0b"}, {"help": True}]:
        with pytest.raises(opscope.Error):
            profile.ops(**keywords)
    with pytest.raises(TypeError, match="load"):
        profile.ops(run="other")
    with pytest.raises(TypeError, match="not int"):
        opscope.load(3)
    with pytest.raises(opscope.Error, match="needs a notebook"):
        profile.show()
    with profile:
        kept = profile.steps()
    with pytest.raises(opscope.Error, match="closed"):
        profile.ops()
    assert len(kept["steps"]) == 6


def test_a_run_is_read_once(write_trace, tmp_path):
    profile = opscope.load(write_trace(tmp_path / "logs/trace.json").parent)
    shutil.rmtree(tmp_path / "logs")

    assert profile.ops()["ops"][0]["count"] == 10
    assert profile.sql("SELECT sum(count) AS n FROM ops")["result"][0] == {"n": 10}
    assert opscope.diff(profile, profile)["summary"][0]["before"] == 1000
    profile.report(html=tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().startswith("<!doctype html>")


def test_a_run_too_large_to_hold_is_read_for_each_question(write_trace, tmp_path):
    path = write_trace(tmp_path / "trace.json", steps=10_000)
    assert path.stat().st_size > 1 << 20
    profile = opscope.load(path, cache_mb=1)

    assert profile.ops()["ops"][0]["count"] == 10_000
    path.unlink()
    with pytest.raises(opscope.Error, match=r"trace\.json"):
        profile.ops()


def test_load_warns_once_and_picks_a_run(write_trace, tmp_path):
    write_trace(tmp_path / "first/trace.json", steps=3)
    write_trace(tmp_path / "second/trace.json", steps=4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        newest = opscope.load(tmp_path)
        result = newest.steps(match="x")

    assert [(w.message.id, w.filename) for w in caught] == [
        ("several-runs", __file__),
        ("filter-ignored", __file__),
    ]
    assert [warning.id for warning in result.warnings] == ["several-runs", "filter-ignored"]
    assert sorted(newest.info()["runs"].column("run")) == ["first", "second"]
    first = opscope.load(tmp_path, run="fir")
    assert (first.run, len(first.steps()["steps"])) == ("first", 3)


def test_paths_outlive_a_change_of_folder(write_trace, tmp_path, monkeypatch):
    write_trace(tmp_path / "a/trace.json")
    monkeypatch.chdir(tmp_path / "a")
    profile = opscope.load("trace.json", cache_mb=0)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sizes.txt").write_text("10\n" * 50 + "100\n" * 50)

    assert profile.shapes(sizes="sizes.txt", buckets=2)["buckets"].column("size") == [10, 100]


def test_bytes_load_and_leave_nothing_behind(examples, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    content = (examples / "pytorch/example.pt.trace.json.gz").read_bytes()
    truth = json.loads((examples / "pytorch/truth.json").read_text())

    assert len(opscope.load(content).steps()["steps"]) == truth["steps"]
    assert list(tmp_path.iterdir()) == []


def test_a_graph_loads_for_layout(command, tmp_path):
    graph = tmp_path / "graph.pbtxt"
    graph.write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "w" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "conv" op: "Conv2D" input: "x" input: "w"
               attr { key: "T" value { type: DT_FLOAT } }
               attr { key: "padding" value { s: "SAME" } }
               attr { key: "data_format" value { s: "NHWC" } }
               attr { key: "strides" value { list { i: 1 i: 1 i: 1 i: 1 } } } }
        node { name: "y" op: "Softmax" input: "conv" attr { key: "T" value { type: DT_FLOAT } } }
    """)
    model = opscope.load(graph)
    result = model.layout(gpu=7.5, inputs={"x": (8, 32, 32, 3), "w": (3, 3, 3, 16)}, fold=False)

    flags = ["--gpu", "7.5", "--inputs", "x=8x32x32x3,w=3x3x3x16", "--fold", "no"]
    assert as_json(result) == command.json("layout", graph, *flags)
    assert 8 * 32 * 32 * 3 * 4 in result["transposes"].column("bytes")
    with pytest.raises(opscope.Error):
        model.ops()


def test_diff_takes_profiles_or_paths(command, write_trace, tmp_path):
    before = write_trace(tmp_path / "before.json", step_us=1000)
    after = write_trace(tmp_path / "after.json", step_us=1500)
    result = opscope.diff(opscope.load(before), after, by="type", warm_up=0)

    assert as_json(result) == command.json("diff", before, after, "--by=type", "--warm-up=0")
    step = next(row for row in result["summary"] if row["metric"] == "step_us")
    assert (step["change_share"], step["verdict"]) == (0.5, "worse")


def test_one_path_loaded_twice_is_two_runs(write_trace, tmp_path):
    before = opscope.load(write_trace(tmp_path / "trace.json", step_us=1000))
    after = opscope.load(write_trace(tmp_path / "trace.json", step_us=20_000))
    result = opscope.diff(before, after)

    assert (result["summary"][0]["before"], result["summary"][0]["after"]) == (1000, 20_000)
    assert result.warnings == []


def test_gates_raise(examples, write_trace, tmp_path):
    with pytest.raises(opscope.GateFailed, match="failed --fail-on high: 1 finding"):
        opscope.load(examples / "tensorflow-slow-input").report(fail_on="high")
    opscope.load(examples / "tensorflow-fixed-input").report(fail_on="low")

    before = write_trace(tmp_path / "before.json", step_us=1000)
    after = write_trace(tmp_path / "after.json", step_us=1500)
    with pytest.raises(opscope.GateFailed, match="failed --fail-over"):
        opscope.diff(before, after, fail_over="10%", fail_metrics=["step_us"])
    opscope.diff(before, after, fail_over="60%")
    with pytest.raises(opscope.Error, match="could not be judged"):
        opscope.diff(before, after, fail_over="60%", fail_metrics=["peak_bytes"])


def test_threads_each_get_their_own_answer(examples):
    profile = opscope.load(examples / "jax")
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda n: profile.sql(f"SELECT {n} AS n")["result"][0]["n"], range(100))
    assert list(answers) == list(range(100))


def test_a_cluster_gets_the_command_line(command, examples, monkeypatch):
    asked = []

    def run(argv, cluster, storage_options):
        asked.append((argv, cluster))
        return subprocess.run([command.path, *argv], capture_output=True)

    monkeypatch.setitem(sys.modules, "opscope.cluster", types.SimpleNamespace(run=run))
    path = examples / "tensorflow-slow-input"
    remote, local = (
        opscope.load(path, run="run", cluster="tcp://scheduler:8786"),
        opscope.load(path),
    )
    assert asked == []

    assert as_json(remote.ops(by="type")) == as_json(local.ops(by="type"))
    argv = ["ops", str(path), "--by=type", "--format", "json", "--run=run"]
    assert asked == [(argv, "tcp://scheduler:8786")]
    assert remote.kernels()["kernels"].columns == local.kernels()["kernels"].columns
    assert "waits" in remote.report()._repr_html_()
    with pytest.raises(opscope.GateFailed, match="--fail-on"):
        remote.report(fail_on="high")
    with pytest.raises(opscope.Error, match=r"^--steps matches no step"):
        remote.ops(steps=99)
    asked.clear()
    assert remote.sql("SELECT count(*) AS n FROM steps")["result"][0] == {"n": 8}
    assert asked == []


def test_the_manuals_examples_run(examples, monkeypatch):
    monkeypatch.chdir(examples.parent)
    manual = (examples.parent / "docs/python.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["changes"]["summary"][0]["verdict"] == "better"


def test_importing_it_loads_nothing_else(python):
    code = "import sys; had = {*sys.modules}; import opscope; print(*{*sys.modules} - had)"
    assert set(python("-c", code).stdout.split()) <= {"opscope", "__future__"}


def test_using_it_needs_only_the_standard_library(python, command, examples):
    code = """if True:
        import sys
        from opscope import *
        import opscope
        result = load(sys.argv[1]).steps()
        print("opscope", opscope.__version__)
        print(len(list(result["steps"])))
        try:
            result.to_pandas()
        except Error as error:
            print(error)
    """
    lines = python("-S", "-c", code, examples / "jax").stdout.splitlines()
    assert lines[:2] == [command.run("--version").stdout.strip(), "6"]
    assert lines[-1] == "Run: pip install pandas"


def test_a_terminal_escape_in_a_name_is_spelt_out(examples, tmp_path):
    log = (examples / "out-of-memory" / "tensorflow-fragmented.txt").read_text()
    finding = opscope.load(log.replace("bfc_cpu", "bfc\x1b[2J").encode()).memory().findings[0]
    with pytest.raises(opscope.Error) as missing:
        opscope.load(tmp_path / "gone\x1b[2J")

    for text in [str(finding), str(missing.value), str(opscope.ProfileWarning("\x1b[2J"))]:
        assert "\\x1b[2J" in text
        assert "\x1b" not in text


def test_a_profile_shows_no_secret_of_its_address():
    profile = opscope.load("s3://me:SECRET@bucket/logs?signature=SECRET", cluster="never asked")
    assert repr(profile) == "<Profile of s3://bucket/logs>"
