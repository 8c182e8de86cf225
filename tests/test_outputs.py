"""No output replaces a user's data, and a report file holds only what it was asked to."""

import base64
import gzip
import json
import re
import shutil
import subprocess

import pytest
from test_runs import kineto
from test_serve import write_old

from bench.synthetic.gpu_job import Job
from bench.synthetic.gpu_kineto import write_kineto_traces

WRITERS = [["convert", "-o"], ["report", "--html"]]


@pytest.fixture
def profile(tmp_path):
    return write_old(tmp_path / "logs/a.json", kineto())


@pytest.mark.parametrize(("command", "flag"), WRITERS)
def test_only_an_earlier_output_of_its_kind_is_replaced(opscope, profile, tmp_path, command, flag):
    other_run = write_old(tmp_path / "b.json", kineto(step_us=5))
    notes = write_old(tmp_path / "notes.html", b"<title>mine</title>")
    (tmp_path / "link").symlink_to(notes)
    for path in (profile, other_run, notes, tmp_path / "link"):
        before = path.read_bytes()
        assert "cannot write" in opscope.run(command, profile, flag, path, status=2).stderr
        assert path.read_bytes() == before

    output = write_old(tmp_path / "output", b"")
    for _ in range(2):
        opscope.run(command, profile, flag, output)
    output.chmod(0o444)
    assert "read-only" in opscope.run(command, profile, flag, output, status=2).stderr


def test_a_forgotten_name_after_html_costs_no_profile(opscope, profile, tmp_path):
    second = write_old(tmp_path / "logs/b.json", kineto())
    opscope.run("report", "--html", profile, second, status=2)
    assert profile.read_bytes() == kineto()


def test_convert_keeps_what_it_reads(opscope, profile, tmp_path):
    (tmp_path / "box").mkdir()
    archive = shutil.make_archive(tmp_path / "box/job", "tar", profile.parent)
    opscope.run("convert", tmp_path / "box", "-o", archive, status=2)

    converted = tmp_path / "converted.json"
    opscope.run("convert", archive, "-o", converted)
    with converted.open() as piped:
        command = [opscope.path, "convert", "-", "-o", converted]
        done = subprocess.run(command, stdin=piped, capture_output=True, text=True)
    assert "part of the input" in done.stderr


def test_no_flag_without_a_value_is_an_internal_error(opscope, profile, tmp_path):
    listing = opscope.run("--help").stdout
    commands = set(re.findall(r"^  ([a-z]+)  ", listing, re.MULTILINE))
    assert {"report", "convert", "diff"} < commands
    # The others start a program or a server, or look at the machine.
    for command in commands - {"record", "capture", "serve", "doctor", "tune", "completion"}:
        rest = {"diff": [profile], "sql": ["select 1"], "convert": ["-o", "-"]}.get(command, [])
        for flag in set(re.findall(r"(--[a-z-]+) [A-Z{]", opscope.run(command, "--help").stdout)):
            done = opscope.run(command, profile, *rest, flag, "", status=None, cwd=tmp_path)
            assert done.returncode in (0, 2)
            assert "internal error" not in done.stderr, (command, flag)


def report_text(opscope, *arguments):
    page = opscope.run("report", *arguments, "--html", "-").stdout
    return gzip.decompress(base64.b64decode(re.search(r'id="data">(.*?)<', page)[1])).decode()


def test_a_report_file_names_no_other_file(opscope, profile):
    write_old(profile.parent / "private-run.json", kineto())
    write_old(profile.parent / "private/empty.xplane.pb", b"")
    assert "private" not in report_text(opscope, profile.parent, "--run", "a.json")


@pytest.fixture
def job(tmp_path):
    write_kineto_traces(Job(ranks=2, steps=4, layers=1), tmp_path)
    return tmp_path


def test_a_report_file_lacks_the_ranks_that_were_left_out(opscope, job):
    first = min(job.glob("*.json*"))
    first = first.rename(job / "private.json")
    first.write_text(first.read_text().replace("aten::", "private::"))

    assert "private::" in report_text(opscope, job)
    assert "private" not in report_text(opscope, job, "--ranks", "1")


@pytest.mark.parametrize(
    ("flags", "left_out"),
    [
        (["--match", "aten::"], "private_op"),
        (["--match", "aten::"], "private_kernel"),
        (["--devices", "GPU"], "private_op"),
        (["--devices", "CPU"], "private_kernel"),
        (["--steps", "1:"], "private_op"),
        (["--steps", "1:"], "private_kernel"),
    ],
)
def test_a_report_file_lacks_the_events_that_were_left_out(opscope, tmp_path, flags, left_out):
    trace = json.loads(kineto(step_us=1000))
    for start, op, kernel in (100, "private_op", "private_kernel"), (1100, "aten::mm", "gemm"):
        host = {"ph": "X", "pid": 1, "tid": 1}
        device = {"ph": "X", "pid": 0, "tid": 7, "cat": "kernel"}
        ids = {"correlation": start, "device": 0, "stream": 7}
        trace["traceEvents"] += [
            {**host, "cat": "cpu_op", "name": op, "ts": start, "dur": 600},
            {
                **host,
                "cat": "cpu_op",
                "name": op.replace("private_op", "launcher"),
                "ts": start + 610,
                "dur": 20,
            },
            {
                **host,
                "cat": "cuda_runtime",
                "name": "cudaLaunchKernel",
                "ts": start + 611,
                "dur": 5,
                "args": ids,
            },
            {**device, "name": kernel, "ts": start + 700, "dur": 100, "args": ids},
        ]
    path = write_old(tmp_path / "trace.json", json.dumps(trace).encode())

    assert left_out in report_text(opscope, path)
    assert left_out not in report_text(opscope, path, *flags)
