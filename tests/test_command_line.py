"""Paths, formats, exit statuses and messages, as a shell sees them."""

import ast
import csv
import gzip
import io
import json
import os
import re
import shutil
import subprocess

import pytest


@pytest.fixture
def xspace(examples):
    return examples / "tensorflow-slow-input/plugins/profile/run/example.xplane.pb"


@pytest.fixture
def ops(opscope, xspace):
    return opscope.table("ops", "ops", xspace)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_reads_as_its_folder(opscope, examples, ops, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "logs", kind, examples / "tensorflow-slow-input")
    assert opscope.table("ops", "ops", archive) == ops


@pytest.mark.parametrize("tool", ["gzip", "zstd", "cat"])
def test_content_decides_and_not_the_name(opscope, xspace, ops, tmp_path, tool):
    content = subprocess.check_output([tool], input=xspace.read_bytes())
    (tmp_path / "notes.txt").write_bytes(content)

    assert opscope.table("ops", "ops", tmp_path / "notes.txt") == ops
    assert opscope.table("ops", "ops", "-", stdin=content) == ops


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_saved_on_windows_reads_the_same(opscope, examples, tmp_path, encoding):
    for name in ["timeline.json", "run_metadata.pbtxt"]:
        original = examples / "tensorflow1-session" / name
        (tmp_path / name).write_text(original.read_text(), encoding=encoding, newline="\r\n")
        assert opscope.table("ops", "ops", tmp_path / name) == opscope.table("ops", "ops", original)


def test_a_cut_gzip_gives_what_came_before_with_a_warning(opscope, examples, tmp_path):
    whole = examples / "pytorch/example.pt.trace.json.gz"
    (tmp_path / "cut").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])

    done = opscope.run("info", tmp_path / "cut")
    events = [opscope.table("files", "info", path)[0]["events"] for path in [tmp_path, whole]]
    assert "warning" in done.stderr
    assert 0 < events[0] < events[1]


def test_a_leading_tilde_is_the_home_folder(opscope, xspace, ops):
    home = {**os.environ, "HOME": str(xspace.parent)}
    assert opscope.table("ops", "ops", "~/example.xplane.pb", env=home) == ops


def test_csv_holds_every_row_and_text_says_what_it_left_out(opscope, xspace, ops):
    rows = list(csv.DictReader(io.StringIO(opscope.run("ops", xspace, "--format=csv").stdout)))

    assert [row["name"] for row in rows] == [op["name"] for op in ops]
    assert f"{len(ops) - 3} rows left out" in opscope.run("ops", xspace, "--top", 3).stdout


def test_json_has_the_four_keys_and_one_thread_changes_nothing(opscope, xspace):
    report = opscope.json(xspace)

    assert list(report) == ["schema", "tables", "findings", "warnings"]
    assert opscope.json(xspace, "--threads", 1) == report


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["opps", "PROFILE"], 'no command "opps"'),
        (["ops"], "PATH is required"),
        (["ops", "missing"], "missing"),
        (["ops", "PROFILE", "--by", "colour"], "name, type, scope"),
        (["ops", "PROFILE", "--top", "many"], "whole number"),
        (["ops", "PROFILE", "--match", "("], "regular expression"),
        (["ops", "PROFILE", "--steps", "9:3"], "first and a last step"),
        (["ops", "PROFILE", "--table", "nope"], "ops"),
        (["convert", "PROFILE", "-o", "PROFILE"], "part of the input"),
        (["convert", "PROFILE", "-o", "no/such/folder/out.json"], "no/such/folder"),
    ],
)
def test_wrong_usage_exits_2_and_says_why(opscope, xspace, tmp_path, arguments, message):
    copy = shutil.copy(xspace, tmp_path)
    words = [copy if word == "PROFILE" else word for word in arguments]
    done = opscope.run(*words, status=2, cwd=tmp_path)

    assert message in done.stderr
    assert done.stdout == ""
    assert (tmp_path / xspace.name).read_bytes() == xspace.read_bytes()


def test_the_manuals_tables_are_the_programs(opscope, examples):
    manual = (examples.parent / "docs/tables.md").read_text()
    assert opscope.run("reference").stdout == manual, "run: make reference"


def test_the_python_methods_are_the_programs(opscope, examples):
    def code(text):
        # The formatter only moves spaces and changes quotes.
        return re.sub(r"(\\n|\s)+", "", ast.unparse(ast.parse(text)))

    package = (examples.parent / "python/opscope/_analyses.py").read_text()
    assert code(opscope.run("reference", "--python").stdout) == code(package), "run: make reference"


def test_help_before_a_command_is_that_commands(opscope):
    assert opscope.run("--help", "ops").stdout == opscope.run("ops", "--help").stdout


def test_a_blank_option_of_an_analysis_counts_as_none_but_a_blank_gate_does_not(opscope, examples):
    run = examples / "pytorch"
    assert opscope.json("memory", run, "--at", "") == opscope.json("memory", run)
    opscope.run("diff", run, run, "--fail-over", "", status=2)


def test_one_event_at_time_zero_does_not_cost_the_one_at_a_real_time(opscope):
    events = [
        {"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": 5}
        for name, ts in [("stray", 0), ("real", 1_700_000_000_000_000)]
    ]
    rows = opscope.table("ops", "ops", "-", stdin=json.dumps(events).encode())
    assert [row["name"] for row in rows] == ["real"]


def test_a_name_cannot_drive_the_terminal(opscope):
    trace = rb'[{"ph":"X","name":"a\u001b[2Jb","pid":1,"tid":1,"ts":0,"dur":5}]'
    text = opscope.run("ops", "-", stdin=trace).stdout

    assert "[2Jb" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    "path", ["jax", "onnxruntime", "pytorch", "tensorflow-slow-input", "tensorflow1-session"]
)
def test_a_converted_trace_gives_the_same_steps(opscope, examples, tmp_path, path):
    opscope.run("convert", examples / path, "-o", tmp_path / "out.json.gz")

    assert gzip.decompress((tmp_path / "out.json.gz").read_bytes()).startswith(b"{")
    before, after = (opscope.table("breakdown", "steps", p) for p in [examples / path, tmp_path])
    assert after == before


def test_convert_says_that_it_leaves_out_half_an_arrow(opscope, tmp_path):
    def point(phase, flow, time):
        return {"ph": phase, "id": flow, "name": "arrow", "bp": "e", "ts": time}

    slices = [{"ph": "X", "name": "work", "ts": start, "dur": 5} for start in (0, 10)]
    trace = tmp_path / "trace.json"
    trace.write_text(json.dumps([*slices, point("s", 1, 1), point("f", 1, 11), point("f", 2, 12)]))

    done = opscope.run("convert", trace, "-o", "-")
    phases = [event["ph"] for event in json.loads(done.stdout)["traceEvents"]]
    assert (phases.count("s"), phases.count("f")) == (1, 1)
    assert "1 flow event left out" in done.stderr
