"""Advice is about the usual step, leaves nothing large out, and fits what the profile shows."""

import pytest
from kineto import BACKWARD, GEMM, Trace, findings_of


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.json"


def steps_of(lengths, draw, **options):
    trace, at = Trace(**options), 0
    for number, length in enumerate(lengths):
        draw(trace.step(number, at, at + length), at, at + length)
        at += length
    return trace


def stall_then_compute(trace, start, end):
    trace.run("aten::mm", end - 10_010, GEMM, end - 10_000, end)


@pytest.mark.parametrize(
    ("stalls", "cost"),
    [([9000, 0, 0, 0], None), ([0, 0, 0, 9000], None), ([900_000, 5000, 5000, 5000], 5000)],
)
def test_an_end_of_the_capture_neither_makes_a_finding_nor_hides_one(opscope, path, stalls, cost):
    steps_of([10_010 + each for each in stalls], stall_then_compute).save(path)

    idle = findings_of(opscope, path).get("device-idle")
    assert (idle and idle["cost_us"]) == pytest.approx(cost, abs=20)
    assert idle is None or idle["cost_share"] == pytest.approx(1 / 3, abs=0.01)


def test_lazy_loading_is_reported_as_once(opscope, path):
    trace = steps_of([90_010, 10_010, 10_010, 10_010], stall_then_compute)
    trace.event("overhead", "Lazy Function Loading", 0, 80_000, pid=-1).save(path)

    (finding,) = findings_of(opscope, path).values()
    assert (finding["id"], finding["cost_per"], finding["cost_us"]) == (
        "unsteady-steps",
        "run",
        80_000,
    )
    assert "80.0 ms to load kernels" in finding["evidence"][1]["text"]


@pytest.mark.parametrize(("gap", "fires"), [(4000, True), (500, False)])
def test_work_that_is_launched_and_waits_is_not_the_hosts_fault(opscope, path, gap, fires):
    def draw(trace, start, end):
        trace.run("aten::mm", start, GEMM, start + 10, start + 3000)
        trace.run("aten::bmm", start + 20, GEMM, start + 3000 + gap, end)

    result = opscope.json("report", steps_of([10_000] * 3, draw).save(path))
    assert {row["part"]: row["mean_us"] for row in result["tables"]["breakdown"]}["queued"] == gap
    found = [(each["id"], each["subject"], each["cost_us"]) for each in result["findings"]]
    assert found == ([("queued-work", "aten::bmm", gap - 1)] if fires else [])


@pytest.mark.parametrize(("length", "fires"), [(3000, True), (500, False)])
def test_copies_within_a_device_are_not_prefetched(opscope, path, length, fires):
    def draw(trace, start, end):
        trace.run(
            "aten::clone",
            start,
            "Memcpy DtoD",
            start + 10,
            start + 10 + length,
            category="gpu_memcpy",
        )
        trace.run("aten::mm", start + 10, GEMM, start + 10 + length, end)

    found = findings_of(opscope, steps_of([10_000], draw).save(path))
    assert list(found) == (["device-copies"] if fires else [])
    assert not fires or found["device-copies"]["cost_us"] == pytest.approx(length, abs=15)


def test_many_short_calls_blame_no_op(opscope, path):
    def draw(trace, start, end):
        for at in range(start, start + 5000, 50):
            trace.op("aten::view", at, at + 50)
        stall_then_compute(trace, start, end)

    idle = findings_of(opscope, steps_of([15_010] * 3, draw).save(path))["device-idle"]
    assert "aten::view" not in idle["subject"] + idle["evidence"][0]["text"]


def test_a_fifth_of_a_step_is_never_passed_over(opscope, path):
    def draw(trace, start, end):
        trace.op("aten::mm", start, start + 7000)

    text = opscope.run("report", steps_of([10_000] * 3, draw).save(path)).stdout
    assert "Nothing stands out" not in text


@pytest.mark.parametrize(
    ("name", "dtype", "trains", "fix"),
    [
        ("allreduce", "Float", True, "compress_hook"),
        ("allreduce", "BFloat16", True, "no_sync"),
        ("allreduce", "Float", False, "fewer devices"),
        ("all_to_allv", "Float", True, "all-to-all"),
    ],
)
def test_the_fix_fits_the_collective(opscope, path, name, dtype, trains, fix):
    def draw(trace, start, end):
        trace.label("DistributedDataParallel.forward", start, start + 10)
        trace.run(BACKWARD if trains else "aten::mm", start, GEMM, start + 10, start + 6000)
        details = {"Collective name": name, "dtype": dtype}
        trace.run("record_param_comms", start + 20, "ncclDevKernel", start + 6000, end, **details)

    finding = findings_of(opscope, steps_of([10_000], draw).save(path))["exposed-communication"]
    assert finding["cost_us"] == 4000
    assert fix in finding["fix"]
    assert ("compress_hook" in finding["fix"]) == (fix == "compress_hook")


@pytest.mark.parametrize("call", ["cudaGraphLaunch", "cudaLaunchKernel"])
def test_graphs_are_advised_only_where_there_are_none(opscope, path, call):
    def draw(trace, start, end):
        for at in range(start, end, 100):
            trace.op("run", at, at + 90).call(call, at + 80).kernel("k", at + 85, at + 95)

    fix = findings_of(opscope, steps_of([2000] * 3, draw).save(path))["launch-bound"]["fix"]
    assert ("reduce-overhead" in fix) == (call == "cudaLaunchKernel")


@pytest.mark.parametrize(
    ("kernel", "fires"),
    [
        ("ampere_sgemm_128x64_tn", True),
        ("gemv2T_kernel<__nv_bfloat16>", False),
        ("triton_tem_fused_mm", False),
    ],
)
def test_mixed_precision_is_for_float32_alone(opscope, path, kernel, fires):
    def draw(trace, start, end):
        trace.run("aten::mm", start, kernel, start + 10, end)

    assert (
        "tensor-cores-unused" in findings_of(opscope, steps_of([10_000], draw).save(path))
    ) == fires


def save_ranks(folder, ranks):
    """Each is its time in a collective that ends with the step, and its process group."""
    for rank, (waits, group) in enumerate(ranks):

        def draw(trace, start, end, waits=waits, group=group):
            trace.run("aten::mm", start, GEMM, start + 10, end - waits)
            details = {"Collective name": "allreduce", "Process Group Name": group}
            trace.run(
                "record_param_comms", start + 20, "ncclDevKernel", end - waits, end, **details
            )

        steps_of([10_000] * 3, draw, rank=rank, world=len(ranks)).save(folder / f"{rank}.json")
    return folder


def test_a_rank_waits_only_for_its_own_group(opscope, tmp_path):
    save_ranks(tmp_path, [(100, "1"), (100, "1"), (4000, "2"), (4000, "2")])
    assert {row["waiting_us"] for row in opscope.table("ranks", "steps", tmp_path)} == {0}
    assert "straggler" not in findings_of(opscope, tmp_path)


def test_two_stragglers_are_both_named(opscope, tmp_path):
    for rank in range(6):

        def draw(trace, start, end, rank=rank):
            for late, at in ((1, start), (4, start + 5000)):
                arrives = at + (4900 if rank == late else 1900)
                trace.run("aten::mm", at, GEMM, at + 10, arrives)
                trace.run("record_param_comms", at + 20, "ncclDevKernel", arrives, at + 5000)

        steps_of([10_000] * 3, draw, rank=rank, world=6).save(tmp_path / f"{rank}.json")

    straggler = findings_of(opscope, tmp_path)["straggler"]
    assert (straggler["subject"], straggler["cost_us"]) == ("ranks 1 and 4", 6000)
