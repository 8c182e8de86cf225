"""One run is one capture, whatever lies beside it."""

import gzip
import io
import json
import shutil
import zipfile

import pytest
from test_serve import eventually, serve, write_old  # noqa: F401

from bench.synthetic.wire import nested, number, text

# ruff: noqa: F811

BASE_S = 1_700_000_000


def kineto(rank=None, world_size=2, at_s=0, step_us=1000):
    """Four steps, from `at_s` after BASE_S."""
    marker = {"ph": "X", "cat": "user_annotation", "pid": 1, "tid": 1, "dur": step_us}
    events = [
        {**marker, "name": f"ProfilerStep#{i}", "ts": int(at_s * 1e6) + 1 + i * step_us}
        for i in range(4)
    ]
    job = {} if rank is None else {"distributedInfo": {"rank": rank, "world_size": world_size}}
    head = {"schemaVersion": 1, **job, "baseTimeNanoseconds": BASE_S * 10**9}
    return json.dumps({**head, "traceEvents": events}).encode()


def write_rank(folder, rank, at_s=0, **about):
    name = f"node_{rank}.{(BASE_S + at_s) * 10**9}.pt.trace.json"
    return write_old(folder / name, kineto(rank, at_s=at_s, **about))


def runs_in(opscope, folder):
    return {run["run"]: run for run in opscope.table("runs", "info", folder)}


def sizes(opscope, folder):
    return [run["files"] for run in runs_in(opscope, folder).values()]


def warnings_of(answer):
    return [warning["id"] for warning in answer["warnings"]]


@pytest.mark.parametrize("path", ["lora_rank_{}/trace.json", "lora_rank_{}.json"])
def test_a_number_in_a_name_makes_no_job_of_two_experiments(opscope, tmp_path, path):
    for setting in (8, 64):
        write_old(tmp_path / path.format(setting), kineto())
    assert sizes(opscope, tmp_path) == [1, 1]


def test_experiments_named_like_ranks_keep_their_own_ranks(opscope, tmp_path):
    for setting in (8, 64):
        for rank in (0, 1):
            write_rank(tmp_path / f"lora_rank_{setting}", rank)
    assert sizes(opscope, tmp_path) == [2, 2]


def test_ranks_in_folders_of_their_own_are_one_run(opscope, tmp_path):
    for rank in (0, 1):
        write_rank(tmp_path / f"rank{rank}", rank)
    assert sizes(opscope, tmp_path) == [2]


@pytest.mark.parametrize("later_s", [2, 600])
def test_a_rank_never_joins_another_ranks_earlier_capture(opscope, tmp_path, later_s):
    for rank in (0, 1):
        write_rank(tmp_path, rank, step_us=600)
    write_rank(tmp_path, 0, at_s=later_s, step_us=1200)
    answer = opscope.json("steps", tmp_path)

    assert {step["duration_us"] for step in answer["tables"]["steps"]} == {1200}
    assert "missing-ranks" in warnings_of(answer)
    assert "1 of 2 ranks" in " ".join(opscope.run(tmp_path).stdout.split())
    assert [run["missing_ranks"] for run in runs_in(opscope, tmp_path).values()] == [1, 0]


def test_lone_ranks_of_different_times_stay_apart(opscope, tmp_path):
    write_rank(tmp_path, 0)
    write_rank(tmp_path, 1, at_s=600)
    assert sizes(opscope, tmp_path) == [1, 1]


def test_jobs_of_different_sizes_stay_apart(opscope, tmp_path):
    for rank in range(2):
        write_old(tmp_path / f"small{rank}.json", kineto(rank, 2))
    for rank in range(4):
        write_old(tmp_path / f"large{rank}.json", kineto(rank, 4))
    assert sorted(sizes(opscope, tmp_path)) == [2, 4]


def test_the_page_waits_for_a_rank_that_is_being_written(serve, tmp_path):
    for rank in (0, 1):
        write_rank(tmp_path, rank)
    write_rank(tmp_path, 0, at_s=60)
    late = write_rank(tmp_path, 1, at_s=60)
    whole = late.read_bytes()
    late.write_bytes(whole[:-40])
    server = serve(tmp_path)

    def listed():
        return [run["files"] for run in server.json("/api/v1/runs")["tables"]["runs"]]

    assert listed() == [2]
    late.write_bytes(whole)
    eventually(lambda: listed() == [2, 2])


def test_an_xspace_that_ends_between_two_planes_is_truncated(opscope, tmp_path):
    event = nested(
        4, number(1, 1) + number(2, 0) + number(3, 10**6) + nested(4, number(1, 1) + number(3, 7))
    )
    names = nested(4, number(1, 1) + nested(2, number(1, 1) + text(2, "cuLaunchKernel")))
    names += nested(5, number(1, 1) + nested(2, number(1, 1) + text(2, "correlation_id")))
    host = nested(1, text(2, "/host:CPU") + nested(3, number(1, 1) + event) + names)
    cut = write_old(tmp_path / "cut.xplane.pb", host)
    whole = write_old(tmp_path / "whole.xplane.pb", host + text(4, "node"))

    assert "truncated" in warnings_of(opscope.json("info", cut))
    assert "truncated" not in warnings_of(opscope.json("info", whole))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_two_recordings_of_one_host_are_two_runs(opscope, examples, tmp_path, pack):
    for name, example in ("a", "tensorflow-slow-input"), ("a.2", "tensorflow-fixed-input"):
        space = next((examples / example).rglob("*.xplane.pb")).read_bytes()
        write_old(tmp_path / f"plugins/profile/base/{name}.xplane.pb", pack(space))

    assert sizes(opscope, tmp_path) == [1, 1]
    gate = opscope.run("diff", tmp_path, tmp_path, "--run=base", "--fail-over=5%", status=2)
    assert "recorded more than once" in gate.stderr


@pytest.mark.parametrize(("stem", "expected"), [("node.pid", [2]), ("node.", [1, 1])])
def test_only_traced_processes_may_follow_each_other_in_a_run(opscope, tmp_path, stem, expected):
    event = nested(3, number(1, 1) + nested(4, number(1, 1) + number(2, 0) + number(3, 10**6)))
    name = nested(4, number(1, 1) + nested(2, number(1, 1) + text(2, "work")))
    host = nested(1, text(2, "/host:CPU") + event + name)
    for turn in (1, 2):
        times = text(2, "Task Environment")
        for key, stat in enumerate(["profile_start_time", "profile_stop_time"], 1):
            times += nested(5, number(1, key) + nested(2, number(1, key) + text(2, stat)))
            times += nested(6, number(1, key) + number(3, (BASE_S + 2 * turn + key) * 10**9))
        path = tmp_path / f"plugins/profile/run/{stem}{turn}.xplane.pb"
        write_old(path, host + nested(1, times) + text(4, "node"))

    assert sizes(opscope, tmp_path) == expected


def test_a_gate_does_not_pass_a_run_that_has_lost_a_rank(opscope, tmp_path):
    for side, rank in ("before", 0), ("before", 1), ("after", 0):
        write_rank(tmp_path / side, rank)
    opscope.run("diff", tmp_path / "before", tmp_path / "after", "--fail-over=5%", status=2)
    opscope.run("diff", tmp_path / "after", tmp_path / "after", "--fail-over=5%")


def test_a_host_called_worker_is_no_rank(opscope, tmp_path):
    for rank in (0, 1):
        write_old(tmp_path / f"worker-0.rank{rank}.json", kineto())
    assert sizes(opscope, tmp_path) == [2]


def test_what_arrives_later_renames_no_run(opscope, tmp_path):
    names = set()
    for path in ["r/a.json", "r/b.json", "plugins/profile/r/a.json", "plugins/profile/r/b.json"]:
        write_old(tmp_path / path, kineto(at_s=60 * len(names), step_us=100 + len(names)))
        earlier, names = names, set(runs_in(opscope, tmp_path))
        assert earlier < names

    reached = [opscope.table("steps", "steps", tmp_path, "--run", name)[0] for name in names]
    assert sorted(step["duration_us"] for step in reached) == [100, 101, 102, 103]


def test_the_page_and_info_list_the_same_runs_with_archives(serve, opscope, examples, tmp_path):
    write_old(tmp_path / "plain.json", kineto())
    write_old(tmp_path / "packed.json.gz", gzip.compress(kineto()))
    log = examples / "out-of-memory/tensorflow-fragmented.txt"
    write_old(tmp_path / "job.log", log.read_bytes())
    archive = shutil.make_archive(tmp_path / "job", "zip", examples / "jax")
    write_old(tmp_path / "job.zip", (tmp_path / archive).read_bytes())

    listed = serve(tmp_path).runs()
    assert listed == list(runs_in(opscope, tmp_path))
    assert len(listed) == 4


def test_an_upload_says_that_a_host_was_left_out(serve, examples):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.write(next(examples.glob("jax/**/*.xplane.pb")), "plugins/profile/r/a.xplane.pb")
        archive.writestr("plugins/profile/r/b.xplane.pb", b"")
    server = serve()
    server.json("/api/v1/uploads?name=job.zip", 201, method="POST", body=packed.getvalue())

    (warning,) = server.json("/api/v1/analyses/steps")["warnings"]
    assert "b.xplane.pb" in warning["message"]


def test_a_converted_job_keeps_its_ranks_apart(opscope, tmp_path):
    for rank in (0, 1):
        write_rank(tmp_path / "job", rank, step_us=600 + 300 * rank)
    opscope.run("convert", tmp_path / "job", "-o", tmp_path / "job.json")

    def steps(path):
        return [(row["rank"], row["duration_us"]) for row in opscope.table("steps", "steps", path)]

    assert steps(tmp_path / "job.json") == steps(tmp_path / "job")
