"""`opscope tune` on the real oneDNN, and on a stand-in for cuDNN whose times are known."""

import ctypes.util
import json
import os
import re
import resource
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import time
from contextlib import closing
from pathlib import Path

import pytest

SMALL = ["--size", "6", "--channels", "2", "--filters", "4", "--kernel", "3"]
QUICK = ["--warm-up", "1", "--repeats", "1"]
# Nothing about these is square, even or 1.
LOPSIDED = "--batch 2 --size 7x9 --channels 4 --filters 6 --groups 2 --kernel 3x2 --stride 2x3"
SHAPES = [
    f"{LOPSIDED} --dilation 1x2 --padding 0+1x2+1",
    "--batch 2 --size 8 --channels 8 --filters 16 --groups 8 --kernel 3 --stride 2 --padding same",
    "--batch 2 --size 3x4x5 --channels 2 --filters 3 --kernel 2x3x1 --padding 1",
    "--batch 3 --size 5 --channels 1 --filters 2 --kernel 5",
]
# The stand-in's times for one image, and for moving one tensor between layouts.
NHWC_HEURISTIC, NHWC_BEST, NCHW_HEURISTIC, NCHW_BEST, TRANSPOSE = 100, 60, 50, 40, 15
WINOGRAD = "eng4{k2=3,k14=2}"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "opscope" / "tune-1.sqlite"


@pytest.fixture
def gpu(opscope, tmp_path, monkeypatch):
    """Puts the stand-ins in the way, and fails the test if they were misused."""
    folder = opscope.path.parent / "tune_stand_in"
    if not folder.exists():
        pytest.skip("this build has no tests, or lacked NVIDIA's headers")
    log = tmp_path / "misuse"
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{folder}/cuda:{folder}/cudnn")
    monkeypatch.setenv("STAND_IN_LOG", str(log))
    yield folder
    assert not log.exists(), set(log.read_text().splitlines())


def tune(opscope, *arguments):
    return opscope.json("tune", *QUICK, *arguments)


def pick(rows, *columns):
    rounded = lambda value: round(value, 3) if isinstance(value, float) else value  # noqa: E731
    return [tuple(rounded(row[column]) for column in columns) for row in rows]


def warnings_of(result):
    return {warning["id"]: warning["message"] for warning in result["warnings"]}


def cached(opscope, *arguments):
    return [row["cached"] for row in tune(opscope, *arguments)["tables"]["winners"]]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


# oneDNN


@pytest.fixture(params=["system", "wheel"])
def onednn(request):
    """Debian's, which is version 2 up to Debian 12, and version 3 from Intel's wheel."""
    wheel = Path(os.environ.get("ONEDNN_PREFIX", sys.prefix)) / "lib" / "libdnnl.so.3"
    if request.param == "wheel" and not wheel.exists():
        pytest.skip("onednn-cpu-gomp is not installed")
    name = ctypes.util.find_library("dnnl")
    system = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH") / str(name)
    return ["--library", wheel if request.param == "wheel" else system, "--threads", "1"]


@pytest.mark.parametrize("shape", SHAPES)
def test_onednn_agrees_with_the_reference_in_every_pass_and_layout(opscope, onednn, shape):
    tables = tune(opscope, *onednn, *shape.split(), "--pass", "all")["tables"]
    ran = [row for row in tables["candidates"] if row["status"] != "unsupported"]
    assert all(row["status"] == "ok" and row["error"] < 1e-4 for row in ran)
    for layout in ("NHWC", "NCHW"):
        passes = {row["pass"] for row in ran if row["layout"] == layout}
        assert passes == {"forward", "backward_data", "backward_filter"}


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_onednn_converts_only_what_is_in_another_layout(opscope, onednn, layout):
    shape = ["--size", "12", "--channels", "32", "--filters", "32", "--kernel", "3"]
    tables = tune(opscope, *onednn, *shape, "--layout", layout)["tables"]
    for row in tables["candidates"]:
        assert (row["conversion_us"] > 0) == (row["layout"] != layout)
        assert row["total_us"] == pytest.approx(row["run_us"] + row["conversion_us"])
    (winner,) = tables["winners"]
    (first,) = (r for r in tables["candidates"] if (r["layout"], r["rank"]) == (layout, 1))
    assert (winner["heuristic"], winner["heuristic_us"]) == (first["algorithm"], first["run_us"])
    assert winner["total_us"] <= winner["heuristic_us"]
    assert tables["tuning"][0]["device"].endswith(", 1 thread")


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_onednn_is_found_in_the_active_environment(opscope, onednn, variable, tmp_path):
    link = tmp_path / "lib" / onednn[1].name
    link.parent.mkdir()
    link.symlink_to(onednn[1])
    environment = {"XDG_CACHE_HOME": str(tmp_path), variable: str(tmp_path)}
    (row,) = opscope.table("tuning", "tune", *SMALL, *QUICK, *onednn[2:], env=environment)
    assert row["library_path"] == str(link)


def test_a_library_that_does_not_load_brings_the_commands_that_install_one(opscope, tmp_path):
    (tmp_path / "libdnnl.so.3").write_text("not a library")
    done = opscope.run("tune", *SMALL, "--library", tmp_path / "libdnnl.so.3", status=2)
    assert f"{tmp_path}/libdnnl.so.3: " in done.stderr
    assert "pip install onednn-cpu-gomp" in done.stderr


def test_an_installed_tree_finds_one_back_end_and_explains_the_other(opscope, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "libexec/opscope").mkdir(parents=True)
    shutil.copy(opscope.path.with_name("opscope-onednn"), tmp_path / "libexec/opscope")
    command = [shutil.copy(opscope.path, tmp_path / "bin"), "tune", *SMALL, *QUICK]
    assert "oneDNN" in subprocess.check_output([*command, "--threads", "1"], text=True)
    done = subprocess.run([*command, "--backend", "cudnn"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "Run `make` with a network" in done.stderr


# cuDNN


def test_the_winner_depends_on_whether_conversions_are_worth_it(opscope, gpu):
    result = tune(opscope, *SMALL, "--batch", "1,2")
    columns = "layout", "algorithm", "run_us", "conversion_us", "heuristic", "heuristic_us"
    assert pick(result["tables"]["winners"], *columns) == [
        ("NHWC", WINOGRAD, NHWC_BEST, 0, "eng1{k2=1}", NHWC_HEURISTIC),
        ("NCHW", "eng6{}", 2 * NCHW_BEST, 2 * TRANSPOSE, "eng1{k2=1}", 2 * NHWC_HEURISTIC),
    ]
    assert pick(result["tables"]["layout_totals"], "layout", "loss_us", "loss_share") == [
        ("NHWC", 3 * (NHWC_HEURISTIC - NHWC_BEST), 0.4),
        ("NCHW", 3 * (NCHW_HEURISTIC - NCHW_BEST), 0.2),
    ]
    assert pick(result["tables"]["tuning"], "library", "winners_us", "heuristic_us") == [
        ("cuDNN 9.10.2 (CUDA 12.9)", NHWC_BEST + 2 * NCHW_BEST + 2 * TRANSPOSE, 3 * NHWC_HEURISTIC)
    ]
    assert result["warnings"] == []


def test_candidates_are_those_that_a_framework_would_try(opscope, gpu):
    def candidates(*flags):
        rows = tune(opscope, *SMALL, *flags)["tables"]["candidates"]
        return pick(rows, "algorithm", "status", "role", "notes")

    assert candidates() == [
        (WINOGRAD, "ok", "winner", "Winograd"),
        ("eng6{}", "ok", None, None),
        ("eng9{}", "ok", None, "tensor cores"),
        ("eng2{}", "ok", "heuristic", None),
        ("eng3{}", "ok", None, None),
        ("eng1{k2=1}", "ok", "heuristic", None),
        ("eng7{}", "unsupported", None, None),
    ]
    assert (WINOGRAD, "unsupported", None, "Winograd") in candidates("--workspace", "1")
    assert "eng9{}" not in dict(row[:2] for row in candidates("--no-tf32"))
    assert "eng9{}" in dict(row[:2] for row in candidates("--no-tf32", "--dtype", "float16"))


def test_one_channel_needs_no_conversion(opscope, gpu):
    (winner,) = tune(opscope, *SMALL, "--channels", "1")["tables"]["winners"]
    assert pick([winner], "layout", "conversion_us") == [("NCHW", TRANSPOSE)]


def test_the_text_says_what_turning_tuning_off_loses(opscope, gpu):
    text = " ".join(opscope.run("tune", *SMALL, "--batch", "2").stdout.split())
    assert "eng6{} in NCHW: 110 µs, of which 30.0 µs converts from NHWC and back" in text
    assert "45% less than the 200 µs of cuDNN's own choice" in text
    assert "(TF_CUDNN_USE_AUTOTUNE=0) loses 80.0 µs a call (40%)" in text


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("shape", SHAPES)
def test_cudnn_is_called_as_documented(opscope, gpu, shape, dtype):
    result = tune(opscope, *shape.split(), "--pass", "all", "--dtype", dtype)
    assert result["warnings"] == []
    assert len(result["tables"]["winners"]) == 3
    assert {row["status"] for row in result["tables"]["candidates"]} <= {"ok", "unsupported"}


@pytest.mark.parametrize(
    ("shape", "dtype"), [(SHAPES[0], "float32"), (SHAPES[1], "bfloat16"), (SHAPES[2], "float16")]
)
def test_the_real_cudnn_ranks_engines_and_builds_plans(
    opscope, gpu, own_cache, monkeypatch, shape, dtype
):
    real = Path(sysconfig.get_path("purelib")) / "nvidia/cudnn/lib"
    if not real.exists():
        pytest.skip("PyTorch came without cuDNN")
    monkeypatch.setenv("STAND_IN_REAL_CUDNN", str(real))
    flags = ["--library", gpu / "planner/libcudnn.so.9", "--pass", "all", "--dtype", dtype]
    # No kernel runs, so none can win, and only the cache shows what was tried.
    assert "gaps" in opscope.run("tune", *QUICK, *shape.split(), *flags, status=2).stderr
    with closing(sqlite3.connect(own_cache)) as database:
        rows = database.execute("SELECT measurement FROM measurements").fetchall()
    assert len(rows) == 3
    for (text,) in rows:
        ran = re.findall(r"trial\t(\w+)\teng\d+\{[k\d=,-]*\}\t[^\t]*\twrong", text)
        assert set(ran) == {"NHWC", "NCHW"}


@pytest.mark.parametrize(
    ("fault", "status", "warning", "words"),
    [
        ("wrong", "wrong", "wrong-result", "differs from the reference"),
        ("gap", "wrong", "wrong-result", "gaps"),
        ("crash", "crashed", "candidate-crashed", "signal 11"),
        ("illegal", "crashed", "candidate-crashed", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("hang", "crashed", "candidate-crashed", "no progress for 2 s"),
    ],
)
def test_a_bad_engine_is_named_and_the_next_best_wins(
    opscope, gpu, monkeypatch, fault, status, warning, words
):
    monkeypatch.setenv("STAND_IN_FAULT", f"{fault}:4:1")
    result = tune(opscope, *SMALL, "--batch", "1,2", "--timeout", "2" if fault == "hang" else "60")
    rows = [row for row in result["tables"]["candidates"] if row["algorithm"] == WINOGRAD]
    assert pick(rows, "status") == [(status,), ("ok",)]
    assert result["tables"]["winners"][0]["algorithm"] == "eng6{}"
    assert WINOGRAD in warnings_of(result)[warning]
    assert words in warnings_of(result)[warning]
    monkeypatch.delenv("STAND_IN_FAULT")
    assert cached(opscope, *SMALL, "--batch", "1,2") == [status == "wrong", True]


def test_a_wrong_heuristic_has_no_time_to_compare(opscope, gpu, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "wrong:1")
    tables = tune(opscope, *SMALL)["tables"]
    assert pick(tables["winners"], "algorithm", "heuristic_us") == [(WINOGRAD, None)]
    assert pick(tables["tuning"], "loss_us", "payback_calls") == [(None, None)]


def test_a_full_gpu_costs_only_what_does_not_fit(opscope, gpu, monkeypatch):
    monkeypatch.setenv("STAND_IN_BYTES", "100000")
    result = tune(opscope, *SMALL, "--batch", "500,1")
    assert pick(result["tables"]["winners"], "algorithm") == [(None,), ("eng6{}",)]
    assert "no room" in warnings_of(result)["not-tuned"]
    assert WINOGRAD in warnings_of(result)["candidate-failed"]


def test_the_cpu_stands_in_silently_only_when_there_is_no_gpu(opscope, gpu, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("STAND_IN_VERSION", "8907")
    old = ["--library", gpu / "cudnn" / "libcudnn.so.9"]
    assert "pip install nvidia-cudnn" in opscope.run("tune", *SMALL, *old, status=2).stderr
    result = tune(opscope, *SMALL)
    assert result["tables"]["tuning"][0]["backend"] == "onednn"
    assert "is version 8907" in warnings_of(result)["gpu-unused"]
    assert "no GPU 2" in opscope.run("tune", *SMALL, "--device", "2", status=2).stderr
    monkeypatch.setenv("STAND_IN_GPUS", "0")
    assert "gpu-unused" not in warnings_of(tune(opscope, *SMALL))


def test_cudnn_is_found_where_pip_puts_it(opscope, gpu, tmp_path, monkeypatch):
    folder = tmp_path / "lib/python3.12/site-packages/nvidia/cudnn"
    folder.mkdir(parents=True)
    (folder / "lib").symlink_to(gpu / "cudnn")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(gpu / "cuda"))
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))
    (row,) = tune(opscope, *SMALL)["tables"]["tuning"]
    assert row["library_path"] == str(folder / "lib" / "libcudnn.so.9")


# The cache


def test_a_shape_is_tuned_once_for_each_device_library_and_setting(opscope, gpu, monkeypatch):
    first = tune(opscope, *SMALL)["tables"]["candidates"]
    with monkeypatch.context() as patch:
        patch.setenv("STAND_IN_FAULT", "crash:1")
        assert tune(opscope, *SMALL)["tables"]["candidates"] == first
    assert cached(opscope, *SMALL, "--layout", "NCHW", "--batch", "1,2") == [True, False]
    changes = "--device 1,--stride 2,--padding 1,--dilation 2,--groups 2,--dtype float16"
    for change in f"{changes},--pass backward_data,--repeats 2,--retune,--no-cache".split(","):
        assert cached(opscope, *SMALL, *change.split()) == [False], change
    monkeypatch.setenv("STAND_IN_VERSION", "91100")
    assert cached(opscope, *SMALL) == [False]


@pytest.mark.parametrize(("engine", "decides"), [(1, True), (3, False)])
def test_noisy_timings_are_not_cached_if_they_decide(opscope, gpu, monkeypatch, engine, decides):
    monkeypatch.setenv("STAND_IN_FAULT", f"noisy:{engine}")
    flags = [*SMALL, "--repeats", "15"]

    assert ("unsteady-timings" in warnings_of(opscope.json("tune", *flags))) == decides
    [winner] = opscope.table("winners", "tune", *flags)
    assert winner["cached"] != decides


def test_a_kill_keeps_what_was_done_and_frees_the_device(opscope, gpu, tmp_path, monkeypatch):
    command = [opscope.path, "tune", *SMALL, *QUICK, "--batch", "1:4", "--format", "json"]
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    stuck = {**os.environ, "STAND_IN_FAULT": "hang:6:3", "TMPDIR": str(scratch)}
    hung = tmp_path / "misuse.hung"
    with subprocess.Popen(command, env=stuck) as first:
        try:
            wait_until(lambda: hung.exists() and hung.read_text())
            wait_until(lambda: count_rows(tmp_path / "opscope/tune-1.sqlite") == 2)
            # The other GPU is free, and this one is not.
            assert cached(opscope, *SMALL, "--device", "1") == [False]
            second = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            assert b"waiting for another" in second.stderr.readline()
        finally:
            first.kill()
    winners = json.loads(second.communicate(timeout=60)[0])["tables"]["winners"]
    assert [row["cached"] for row in winners] == [True, True, False, False]
    # A process that has ended, even if no one has waited for it, has no program.
    wait_until(lambda: not Path(f"/proc/{hung.read_text().strip()}/exe").exists())
    assert list(scratch.iterdir()) == []


def count_rows(cache):
    with closing(sqlite3.connect(cache)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute("SELECT count(*) FROM measurements").fetchone()[0]


def test_tuners_at_once_measure_each_shape_once_a_device(opscope, gpu, own_cache):
    command = [opscope.path, "tune", *SMALL, *QUICK, "--batch", "1:8", "--format", "json"]
    tuners = [
        subprocess.Popen([*command, "--device", device], stdout=subprocess.PIPE)
        for device in "0011"
    ]
    results = [json.loads(tuner.communicate(timeout=100)[0]) for tuner in tuners]
    assert [result["warnings"] for result in results] == [[]] * 4
    assert sum(result["tables"]["tuning"][0]["cached_shapes"] for result in results) == 16
    assert count_rows(own_cache) == 16


@pytest.mark.parametrize(
    "spoil", ["PRAGMA user_version = 2", "PRAGMA application_id = 0", "not a database"]
)
def test_a_file_that_is_not_our_cache_is_left_alone(opscope, gpu, own_cache, spoil):
    tune(opscope, *SMALL)
    if spoil.startswith("PRAGMA"):
        with closing(sqlite3.connect(own_cache)) as database:
            database.execute(spoil)
    else:
        own_cache.write_text(spoil * 100)
    before = own_cache.read_bytes()
    result = tune(opscope, *SMALL)
    assert str(own_cache) in warnings_of(result)["cache-unusable"]
    assert pick(result["tables"]["winners"], "algorithm", "cached") == [(WINOGRAD, False)]
    assert own_cache.read_bytes() == before


def test_a_full_disk_is_named_and_spoils_no_result(opscope, gpu):
    def with_room(size):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}

    for size in (0, 400):
        done = opscope.run("tune", *QUICK, *SMALL, status=2, **with_room(size))
        assert "cannot write" in done.stderr
    no_room_for_the_cache = opscope.json("tune", *QUICK, *SMALL, **with_room(8192))
    assert "cache-unusable" in warnings_of(no_room_for_the_cache)
    for result in (no_room_for_the_cache, tune(opscope, *SMALL)):
        assert pick(result["tables"]["winners"], "algorithm", "cached") == [(WINOGRAD, False)]
    assert cached(opscope, *SMALL) == [True]


def test_a_damaged_row_is_measured_again(opscope, gpu, own_cache):
    tune(opscope, *SMALL)
    with closing(sqlite3.connect(own_cache)) as database, database:
        database.execute("UPDATE measurements SET measurement = substr(measurement, 1, 200)")
    assert cached(opscope, *SMALL) + cached(opscope, *SMALL) == [False, True]


# Graphs and flags


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    import tensorflow as tf

    def train(image):
        filters = [tf.ones(shape) for shape in ([3, 3, 2, 4], [3, 2, 4, 2], [1, 1, 4, 8])]
        with tf.GradientTape() as tape:
            tape.watch(filters)
            x = tf.nn.conv2d(image, filters[0], 2, "SAME", name="stem")
            x = tf.nn.depthwise_conv2d(x, filters[1], [1] * 4, "VALID", name="depthwise")
            for _ in range(2):
                x = tf.nn.conv2d(x, filters[2], 1, "SAME")
        return tape.gradient(x, filters)

    def odd(image):
        margins = [[0, 0], [0, 0], [1, 0], [2, 3]]
        first = tf.transpose(image, [0, 3, 1, 2])
        doubles = tf.cast(image, tf.float64)
        halves = tf.cast(image[:, None], tf.float16)
        return (
            tf.nn.conv2d(first, tf.ones([2, 2, 2, 3]), 1, margins, "NCHW", [1, 1, 2, 3]),
            tf.nn.conv2d(doubles, tf.ones([1, 1, 2, 2], tf.float64), 1, "SAME", name="doubles"),
            tf.nn.conv3d(halves, tf.ones([1, 2, 3, 2, 5], tf.float16), [1, 1, 2, 1, 1], "VALID"),
        )

    folder = tmp_path_factory.mktemp("graphs")
    for function, shape in [(train, [None, 8, 10, 2]), (odd, [1, None, None, 2])]:
        traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape))
        (folder / function.__name__).write_bytes(traced.graph.as_graph_def().SerializeToString())
    return folder


def test_every_convolution_of_a_graph_that_trains(opscope, gpu, graphs):
    result = tune(opscope, graphs / "train", "--batch", "2")
    stem = "2x8x10x2 * 3x3x2x4 /2 same", 1, 1
    depthwise = "2x4x5x4 * 3x2x1x8", 4, 1
    grouped = "2x2x4x8 * 1x1x4x8", 2, 2
    passes = "forward", "backward_data", "backward_filter"
    expected = {(*layer, each) for layer in (stem, depthwise, grouped) for each in passes}
    winners = result["tables"]["winners"]
    assert set(pick(winners, "shape", "groups", "count", "pass")) == expected
    assert winners[0]["name"] == "stem"
    assert pick(result["tables"]["tuning"], "heuristic_us") == [(12 * 2 * NHWC_HEURISTIC,)]
    assert result["warnings"] == []
    assert "batch-assumed" in warnings_of(tune(opscope, graphs / "train"))
    assert len(cached(opscope, graphs / "train", "--batch", "1,2")) == 18


def test_what_a_graph_leaves_open_or_out_is_said(opscope, gpu, graphs):
    assert "--inputs image=" in opscope.run("tune", graphs / "odd", status=2).stderr
    result = tune(opscope, graphs / "odd", "--inputs", "image=1x6x7x2")
    assert set(pick(result["tables"]["winners"], "shape", "data_layout", "dtype")) == {
        ("1x2x6x7 * 2x2x2x3 dilated 2x3 1+0x2+3", "NCHW", "float32"),
        ("1x1x6x7x2 * 1x2x3x2x5 /1x2x1", "NHWC", "float16"),
    }
    assert "doubles" in warnings_of(result)["convolutions-left-out"]


def test_a_range_leaves_out_what_cannot_be(opscope, gpu):
    result = tune(opscope, *SMALL, "--size", "2:6:2x5")
    assert pick(result["tables"]["winners"], "input") == [("1x4x5x2",), ("1x6x5x2",)]
    assert "kernel is larger" in warnings_of(result)["impossible-shapes"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--kernel 7", "kernel is larger"),
        ("--groups 3", "3 groups"),
        ("--kernel 1x2x3", "each of the 2 axes"),
        ("--padding -1", "--padding takes"),
        ("--size 1:200 --batch 1:200", "more than 10,000"),
        ("--size 100000", "2^31"),
        ("--fetch y", "applies to a graph"),
        ("--threads 1 --no-tf32", "does not go with --threads"),
        ("--table ops", "no table"),
        ("--backend onednn --library /nowhere", "/nowhere"),
        ("model.pb", "describes its own"),
    ],
)
def test_a_wrong_question_says_what_is_wrong(opscope, flags, words):
    assert words in opscope.run("tune", *SMALL, *flags.split(), status=2).stderr
