"""Jobs that are drawn to a plan. The truth about a change is the job drawn with that change."""

import json

import pytest
from kineto import BACKWARD, GEMM, START_US, Trace, by, findings_of

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevComm*)"
MIB = 1 << 20


def message(ranks, mebibytes, name="allreduce", group="0"):
    sizes = {"In msg nelems": int(mebibytes * MIB / 2), "Out msg nelems": int(mebibytes * MIB / 2)}
    return sizes | {
        "Collective name": name,
        "dtype": "BFloat16",
        "Group size": len(ranks),
        "Process Group Name": group,
        "Process Group Ranks": str(list(ranks)),
    }


def draw_job(work, transfer=2000, rounds=2, steps=range(4), mebibytes=512, hosts=None):
    """In each round, every rank computes for `work(rank, round)`, and then all reduce. Each host
    launches its whole step at once, and waits for the end."""
    ranks = range(4)
    traces = [Trace(rank, len(ranks)) for rank in ranks]
    now = 0
    for step in steps:
        start, now = now, now + 20
        for turn in range(rounds):
            at, lengths = start + 20 * turn, [work(rank, step * rounds + turn) for rank in ranks]
            end = now + max(lengths) + transfer
            for trace, length in zip(traces, lengths, strict=True):
                trace.run("aten::mm", at, GEMM, now, now + length)
                sent = message(ranks, mebibytes)
                trace.run("nccl:all_reduce", at + 10, ALL_REDUCE, now + length, end, **sent)
            now = end
        for rank, trace in enumerate(traces):
            trace.step(step, start, now).call("cudaDeviceSynchronize", start + 20 * rounds, now)
            trace.header |= {"host_name": hosts[rank]} if hosts else {}
    return traces


def save(traces, folder):
    for rank, trace in enumerate(traces):
        trace.save(folder / f"rank{rank}.json")
    return folder


def even(rank, turn):
    return 10_000


def rank_2_is_slow(rank, turn):
    return 16_000 if rank == 2 else 10_000


def each_in_turn(rank, turn):
    return 16_000 if rank == turn % 4 else 8000


def shifted(traces):
    for rank, trace in enumerate(traces):
        for event in trace.events:
            event["ts"] += rank * 1_234_567
        # Each profiler starts at a time of its own.
        trace.events.append(trace.events[0] | {"name": "aten::empty", "args": {}})
        trace.events[-1]["ts"] -= 5000 * (rank + 1)
    return traces


def test_transfer_is_the_time_on_the_rank_that_comes_last(opscope, tmp_path):
    tables = opscope.json("collectives", save(draw_job(rank_2_is_slow), tmp_path))["tables"]

    (row,) = tables["collectives"]
    assert row == {
        "kind": "all_reduce",
        "group": "0 [0, 1, 2, 3]",
        "group_size": 4,
        "dtype": "bfloat16",
        "count": 8,
        "bytes": 8 * 512 * MIB,
        "transfer_us": 8 * 2000,
        "waiting_us": 8 * 6000 * 3 / 4,
        "exposed_us": 8 * (2000 + 6000 * 3 / 4),
        "bus_gigabytes_per_second": pytest.approx(512 * MIB * 1.5 / 2e-3 / 1e9),
    }
    assert by(tables["group_waits"], "rank", "last_share") == {0: 0, 1: 0, 2: 1, 3: 0}


@pytest.mark.parametrize(
    ("work", "options", "truth"),
    [
        (rank_2_is_slow, [], {"work": rank_2_is_slow}),
        (rank_2_is_slow, ["--without=stragglers"], {"work": even}),
        (rank_2_is_slow, ["--on-ranks=2", "--speedup=2"], {"work": even}),
        (rank_2_is_slow, ["--on-ranks=1", "--speedup=2"], {"work": rank_2_is_slow}),
        (rank_2_is_slow, ["--without=communication"], {"work": rank_2_is_slow, "transfer": 0}),
        (rank_2_is_slow, ["--network=0.5"], {"work": rank_2_is_slow, "transfer": 4000}),
        (each_in_turn, ["--without=imbalance"], {"work": even}),
        (even, ["--speedup=2", "--network=4"], {"work": lambda *_: 5000, "transfer": 500}),
    ],
)
def test_the_replay_gives_the_step_of_the_changed_job(opscope, tmp_path, work, options, truth):
    (changed,) = opscope.table("summary", "report", save(draw_job(**truth), tmp_path / "after"))

    for name, traces in [("plain", draw_job(work)), ("shifted", shifted(draw_job(work)))]:
        (row,) = opscope.table("prediction", "whatif", save(traces, tmp_path / name), *options)
        assert row["before_us"] == row["recorded_us"]
        assert row["after_us"] == pytest.approx(changed["mean_us"], rel=0.002)


def test_overlap_leaves_only_the_last_transfer_exposed(opscope, tmp_path):
    job = save(draw_job(even, rounds=5, steps=[0]), tmp_path)
    (row,) = opscope.table("prediction", "whatif", job, "--overlap=full")
    assert row["saving_us"] == 4 * 2000


def test_the_critical_path_crosses_to_whichever_rank_is_last(opscope, tmp_path):
    rows = opscope.table("critical_ranks", "whatif", save(draw_job(each_in_turn), tmp_path))
    assert by(rows, "rank", "working_us") == pytest.approx(dict.fromkeys(range(4), 32_000), abs=50)
    assert by(rows, "rank", "transfer_us") == dict.fromkeys(range(4), 4000)


def test_a_converted_job_has_its_collectives_end_together(opscope, tmp_path):
    job = save(shifted(draw_job(rank_2_is_slow)), tmp_path)
    events = json.loads(opscope.run("convert", job, "-o", "-").stdout)["traceEvents"]

    ends = [each["ts"] + each["dur"] for each in events if each["name"] == ALL_REDUCE]
    assert (len(ends), len(set(ends))) == (32, 8)
    assert max(ends) < START_US


def test_a_straggler_is_priced_by_the_replay_and_told_from_its_peers(opscope, tmp_path):
    finding = findings_of(opscope, save(draw_job(rank_2_is_slow), tmp_path))["straggler"]
    assert (finding["subject"], finding["cost_us"]) == ("rank 2", 12_000)
    assert "no more work" in finding["evidence"][0]["text"]


def test_waiting_for_each_rank_in_turn_blames_none(opscope, tmp_path):
    findings = findings_of(opscope, save(draw_job(each_in_turn), tmp_path))
    assert list(findings) == ["exposed-communication"]
    assert findings["exposed-communication"]["cost_us"] == 2 * (16_000 - 10_000)
    assert "equal work" in findings["exposed-communication"]["fix"]


@pytest.mark.parametrize(
    ("mebibytes", "rounds", "hosts", "finding", "words"),
    [
        (64, 2, "aaaa", "slow-links", "NVLink"),
        (64, 2, "abab", "exposed-communication", ""),  # Nothing says what that network carries.
        (2048, 2, "aaaa", "exposed-communication", ""),
        (0.25, 30, "aaaa", "exposed-communication", "bandwidth would not help"),
    ],
)
def test_a_link_is_slow_only_on_evidence(
    opscope, tmp_path, mebibytes, rounds, hosts, finding, words
):
    job = draw_job(even, transfer=10_000, rounds=rounds, mebibytes=mebibytes, hosts=hosts)
    findings = findings_of(opscope, save(job, tmp_path))

    assert list(findings) == [finding]
    assert words in findings[finding]["fix"]
    # At 60% of 450 GB/s, all but a twenty-seventh of the transfer goes.
    saved = 1 - 64 * MIB * 1.5 / 0.01 / 270e9 if finding == "slow-links" else 1
    assert findings[finding]["cost_us"] == pytest.approx(rounds * 10_000 * saved, rel=0.02)


@pytest.mark.parametrize("fault", ["later capture", "lost call"])
def test_what_cannot_be_matched_is_left_out_and_named(opscope, tmp_path, fault):
    traces = draw_job(rank_2_is_slow)
    events = traces[3].events
    if fault == "lost call":
        events.remove(next(each for each in events if each["name"] == ALL_REDUCE))
    else:
        second = next(each["ts"] for each in events if each["name"] == "ProfilerStep#1")
        events[:] = [each for each in events if each["ts"] >= second]

    result = opscope.json("collectives", save(traces, tmp_path))
    (row,) = result["tables"]["collectives"]
    assert (row["count"], row["transfer_us"]) == (6, 6 * 2000)
    (warning,) = result["warnings"]
    assert "in step 0 could not be matched" in warning["message"]


def test_one_ranks_file_cannot_tell_waiting_from_transfer(opscope, tmp_path):
    path = save(draw_job(rank_2_is_slow), tmp_path) / "rank0.json"
    (row,) = opscope.table("collectives", "collectives", path)
    assert (row["transfer_us"], row["waiting_us"]) == (8 * 8000, None)
    assert "cannot be told from transfer" in opscope.run("collectives", path).stdout


def draw_pipeline(first_us):
    """Over gloo. A batch goes through three stages and back. The other stages take 3 ms."""
    traces = [Trace(rank, 3) for rank in range(3)]
    idle, now = [0, 0, 0], 0

    def hand_over(sender, receiver):
        nonlocal now
        for rank, peer, verb in [(sender, receiver, "send"), (receiver, sender, "recv")]:
            call = "c10d::send" if verb == "send" else "c10d::recv_"
            traces[rank].op(
                call, idle[rank], idle[rank] + 1, **{"Concrete Inputs": ["", "", str(peer)]}
            )
            traces[rank].label(f"gloo:{verb}", idle[rank] + 1, now + 100)
            idle[rank] = now + 100
        now += 100

    for step in range(3):
        starts = list(idle)
        for rank, length in enumerate([first_us, 3000, 3000]):
            traces[rank].op(BACKWARD, now, now + length)
            now = idle[rank] = now + length
            hand_over(rank, (rank + 1) % 3)
        for rank, trace in enumerate(traces):
            trace.step(step, starts[rank], idle[rank])
    return traces


def test_a_send_pairs_with_its_receive(opscope, tmp_path):
    job = save(draw_pipeline(9000), tmp_path / "before")

    rows = opscope.table("collectives", "collectives", job)
    assert by(rows, "group", "transfer_us") == {"0 to 1": 297, "1 to 2": 297, "2 to 0": 297}
    (truth,) = opscope.table("summary", "report", save(draw_pipeline(3000), tmp_path / "after"))
    (row,) = opscope.table("prediction", "whatif", job, "--on-ranks=0", "--speedup=3")
    assert row["after_us"] == pytest.approx(truth["mean_us"], rel=0.002)


def draw_buckets(work):
    """Over gloo. Two buckets of gradients leave from threads of their own, as in DDP."""
    traces, now = [Trace(rank) for rank in range(2)], 0
    for step in range(6):
        lengths = [work(rank, step) for rank in range(2)]
        last = max(lengths)
        for trace, length in zip(traces, lengths, strict=True):
            trace.step(step, now, now + last + 200).op(BACKWARD, now, now + length)
            for thread, part in [(2, 0.75), (3, 1)]:
                start, end = now + length * part, now + last * part + 200
                trace.event("user_annotation", "gloo:all_reduce", start, end, tid=thread)
        now += last + 200
    return traces


def test_waiting_in_two_collectives_at_once_counts_once(opscope, tmp_path):
    job = save(draw_buckets(lambda rank, step: 9000 if rank else 1000), tmp_path)
    assert by(opscope.table("ranks", "steps", job), "rank", "holding_up_us")[1] == pytest.approx(
        8000, abs=200
    )
    (row,) = opscope.table("collectives", "collectives", job)
    assert row["exposed_us"] == 6 * (8200 + 200) / 2


def test_equal_work_also_shortens_what_runs_beside_a_collective(opscope, tmp_path):
    job = save(draw_buckets(lambda rank, step: (1000, 9000)[(rank + step) % 2]), tmp_path)
    (row,) = opscope.table("prediction", "whatif", job, "--without=imbalance")
    assert row["after_us"] == pytest.approx(5200, rel=0.01)
