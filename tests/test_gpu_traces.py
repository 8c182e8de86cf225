"""Steps, kernels and files of today's GPU profiles. Each figure follows from how it is drawn."""

import json

import pytest
from kineto import BACKWARD, GEMM, Trace, by, device_ops, findings_of


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.json"


def warnings_of(opscope, *arguments):
    return [each["id"] for each in opscope.json(*arguments)["warnings"]]


def test_work_from_before_the_capture_is_in_no_step(opscope, path):
    trace = Trace().kernel(GEMM, 0, 5000, correlation=9999)
    for i in range(3):
        trace.step(i, 100 * i, 100 * i + 100)
        trace.run("aten::mm", 100 * i, GEMM, 5000 + 2000 * i, 7000 + 2000 * i)
    trace.save(path)

    assert [row["duration_us"] for row in opscope.table("steps", "steps", path)] == [2000] * 3
    assert device_ops(opscope, path) == {"(before the capture)": 5000, "aten::mm": 6000}
    prediction = opscope.table("prediction", "whatif", path, "--speedup", "2")[0]
    assert (prediction["before_us"], prediction["after_us"]) == (2000, 1000)


def test_a_first_kernel_that_was_long_queued_had_work_before_it(opscope, path):
    Trace().step(0, 0, 100).run("aten::mm", 0, GEMM, 9000, 10000).save(path)
    assert opscope.table("steps", "steps", path)[0]["duration_us"] == 1000


def serving(path, markers, gap=0):
    """Each marker's forward pass takes its time, and sampling takes 100 µs after the marker."""
    trace, at = Trace(), 0
    for name, length in markers:
        trace.label(name, at, at + 50).run("aten::mm", at, GEMM, at + 10, at + length - 100)
        trace.run("aten::argmax", at + 60, "reduce_kernel", at + length - 100, at + length)
        at += length + gap
    return trace.save(path)


@pytest.mark.parametrize(
    ("marker", "kind", "tokens"),
    [
        ("step[EXTEND bs=2 toks=900]", "prefill", 900),
        ("step[DECODE bs=16]", "decode", 16),
        ("step[MIXED bs=5 toks=304]", "mixed", 304),
        ("execute_context_2(900)_generation_0(0)", "prefill", 900),
        ("execute_context_1(300)_generation_4(4)", "mixed", 304),
        ("execute_9_context_0(sq0sk0sqsq0sqsk0)_generation_9(sq9sk70sqsq9sqsk70)", "decode", 9),
    ],
)
def test_an_engines_marker_gives_a_step_its_kind_and_tokens(opscope, path, marker, kind, tokens):
    steps = opscope.table("steps", "steps", serving(path, [(marker, 2000)] * 2))
    assert [(row["kind"], row["tokens"], row["duration_us"]) for row in steps] == [
        (kind, tokens, 2000)
    ] * 2


def test_a_servers_wait_for_requests_is_in_no_step(opscope, path):
    serving(path, [("step[DECODE bs=1]", 2000)] * 3, gap=500_000)
    assert [row["duration_us"] for row in opscope.table("steps", "steps", path)] == [2000] * 3


def requests(path, prefill, prompt=1000, count=2):
    one = [(f"step[EXTEND bs=1 toks={prompt}]", prefill)] + [("step[DECODE bs=4]", 2000)] * 6
    return serving(path, one * count)


def test_prefill_and_decode_are_reported_apart(opscope, path):
    result = opscope.json("report", requests(path, 20_000))
    kinds = result["tables"]["step_kinds"]

    assert by(kinds, "kind", "median_us") == {"prefill": 20_000, "decode": 2000}
    assert by(kinds, "kind", "tokens_per_second") == {"prefill": 50_000, "decode": 2000}
    assert result["findings"] == []


@pytest.mark.parametrize("count", [2, 5])
def test_the_gate_holds_each_kind_of_step_to_its_limit(opscope, tmp_path, count):
    before = requests(tmp_path / "a.json", 20_000, count=count)
    doubled = requests(tmp_path / "b.json", 40_000, count=count)
    longer_prompts = requests(tmp_path / "c.json", 40_000, prompt=2000, count=count)

    assert (
        "prefill_step_us"
        in opscope.run("diff", before, doubled, "--fail-over", "5%", status=1).stderr
    )
    verdicts = by(opscope.table("summary", "diff", before, doubled), "metric", "verdict")
    assert (verdicts["prefill_step_us"], verdicts["decode_step_us"]) == ("worse", "same")
    assert "is scaled" in opscope.run("diff", before, longer_prompts, "--fail-over", "5%").stderr


def test_a_loop_over_layers_is_no_loop_over_steps(opscope, path):
    trace = Trace()
    for i in range(12):
        trace.frame(f"nn.Module: Block_{i}", 100 * i, 100 * i + 90)
        trace.run("aten::mm", 100 * i, GEMM, 100 * i + 10, 100 * i + 50)
        trace.run("aten::gelu", 100 * i + 50, "gelu", 100 * i + 60, 100 * i + 90)
    assert opscope.table("steps", "steps", trace.save(path)) == []


def test_a_step_with_no_gradients_among_training_steps_evaluates(opscope, path):
    trace = Trace()
    for i in range(4):
        trace.step(i, 100 * i, 100 * i + 100).op("aten::mm", 100 * i, 100 * i + 30)
        if i != 2:
            trace.op(BACKWARD, 100 * i + 40, 100 * i + 90)
    kinds = [row["kind"] for row in opscope.table("steps", "steps", trace.save(path))]
    assert kinds == ["train", "train", "eval", "train"]


def test_the_profilers_time_and_cudas_are_named_and_never_priced(opscope, path):
    trace = Trace().step(0, 0, 9000).run("aten::mm", 8000, GEMM, 8010, 9000)
    trace.event("overhead", "Runtime Triggered Module Loading", 0, 5000, pid=-1)
    trace.event("overhead", "Activity Buffer Request", 5000, 8000, pid=-1)
    result = opscope.json("report", trace.save(path))

    parts = by(result["tables"]["breakdown"], "part", "mean_us")
    assert (parts["loading"], parts["profiler"]) == (5000, 3000)
    assert result["findings"] == []


KERNELS = [
    ("void pytorch_flash::flash_bwd_dq_dk_dv_loop_kernel<T>(P)", "attention", True),
    ("void flash::flash_fwd_splitkv_combine_kernel<T>(P)", "attention", False),
    ("void cutlass::device_kernel<gemm::GemmUniversal<SM100_MMA_F16>>(P)", "matmul", True),
    ("ampere_sgemm_128x64_tn", "matmul", False),
    ("triton_tem_fused_mm_3", "matmul", None),
    ("_matmul_ogs_NNT_bf16", "matmul", None),
    ("triton_poi_fused__scaled_mm_clone_0", "elementwise", False),
    ("void at::native::vectorized_layer_norm_kernel<float>(int)", "normalization", False),
    ("void at::native::reduce_kernel<512, ReduceOp<float>>(R)", "reduction", False),
    ("void cudnn::detail::dgrad_engine<float, 512>(int)", "convolution", False),
    ("void vllm::cross_device_reduce_1stage<half, 8>(P)", "communication", False),
    ("void deep_ep::internode_ll::dispatch<true>(void*)", "communication", False),
    ("_token_all_to_all_kernel", "communication", False),
    ("my_kernel", "other", None),
]


def kernels_named(opscope, path, names):
    trace = Trace()
    for i, name in enumerate(names):
        trace.run("op", 20 * i, name, 20 * i + 10, 20 * i + 20)
    return opscope.table("kernels", "kernels", trace.save(path))


def test_a_kernels_name_gives_its_kind_and_its_use_of_tensor_cores(opscope, path):
    rows = kernels_named(opscope, path, [name for name, _, _ in KERNELS])
    assert {(row["name"], row["kind"], row["tensor_core"]) for row in rows} == set(KERNELS)


def test_short_names_keep_the_telling_part(opscope, path):
    names = {
        "std::enable_if<!(false), void>::type internal::gemvx::kernel<int>(P)": "gemvx::kernel",
        "_ZN3lib12scale_kernelIDF16bLi64EEEvPT_": "scale_kernel",
        "_ZN7ck_tile6kentryILi2ENS_11FmhaFwdTileEEEvv": "kentry<FmhaFwdTile>",
    }
    assert by(kernels_named(opscope, path, names), "name", "short_name") == names


def test_a_graphs_work_goes_to_what_is_around_its_launch(opscope, path):
    trace = Trace().call("cudaGraphLaunch", 0).kernel("a", 10, 30).kernel("b", 30, 60)
    trace.label("sampler", 100, 120).call("cudaGraphLaunch", 105).kernel("c", 110, 180)
    trace.run("aten::add", 200, "d", 210, 215).save(path)

    assert device_ops(opscope, path) == {"(graph launch)": 50, "sampler": 70, "aten::add": 5}
    in_graph = by(opscope.table("kernels", "kernels", path), "name", "in_graph")
    assert in_graph == {"a": True, "b": True, "c": True, "d": False}


def test_a_collectives_op_says_what_it_does(opscope, path):
    trace = Trace().run("record_param_comms", 0, "ncclDevKernel_AllGather_RING_LL", 10, 50)
    trace.op("record_param_comms", 100, 130).label("nccl:all_to_all", 105, 125)
    trace.call("cudaLaunchKernel", 110).kernel("ncclDevKernel_SendRecv", 120, 180).save(path)
    named = {"nccl:all_gather": 40, "nccl:all_to_all": 60, "record_param_comms": 0}
    assert device_ops(opscope, path) == named


def test_an_op_inside_itself_adds_to_its_total_once(opscope, path):
    Trace().op("aten::sum", 0, 100).run("aten::sum", 20, "reduce_kernel", 40, 70).save(path)
    assert by(opscope.table("ops", "ops", path), "side", "total_us") == {"host": 100, "device": 30}


@pytest.mark.parametrize("ends_with_a_call", [False, True])
def test_a_full_buffer_is_told_from_a_move_to_the_cpu(opscope, path, ends_with_a_call):
    trace = Trace()
    for i in range(6):
        trace.step(i, 1000 * i, 1000 * i + 1000)
        if i < 2:
            trace.run("aten::mm", 1000 * i, GEMM, 1000 * i + 10, 1000 * i + 1000)
        else:
            trace.op("aten::mm", 1000 * i, 1000 * i + 10)
    if ends_with_a_call:
        trace.call("cudaDeviceSynchronize", 6000)
    trace.save(path)

    assert ("events-dropped" in findings_of(opscope, path)) != ends_with_a_call
    assert len(opscope.table("steps", "steps", path)) == (6 if ends_with_a_call else 2)


def test_doctor_knows_kinetos_words_for_a_full_buffer(opscope, tmp_path):
    (log := tmp_path / "job.log").write_text("[W] Exceeded max GPU buffer count (33) - stopping\n")
    found = opscope.json("doctor", "--log", log, status=None)["findings"]
    assert [each["id"] for each in found] == ["events-dropped"]


@pytest.mark.parametrize("synchronises", [True, False])
def test_a_kernel_cannot_outlast_a_synchronisation(opscope, path, synchronises):
    trace = Trace()
    for i in range(4):
        trace.run("aten::add", 100 * i, "add", 100 * i + 10, 90_000 if i == 1 else 100 * i + 50)
        if synchronises:
            trace.call("cudaDeviceSynchronize", 100 * i + 20, 100 * i + 55)
    trace.save(path)

    assert (device_ops(opscope, path)["aten::add"] == 160) == synchronises
    assert ("impossible-duration" in warnings_of(opscope, "ops", path)) == synchronises


def test_a_frame_that_never_closes_ends_with_its_caller(opscope, path):
    trace = Trace().frame("a.py(1): first", 0, 50).frame("<built-in method f>", 5, 200)
    trace.run("my::op", 10, "k", 20, 30).frame("a.py(9): second", 100, 200)
    trace.run("aten::mm", 110, GEMM, 120, 190).save(path)

    rows = opscope.table("ops", "ops", path, "--by", "source")
    on_device = by([row for row in rows if row["side"] == "device"], "name", "self_us")
    assert on_device == {"a.py:1": 10, "a.py:9": 70}


def test_other_makers_copies_and_devices(opscope, path):
    trace = Trace(device={"id": 0, "name": "AMD Instinct MI300X"}).call("hipMemcpyAsync", 0)
    trace.kernel("Memcpy M2D", 10, 20, category="gpu_memcpy", bytes=64, device=3)
    trace.kernel(
        "Memcpy", 20, 30, category="gpu_memcpy", bytes=8, device=3, **{"copy kind": "DtoH"}
    )
    trace.save(path)

    copies = by(opscope.table("copies", "kernels", path), "kind", "bytes")
    assert copies == {"host_to_device": 64, "device_to_host": 8}
    models = by(opscope.table("devices", "info", path), "device", "model")
    assert models == {"CPU:0": None, "GPU:3": "AMD Instinct MI300X"}


def test_the_replay_keeps_a_recorded_wait_between_streams(opscope, path):
    """The wait holds nothing up as recorded, but does once the slow kernel is gone."""
    trace = Trace().step(0, 0, 100).run("producer", 0, "produce", 10, 1000, stream=8)
    trace.call("cudaEventRecord", 20).run("slow", 30, "slow", 40, 1500)
    trace.call("cudaStreamWaitEvent", 50)
    awaited = {"wait_on_stream": 8, "wait_on_cuda_event_record_corr_id": 2}
    trace.kernel("Stream Wait Event", 51, 52, category="cuda_sync", **awaited)
    trace.run("consumer", 60, "consume", 1500, 1900).save(path)

    (row,) = opscope.table("prediction", "whatif", path, "--match", "slow", "--speedup", "inf")
    assert row["after_us"] == pytest.approx(1400, abs=2)


def one_rank(op, length, rank=None, pid=100, device=0):
    trace = Trace(rank, pid=pid)
    for i in range(3):
        trace.step(i, 1000 * i, 1000 * i + 1000)
        trace.run(op, 1000 * i, GEMM, 1000 * i + 10, 1000 * i + 10 + length, device=device)
    return trace


def merged(labelled):
    both = Trace(rank=0)
    for rank, (op, length) in enumerate([("aten::mm", 900), ("aten::bmm", 500)]):
        for event in one_rank(op, length, pid=100 + rank, device=rank).events:
            both.events.append(
                event | {"pid": f"[TP0{rank}] {event['pid']}"} if labelled else event
            )
    return both


@pytest.mark.parametrize("labelled", [True, False])
def test_processes_in_one_file_keep_their_own_ids(opscope, path, labelled):
    merged(labelled).save(path)
    assert device_ops(opscope, path) == {"aten::mm": 2700, "aten::bmm": 1500}
    if labelled:
        assert {row["rank"] for row in opscope.table("steps", "steps", path)} == {0, 1}


@pytest.mark.parametrize("beside", [merged(True), Trace().frame("server.py(1): run", 0, 3000)])
def test_a_later_file_beside_the_ranks_is_not_the_job(opscope, tmp_path, beside):
    for rank in range(2):
        one_rank("aten::addmm", 900, rank).save(tmp_path / f"rank{rank}.json")
    beside.save(tmp_path / "z.json")
    assert device_ops(opscope, tmp_path) == {"aten::addmm": 5400}


def test_xspaces_that_were_joined_are_read_apart(opscope, examples, path):
    (original,) = (examples / "jax").rglob("*.xplane.pb")
    path.write_bytes(original.read_bytes() * 2)

    single, joined = (opscope.table("summary", "steps", each)[0] for each in (original, path))
    assert (joined["participants"], joined["mean_us"]) == (2, single["mean_us"])


def test_xlas_marks(opscope, path):
    def event(pid, tid, name, start, end, **args):
        return {
            "ph": "X",
            "pid": pid,
            "tid": tid,
            "name": name,
            "ts": start,
            "dur": end - start,
            "args": args,
        }

    names = [
        ("process_name", 1, 0, "/host:CPU"),
        ("process_name", 2, 0, "/device:GPU:0"),
        ("thread_name", 2, 7, "CUPTI overhead"),
        ("thread_name", 2, 8, "_counters_"),
    ]
    events = [
        {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}
        for what, pid, tid, name in names
    ]
    events += [
        event(1, 1, "train", 0, 1000, step_num=0),
        event(2, 8, "sm_cycles", 0, 900),
        event(1, 1, "WARNING: CommandBuffer disabled when profiling", 0, 1),
    ]
    for i in range(10):
        events.append(event(1, 1, "cuLaunchKernel", 100 * i, 100 * i + 90, correlation_id=i + 1))
        op = "all-reduce-start.1" if i == 0 else "fusion.1"
        events.append(event(2, 7, "k", 100 * i + 90, 100 * i + 95, correlation_id=i + 1, hlo_op=op))
    path.write_text(json.dumps({"traceEvents": events}))

    kinds = by(opscope.table("kernels", "kernels", path), "kind", "count")
    assert kinds == {"communication": 1, "other": 9}
    assert findings_of(opscope, path)["launch-bound"]["estimated"]


def test_a_faster_input_stage_shortens_the_wait(opscope, path):
    trace = Trace().step(0, 0, 1000).label("enumerate(DataLoader)#_Single.__next__", 0, 800)
    trace.op("decode", 0, 600).op("aten::stack", 600, 800).op("aten::mm", 800, 1000).save(path)

    (row,) = opscope.table("prediction", "whatif", path, "--match", "decode", "--speedup", "2")
    assert row["after_us"] == 700


def test_a_pause_between_steps_uses_up_the_lead_that_a_wait_cost(opscope, tmp_path):
    trace = Trace()
    for step, start in enumerate(range(0, 50_000, 10_000)):
        trace.step(step, start, start + 4010).op("aten::sort", start, start + 3000)
        trace.run("aten::mm", start + 3000, GEMM, start + 3010, start + 4010)
        trace.call("cudaStreamSynchronize", start + 3010, start + 4010)

    idle = by(opscope.table("idle", "steps", trace.save(tmp_path / "t.json")), "cause", "total_us")
    assert "sync" not in idle
