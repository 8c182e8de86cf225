"""Layers, phases, lines and the hardware's limit, on traces that are drawn to a plan."""

import pytest
from kineto import BACKWARD, GEMM, Trace, by, findings_of

ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<4, at::native::MulFunctor<float>>()"
SOFTMAX = "void (anonymous namespace)::softmax_warp_forward<float, float, float, 7, false>()"
BFLOAT16 = "c10::BFloat16"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.json"


def training(head_us=300, steps=2):
    """Each step: two layers inside a model, their gradients, an all-reduce and an update."""
    trace = Trace()
    for step in range(steps):
        at, first = step * 10_000, step * 2 + 1
        trace.step(step, at, at + 10_000).label("Optimizer.step#SGD.step", at, at + 9000)
        trace.label("nn.Module: Net Net", at + 10, at + 2000)
        for number, (name, length) in enumerate([("body.0", 500), ("head", head_us)]):
            start, link = at + 100 + 900 * number, {"Sequence number": first + number}
            trace.label(f"nn.Module: Linear {name}", start, start + 50)
            forward = link | {"Fwd thread id": 0}
            trace.run("aten::mm", start + 10, GEMM, start + 20, start + 20 + length, forward)
            start = at + 5000 - 2000 * number
            trace.op(BACKWARD, start, start + 50, **link | {"Fwd thread id": 1})
            trace.run("aten::mm", start + 10, GEMM, start + 20, start + 20 + 2 * length)
        trace.run("nccl:all_reduce", at + 7000, "ncclDevKernel_AllReduce", at + 7010, at + 7080)
        trace.run("aten::add_", at + 8000, ELEMENTWISE, at + 8010, at + 8050)
    return trace


def test_the_innermost_phase_wins_and_a_gradient_counts_towards_its_layer(opscope, path):
    tables = opscope.json("model", training().save(path))["tables"]

    assert by(tables["phases"], "phase", "total_us") == {
        "forward": 1600,
        "backward": 3200,
        "communication": 140,
        "optimizer": 80,
    }
    layers = {row["path"]: row for row in tables["layers"]}
    assert [layers["body.0"][key] for key in ("calls", "forward_us", "backward_us")] == [
        2,
        1000,
        2000,
    ]
    assert (layers["Net"]["forward_us"], layers["Net"]["total_us"]) == (0, 4800)
    assert by(tables["layer_types"], "type", "backward_us")["Linear"] == 3200
    assert by(tables["work_kinds"], "kind", "total_us")["matmul"] == 4800


def test_diff_names_the_layer_that_changed(opscope, tmp_path):
    before = training(300, steps=6).save(tmp_path / "a/t.json")
    after = training(800, steps=6).save(tmp_path / "b/t.json")

    rows = opscope.table("model_changes", "diff", before, after)
    changes = {(row["what"], row["name"]): row["change_us"] for row in rows if row["change_us"]}
    assert changes == {
        ("phase", "forward"): 500,
        ("phase", "backward"): 1000,
        ("layer", "head"): 1500,
    }


@pytest.mark.parametrize(
    ("frame", "line"),
    [
        ("/home/me/project/datasets/types.py(7): load", "/home/me/project/datasets/types.py:7"),
        ("/venv/lib/python3.12/site-packages/datasets/x.py(7): load", "train.py:1"),
    ],
)
@pytest.mark.parametrize(("length", "fires"), [(20_000, True), (500, False)])
def test_a_traced_stack_gives_the_programs_own_line(opscope, path, frame, line, length, fires):
    trace = Trace().frame("train.py(1): <module>", 0, 4 * (length + 30_000))
    for step in range(4):
        at = step * (length + 30_000)
        trace.step(step, at, at + length + 30_000).frame(frame, at, at + length)
        trace.frame("<built-in function sleep>", at, at + length)
        trace.run("aten::mm", at + length, GEMM, at + length + 10, at + length + 30_000)

    rows = opscope.table("python", "model", trace.save(path))
    (blocked,) = (row for row in rows if row["cause"] == "blocked")
    assert line.endswith(blocked["source"])
    assert blocked["total_us"] == 4 * length
    finding = findings_of(opscope, path).get("slow-python")
    assert (finding and finding["cost_us"]) == (length if fires else None)


def busy_steps(work):
    """Three steps, in each of which these ops' kernels follow each other with no gap."""
    trace, at = Trace(), 0
    for step in range(3):
        trace.step(step, at, at + 10 + sum(length for _, _, length, _ in work))
        start = at + 10
        for number, (op, kernel, length, args) in enumerate(work):
            trace.run(op, at + 10 * number, kernel, start, start + length, args)
            start += length
        at = start
    return trace


def attention(middle):
    return [
        ("aten::bmm", GEMM, 2000, {}),
        (middle, SOFTMAX, 2000, {}),
        ("aten::bmm", GEMM, 2000, {}),
        ("aten::mm", GEMM, 4000, {}),
    ]


def beside_a_matmul(op, kernel, length):
    return [(op, kernel, length, {}), ("aten::mm", GEMM, 10_000 - length, {})]


def cutlass(alignment):
    return f"void cutlass::Kernel2<cutlass_80_tensorop_bf16_s16816gemm_64x64_tn_align{alignment}>()"


@pytest.mark.parametrize(
    ("finding", "fires", "near_miss"),
    [
        ("unfused-attention", attention("aten::_softmax"), attention("aten::cumsum")),
        (
            "unfused-elementwise",
            beside_a_matmul("aten::mul", ELEMENTWISE, 6000),
            beside_a_matmul("aten::mul", ELEMENTWISE, 2000),
        ),
        (
            "unaligned-matmul",
            beside_a_matmul("aten::addmm", cutlass(1), 6000),
            beside_a_matmul("aten::addmm", cutlass(8), 6000),
        ),
    ],
)
def test_slow_kernels_are_priced_at_half_their_time(opscope, path, finding, fires, near_miss):
    (found,) = findings_of(opscope, busy_steps(fires).save(path)).values()
    assert (found["id"], found["estimated"]) == (finding, True)
    assert found["cost_us"] == pytest.approx(3000, abs=20)
    assert findings_of(opscope, busy_steps(near_miss).save(path)) == {}


def inputs(shapes, dtype=BFLOAT16, values=()):
    return {
        "Input Dims": [*shapes, *[[] for _ in values]],
        "Input type": [dtype] * len(shapes) + ["Scalar"] * len(values),
        "Concrete Inputs": [""] * len(shapes) + list(values),
    }


HEADS = [[2, 16, 1024, 64]] * 3


@pytest.mark.parametrize(
    ("op", "args", "flops", "peak"),
    [
        ("aten::mm", inputs([[4096, 512], [512, 2048]]), 2 * 4096 * 512 * 2048, 989),
        (
            "aten::_scaled_mm",
            inputs([[4096, 512], [512, 2048]], "c10::Float8_e4m3fn"),
            2 * 4096 * 512 * 2048,
            1978,
        ),
        ("aten::_grouped_mm", inputs([[4096, 512], [8, 512, 2048]]), 2 * 4096 * 512 * 2048, 989),
        (
            "aten::_scaled_dot_product_flash_attention",
            inputs(HEADS, values=["0.", "False"]),
            4 * 2 * 16 * 1024 * 1024 * 64,
            989,
        ),
        (
            "aten::_scaled_dot_product_flash_attention",
            inputs(HEADS, values=["0.", "True"]),
            2 * 2 * 16 * 1024 * 1024 * 64,
            989,
        ),
    ],
)
def test_the_peak_is_that_of_the_ops_data_type(opscope, path, op, args, flops, peak):
    busy_steps([(op, GEMM, 90, args)]).save(path)

    (row,) = opscope.table("roofline", "roofline", path)
    assert row["flops"] == flops
    assert row["peak_tflops_per_second"] == pytest.approx(peak, rel=0.001)
    (summary,) = opscope.table("summary", "report", path)
    assert summary["flops_share"] == pytest.approx(flops / 100e-6 / (peak * 1e12), rel=0.01)
