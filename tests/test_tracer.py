"""`record --cuda`. NVTX is the real one; CUPTI and the GPU are tests/tracer/stand_in.

Expected values follow from the scenes in tests/tracer/programs.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

BUILD = Path(__file__).parent.parent / "build/checked"
GEMM = "void gemm<float, 128>(float const*, float*)"

finds_only_stand_ins = pytest.mark.skipif(
    any(Path("/usr/local").glob("cuda*")), reason="an installed toolkit's CUPTI would be found too"
)


class Tracer:
    def __init__(self, opscope, programs, logs):
        self.opscope, self.programs, self.logs = opscope, programs, logs

    def cupti(self, cuda=13):
        return self.programs / f"cuda-{cuda}/lib64/libcupti.so"

    def arguments(self, program, *flags):
        name, *words = program.split()
        options = ["-o", self.logs, "--cuda", "--no-report", *flags]
        return ["record", *options, "--", self.programs / f"{name}_program", *words]

    def record(self, program, *flags, status=0, **variables):
        done = self.opscope.run(
            *self.arguments(program, *flags), status=status, env={**os.environ, **variables}
        )
        assert "ThreadSanitizer" not in done.stderr, done.stderr
        return done

    def on_gpu(self, scene, *flags, cuda=13, **options):
        return self.record(f"cuda {scene}", "--cupti", self.cupti(cuda), *flags, **options)

    def start(self, program, *flags):
        command = [self.opscope.path, *self.arguments(program, *flags)]
        return subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True, text=True)

    def wait_for_profile(self):
        deadline = time.monotonic() + 60
        while not list(self.logs.rglob("*.xplane.pb")):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def table(self, name, *flags):
        command = {"copies": "kernels", "idle": "steps", "devices": "info", "files": "info"}
        return self.opscope.table(name, command.get(name, name), self.logs, *flags)

    def ops(self, side="host", column="count", *flags):
        return {op["name"]: op[column] for op in self.table("ops", *flags) if op["side"] == side}

    def report(self):
        return self.opscope.json("report", self.logs)

    def findings(self):
        return {finding["id"]: finding for finding in self.report()["findings"]}

    def trace(self):
        path = self.logs.parent / "trace.json"
        self.opscope.run("convert", self.logs, "-o", path)
        return json.loads(path.read_text())["traceEvents"]

    def events(self):
        return [event for event in self.trace() if event.get("cat") == "nvtx"]

    def threads(self):
        return [e["args"]["name"] for e in self.trace() if e["name"] == "thread_name"]


@pytest.fixture(scope="session")
def build(opscope):
    folder = opscope.path.parent if (opscope.path.parent / "CMakeCache.txt").exists() else BUILD
    if not (folder / "libopscope-tracer.so").exists():
        pytest.skip("built without NVIDIA's headers")
    subprocess.run(["cmake", "--build", folder, "--target", "tracer_programs"], check=True)
    return folder


@pytest.fixture
def tracer(opscope, build, tmp_path):
    return Tracer(opscope, build / "tracer_programs", tmp_path / "logs")


def test_the_library_exports_its_entry_points_and_needs_only_libc(build):
    library = build / "libopscope-tracer.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    assert symbols.split()[2::3] == ["InitializeInjection", "InitializeInjectionNvtx2"]
    dynamic = subprocess.check_output(["readelf", "-d", library], text=True)
    assert "libstdc++" not in dynamic
    assert "libgcc" not in dynamic


def test_every_range_of_a_threaded_server_is_there(tracer):
    said = tracer.record("nvtx serve").stderr

    assert "700 NVTX ranges, 100 marks" in said
    assert tracer.ops() == {"request": 100, "decode": 100, "model": 100, "engine/layer": 300}
    assert tracer.ops("host", "self_us")["engine/layer"] >= 300 * 300
    begun = Counter(event["name"] for event in tracer.events() if event["ph"] != "e")
    assert begun == dict.fromkeys(["request", "decode", "model", "queued", "replied"], 100) | {
        "layer": 300
    }
    for worker in range(4):
        assert any(name.endswith(f"(worker {worker})") for name in tracer.threads())


def test_every_command_reads_the_profile(tracer):
    tracer.on_gpu("serve")

    for command in ["report", "info", "ops", "kernels", "steps", "input", "shapes"]:
        assert tracer.opscope.json(command, tracer.logs)["warnings"] == []
    for command in ["memory", "placement", "layout"]:
        tracer.opscope.run(command, tracer.logs)
    tracer.opscope.run("diff", tracer.logs, tracer.logs)
    faster = ["--match", "gemm", "--speedup", "2"]
    [prediction] = tracer.opscope.table("prediction", "whatif", tracer.logs, *faster)
    assert prediction["after_us"] < prediction["before_us"]


def test_every_form_of_text_and_attribute(tracer):
    tracer.record("nvtx forms")

    assert set(tracer.ops()) == {
        "wide é世😀",
        "Iterator::Root",
        "bad \ufffd byte",
        "(unnamed)",
        "x" * 32_000,
        "started here",
        "outer",
        "io/read",
        "io/registered",
    }
    events = {event["name"]: event for event in tracer.events()}
    read, outer = events["read"], events["outer"]
    assert read["args"].items() >= {"domain": "io", "category": "disk", "payload": -5}.items()
    assert outer["ts"] < read["ts"] < outer["ts"] + outer["dur"] < read["ts"] + read["dur"]
    assert events["loss"]["args"].items() >= {"category": "3", "payload": 0.25}.items()
    assert "wide mark" in events
    assert any(name.endswith("(chef d'équipe)") for name in tracer.threads())
    assert "TensorFlow" not in tracer.opscope.run("report", tracer.logs).stdout


def test_a_flood_of_ranges_loses_none(tracer):
    tracer.record("nvtx flood")
    assert tracer.ops() == {"tiny": 200_000}


def test_threads_may_exit_even_inside_a_range(tracer):
    tracer.record("nvtx brief-threads")

    assert tracer.ops() == {"brief": 200, "abandoned": 1, "afterwards": 1}
    events = {event["name"]: event for event in tracer.events()}
    abandoned = events["abandoned"]
    assert abandoned["args"]["unfinished"] == 1
    assert abandoned["ts"] + abandoned["dur"] < events["afterwards"]["ts"]
    assert any(name.endswith("(renamed)") for name in tracer.threads())


def test_children_and_executed_programs_get_files_of_their_own(tracer):
    tracer.record("nvtx children")

    assert tracer.ops() == {"parent": 4, "child": 3, "before exec": 3, "after exec": 5}
    assert len(tracer.table("files")) == 4
    marks = [event for event in tracer.events() if event["name"] in ("forked", "reaped")]
    assert [mark["args"]["domain"] for mark in marks] == ["family"] * 4


def test_a_daemon_keeps_its_descriptors_and_errno(tracer):
    tracer.record("nvtx daemon")
    assert tracer.ops() == {"first": 1, "later": 20_000}


def test_a_signal_handlers_marks_are_kept_or_counted(tracer):
    done = tracer.record("nvtx interrupted")

    loops, marks = map(int, done.stdout.split())
    assert tracer.ops() == {"loop": loops}
    query = "select count(*) as n from events where name = 'handler'"
    kept = tracer.opscope.table("result", "sql", tracer.logs, query)[0]["n"]
    assert kept == marks or f"{marks - kept} from signal handlers" in done.stderr


def test_lack_of_room_ends_the_recording_and_not_the_program(tracer):
    said = tracer.record("nvtx no-room").stderr

    assert "could not grow: file too large" in said
    assert 0 < tracer.ops()["tiny"] < 10_000
    assert "for lack of room" in tracer.findings()["events-dropped"]["evidence"][0]["text"]


def test_max_size_ends_the_recording_with_nothing_dropped(tracer):
    assert "at --max-size" in tracer.record("nvtx flood", "--max-size", "1").stderr

    # A range takes 40 bytes, and each of the four threads has a chunk partly filled.
    assert 2**20 / 40 / 4 < tracer.ops()["tiny"] < 2 * 2**20 / 40
    assert "events-dropped" not in tracer.findings()


def test_a_killed_program_leaves_every_range(tracer):
    tracer.record("nvtx killed", status=-signal.SIGKILL)
    assert tracer.ops() == {"done": 1000, "stuck": 1}


def test_a_profile_is_left_even_if_opscope_is_killed_too(tracer, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with tracer.start("nvtx forever") as process:
        try:
            tracer.wait_for_profile()
        finally:
            os.killpg(process.pid, signal.SIGKILL)

    assert tracer.ops()["model"] > 0
    assert tracer.report()["warnings"] == []


def test_delay_and_duration_bound_a_server_that_goes_on(tracer):
    with tracer.start("nvtx forever", "--delay", "500ms", "--duration", "500ms") as process:
        try:
            assert "a profile is ready, and the program goes on" in process.stderr.readline()
            steps = tracer.table("steps")
        finally:
            process.terminate()
        assert process.wait(30) == -signal.SIGTERM

    assert 0 < steps[-1]["start_us"] + steps[-1]["duration_us"] <= 500_000
    assert "request 0" not in tracer.ops()


def test_skip_and_num_steps_count_a_named_range(tracer):
    flags = ["--step-at", "request", "--skip", "3", "--num-steps", "4", "--exit-after"]
    tracer.record("nvtx forever", *flags)

    assert tracer.ops() == {"model": 4} | {f"request {number}": 1 for number in (3, 4, 5, 6)}
    assert tracer.ops("host", "count", "--by", "type") == {"model": 4, "request N": 4}
    assert [step["step"] for step in tracer.table("steps")] == [3, 4, 5, 6]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cuda", "--num-steps", "3"], "needs --step-at"),
        (["--cuda", "--exit-after"], "needs an end"),
        (["--cuda", "--run-metadata"], "is for a framework's profiler"),
        (["--cuda", "--cupti", "nowhere.so"], "nowhere.so is no file"),
        (["--cuda", "--max-size", "5000"], "from 1 to 1024"),
        (["--delay", "1s"], "goes with --cuda"),
    ],
)
def test_flags_that_cannot_work_are_refused_before_the_program_runs(tracer, flags, message):
    done = tracer.opscope.run("record", "-o", tracer.logs, *flags, "--", "echo", "ran", status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_program_without_cuda_runs_as_it_would(tracer):
    command = ["--", "sh", "-c", "echo hi; exit 7"]
    done = tracer.opscope.run("record", "-o", tracer.logs, "--cuda", *command, status=7)

    assert done.stdout == "hi\n"
    assert "no process started CUDA or called NVTX" in done.stderr
    assert not tracer.logs.exists()


@pytest.mark.parametrize("cuda", [10, 13])
def test_gpu_work_belongs_to_the_range_that_launched_it(tracer, cuda):
    tracer.on_gpu("serve", cuda=cuda)

    assert tracer.ops("device", "self_us") == {"Dense": 12_000, "model": 600, "request": 500}
    gemm, plain = tracer.table("kernels")
    assert (gemm["name"], gemm["op"], gemm["count"], plain["name"]) == (GEMM, "Dense", 30, "f")
    assert (gemm["grid"], gemm["block"], gemm["registers"]) == ("8,4,2", "128,1,1", 40)
    assert {row["kind"]: (row["bytes"], row["total_us"]) for row in tracer.table("copies")} == {
        "host_to_device": (40_960, 300),
        "device_to_host": (640, 200),
        "memset": (5120, 100),
    }
    assert tracer.table("devices")[-1]["model"] == f"Stand-in {cuda}"
    query = "select name, kind, count(*) as n from events where name like 'cuda%' group by 1, 2"
    calls = tracer.opscope.table("result", "sql", tracer.logs, query)
    assert {call["name"]: (call["kind"], call["n"]) for call in calls} == {
        "cudaLaunchKernel": ("launch", 40),
        "cudaMemcpyAsync": ("launch", 20),
        "cudaMemsetAsync": ("launch", 10),
        "cudaStreamSynchronize": ("wait", 10),
    }


def test_a_request_is_a_step_and_the_wait_for_one_is_no_fault(tracer):
    assert 'a step is the range "request" (10 times' in tracer.on_gpu("serve").stderr

    assert [step["device_compute_us"] for step in tracer.table("steps")] == [1250] * 10
    idle = {row["cause"]: row["total_us"] for row in tracer.table("idle")}
    # On a busy machine, a wait may last so long that the next request is still catching up.
    assert idle["host_op"] + idle["sync"] >= 10 * 3000
    assert "wait for request" not in json.dumps(tracer.findings())
    assert "framework" not in json.dumps(tracer.findings())


def test_concurrent_requests_are_steps_that_measure_throughput(tracer):
    tracer.on_gpu("threads")

    assert len(tracer.table("steps")) == 100
    assert tracer.ops("device", "self_us")["Dense"] == 300 * 400
    assert [warning["id"] for warning in tracer.report()["warnings"]] == ["overlapping-steps"]
    assert "unsteady-steps" not in tracer.findings()


def test_a_converted_trace_keeps_its_ops(tracer):
    tracer.on_gpu("serve")
    tracer.trace()
    converted = tracer.opscope.table("ops", "ops", tracer.logs.parent / "trace.json")
    assert {op["name"]: op["count"] for op in converted if op["side"] == "device"} == {
        "Dense": 30,
        "model": 10,
        "request": 10,
    }


def test_a_window_holds_all_the_work_of_its_steps(tracer):
    flags = ["--step-at", "request", "--skip", "2", "--num-steps", "3", "--exit-after"]
    tracer.on_gpu("forever", *flags)

    assert tracer.ops("device", "self_us") == {"Dense": 3600, "model": 180, "request": 150}
    assert tracer.report()["warnings"] == []


@finds_only_stand_ins
def test_cupti_is_found_in_a_toolkit(tracer):
    toolkit = str(tracer.programs / "cuda-13")
    tracer.record("cuda serve", CUDA_HOME=toolkit, PATH="")
    assert tracer.ops("device")["Dense"] == 30


@finds_only_stand_ins
@pytest.mark.parametrize("cause", [{"STAND_IN_DRIVER_CUDA": "12"}, {"STAND_IN_NEWER_FAILS": "1"}])
def test_a_cupti_that_cannot_start_gives_way_to_an_older_one(tracer, cause):
    newer, older = (str(tracer.programs / name) for name in ("cuda-13", "cuda-10"))
    done = tracer.record("cuda serve", CUDA_HOME=newer, CUDA_PATH=older, PATH="", **cause)

    assert tracer.table("devices")[-1]["model"] == "Stand-in 10"
    assert "warning" not in done.stderr


def test_a_cupti_that_is_too_new_for_the_driver_is_never_called(tracer):
    done = tracer.on_gpu("idle", STAND_IN_DRIVER_CUDA="12")
    assert "it needs a newer driver" in done.stderr


def test_a_death_inside_cupti_is_explained(tracer):
    done = tracer.on_gpu("idle", STAND_IN_DIES="1", status=-signal.SIGKILL)
    assert "CUPTI was still starting" in done.stderr


def test_the_programs_own_cupti_comes_first(tracer):
    tracer.on_gpu(f"serve {tracer.cupti(10)}", cuda=13)
    assert tracer.table("devices")[-1]["model"] == "Stand-in 10"


def test_a_library_that_is_only_named_after_cupti_is_passed_over(tracer, tmp_path):
    client = shutil.copy(tracer.programs / "libcuda.so", tmp_path / "libcupti_client.so")
    tracer.on_gpu(f"serve {client}")
    assert tracer.ops("device")["Dense"] == 30


@pytest.mark.skipif("NVIDIA_PREFIX" not in os.environ, reason="for make tracer-driver")
@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="it expects to find no GPU")
@pytest.mark.skipif(os.geteuid() == 0, reason="as root, the driver library makes /dev/nvidiactl")
def test_the_real_driver_starts_the_tracer_which_reaches_the_real_cupti(opscope, tmp_path):
    prefix = Path(os.environ["NVIDIA_PREFIX"])
    start = f"import ctypes; print(ctypes.CDLL('{prefix}/cuda-compat/libcuda.so.1').cuInit(0))"
    flags = ["-o", tmp_path, "--cuda", "--cupti", prefix / "lib/libcupti.so.13"]
    done = opscope.run("record", *flags, "--", sys.executable, "-c", start)

    assert done.stdout == "100\n"  # CUDA_ERROR_NO_DEVICE
    assert "cuptiSubscribe: CUPTI_ERROR_" in done.stderr


@pytest.mark.parametrize("cuda", [10, 13])
def test_it_stands_down_for_another_client(tracer, cuda):
    assert "the tracer stood down" in tracer.on_gpu(f"rival {tracer.cupti(cuda)}").stderr

    assert tracer.ops()["request"] == 3
    assert tracer.ops("device") == {}
    assert "one client" in tracer.findings()["no-gpu-events"]["fix"]


def test_it_leaves_cupti_to_others_after_its_window(tracer):
    assert tracer.on_gpu("later-rival", "--duration", "700ms").stdout == "subscribed\n"


def test_another_tools_injection_is_left_alone(tracer):
    done = tracer.on_gpu("serve", CUDA_INJECTION64_PATH="/nowhere/libtool.so")

    assert "already names /nowhere/libtool.so" in done.stderr
    assert tracer.ops()["request"] == 10


def test_a_refusal_from_cupti_is_reported(tracer):
    tracer.on_gpu("serve", STAND_IN_UNPRIVILEGED="1")
    finding = tracer.findings()["no-gpu-events"]
    assert finding["subject"] == "tracing failed"
    assert "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES" in finding["evidence"][0]["text"]


def test_a_library_that_is_no_cupti_is_reported(tracer, build):
    done = tracer.record("cuda serve", "--cupti", build / "libopscope-tracer.so")
    assert "this is no CUPTI of CUDA 10 or later" in done.stderr


def test_records_that_cupti_dropped_are_counted(tracer):
    tracer.on_gpu("drops")
    assert "dropped 1,234 records" in tracer.findings()["events-dropped"]["evidence"][0]["text"]


def test_work_still_running_at_exit_is_left_out_and_is_no_loss(tracer):
    assert "1 of the GPU's kernels and copies had not" in tracer.on_gpu("unfinished").stderr
    assert tracer.ops("device")["Dense"] == 6
    assert "events-dropped" not in tracer.findings()


def test_a_call_that_has_not_returned_at_exit_is_no_loss(tracer):
    tracer.on_gpu("amid-a-call")
    assert tracer.ops("device")["Dense"] == 6
    assert "events-dropped" not in tracer.findings()


def test_a_kill_keeps_the_gpus_flushed_work_and_only_whole_steps(tracer):
    assert "may lack the GPU's work" in tracer.on_gpu("killed", status=-signal.SIGKILL).stderr

    assert tracer.ops()["request"] == 7
    assert [step["device_compute_us"] for step in tracer.table("steps")] == [1250] * 5


def test_a_device_reset_loses_nothing(tracer):
    tracer.on_gpu("reset")
    assert [(row["kind"], row["bytes"]) for row in tracer.table("copies")] == [
        ("device_to_device", 2048)
    ]


def test_a_forked_child_does_not_flush_its_parents_records(tracer):
    tracer.on_gpu("fork")
    assert len(tracer.table("files")) == 1
    assert tracer.ops("device")["Dense"] == 6


def test_the_flushing_thread_takes_no_signal(tracer):
    tracer.on_gpu("sigwait")
    assert tracer.ops()["request"] == 3
