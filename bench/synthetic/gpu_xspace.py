"""Writes a simulated job as a current TensorFlow would: an ungrouped XSpace for each host."""

from pathlib import Path
from typing import NamedTuple

from bench.synthetic.gpu_job import START_EPOCH_NS, STREAMS, Job, Step, simulate
from bench.synthetic.gpu_model import Op, Phase
from bench.synthetic.xplane import Line, Plane, encode_xspace
from bench.truth import Truth

# The kind of link, in the stats _pt and _ct, from a function call to its executor.
EXECUTOR_LINK = 2
# How far each of a stack of enclosing events lies inside its parent.
INSET_NS = 1_000

STREAM_ROLES = {
    Phase.UPLOAD: "MemcpyH2D",
    Phase.DOWNLOAD: "MemcpyD2H",
    Phase.FORWARD: "Compute",
    Phase.ALL_REDUCE: "Compute",
}
CALLS = {
    Phase.UPLOAD: "cuMemcpyHtoDAsync_v2",
    Phase.UPDATE: "cuGraphLaunch",
    Phase.DOWNLOAD: "cuMemcpyDtoHAsync_v2",
}
# What Python's tracer shows around a step's function.
FRAMES = (
    "$train.py:41 fit",
    "$traceback_utils.py:138 error_handler",
    *(f"$polymorphic_function.py:{800 + 10 * depth} _call" for depth in range(5)),
)
COPY_ENDS = {
    Phase.UPLOAD: "kind_src:pinned kind_dst:device",
    Phase.DOWNLOAD: "kind_src:device kind_dst:pinned",
}


class _EncodedOp(NamedTuple):
    """The parts of an op's three events that are the same at every step."""

    op_name: bytes
    call_name: bytes
    call_stats: bytes
    work_name: bytes
    work_stats: bytes
    stream: Line


def _details(op: Op) -> dict[str, int | str]:
    work = op.work
    if op.is_copy:
        return {"memcpy_details": f"{COPY_ENDS[op.phase]} size:{work.size_bytes} dest:0 async:1"}
    compiled: dict[str, int | str] = {
        "cuda_graph_id": 2,
        "hlo_module": "update",
        "hlo_op": op.scope,
    }
    return {
        "kernel_details": f"regs:{work.registers} static_shared:0 dynamic_shared:0 "
        f"grid:{work.blocks},1,1 block:{work.threads},1,1 occ_pct:50",
        **(compiled if op.in_graph else {}),
    }


class _Host:
    def __init__(self) -> None:
        self.cpu = Plane(0, "/host:CPU")
        self.gpu = Plane(
            0,
            "/device:GPU:0",
            device_vendor="Nvidia",
            gpu_device_name="NVIDIA A100-SXM4-40GB",
            clock_rate=1_410_000,
            core_count=108,
            memory_bandwidth=1_555_200_000_000,
            memory_size=40 << 30,
            compute_cap_major=8,
            compute_cap_minor=0,
        )
        self._python = self.cpu.add_line(1001, "python")
        self._executor = self.cpu.add_line(1002, "tf_Compute/1002")
        self._streams = {
            STREAMS[phase]: self.gpu.add_line(STREAMS[phase], f"Stream #{STREAMS[phase]}({role})")
            for phase, role in STREAM_ROLES.items()
        }
        self._encoded: dict[Op, _EncodedOp] = {}

    def add(self, step: Step) -> None:
        self._add_framework_events(step)
        for launch in step.launches:
            op = self._encoded.get(launch.op) or self._encode(launch.op)
            if launch.has_own_call:
                self._executor.add(op.op_name, launch.op_start_ns, launch.op_end_ns)
                stats = self.cpu.stats(correlation_id=launch.correlation) + op.call_stats
                self._executor.add(op.call_name, launch.call_start_ns, launch.call_end_ns, stats)
            stats = self.gpu.stats(correlation_id=launch.correlation) + op.work_stats
            op.stream.add(op.work_name, launch.gpu_start_ns, launch.gpu_end_ns, stats)

    def _add_framework_events(self, step: Step) -> None:
        name, stats = self.cpu.event_name, self.cpu.stats
        run_id = (1 << 60) + step.number
        marker = stats(step_num=step.number, _r=1)
        self._python.add(name("train"), step.start_ns, step.end_ns, marker)
        next_batch = [
            (name("EagerExecute"), stats(eager_op="IteratorGetNext", is_func=0)),
            (name("IteratorGetNext:IteratorGetNext", "IteratorGetNext"), b""),
            (name("IteratorGetNextOp::DoCompute"), stats(id=step.number + 1, iter_num=0)),
            (name("Iterator::Root"), stats(id=1)),
            (name("Iterator::Root::Prefetch", "Iterator::Prefetch"), stats(id=2, parent_id=1)),
        ]
        self._add_stack(next_batch, step.start_ns, step.input_end_ns)
        call = [
            *((name(frame), b"") for frame in FRAMES),
            (name("train_step"), stats(tf_function_call="notTraced-nonXla", tracing_count=1)),
            (name("EagerExecute"), stats(eager_op="__inference_train_step_9000", is_func=1)),
            (name("FunctionRun"), stats(id=run_id, _r=1, _pt=EXECUTOR_LINK, _p=run_id)),
        ]
        self._add_stack(call, step.input_end_ns, step.end_ns)
        self._executor.add(
            name("ExecutorState::Process"),
            step.launches[0].op_start_ns - INSET_NS,
            step.launches[-1].op_end_ns + INSET_NS,
            stats(id=run_id, iter_num=0, _ct=EXECUTOR_LINK, _c=run_id),
        )

    def _add_stack(self, events: list[tuple[bytes, bytes]], start_ns: int, end_ns: int) -> None:
        for depth, (name, stats) in enumerate(events, start=1):
            self._python.add(name, start_ns + depth * INSET_NS, end_ns - depth * INSET_NS, stats)

    def _encode(self, op: Op) -> _EncodedOp:
        tf_type = op.work.tf_type
        tf_op = f"{op.scope}/{tf_type}:{tf_type}"
        self._encoded[op] = _EncodedOp(
            op_name=self.cpu.event_name(tf_op, tf_type),
            call_name=self.cpu.event_name(CALLS.get(op.phase, "cuLaunchKernel")),
            call_stats=self.cpu.stats(device_id=0, context_id="$$1"),
            work_name=self.gpu.event_name(op.work.tf_kernel),
            work_stats=self.gpu.stats(context_id="$$1", tf_op=tf_op, **_details(op)),
            stream=self._streams[STREAMS[op.phase]],
        )
        return self._encoded[op]


def write_xspaces(job: Job, folder: Path) -> Truth:
    truth = Truth()
    hosts = [_Host() for _ in range(job.ranks)]
    end_ns = 0
    for steps in simulate(job):
        for host, step in zip(hosts, steps, strict=True):
            host.add(step)
            step.add_to(truth)
            end_ns = max(end_ns, step.end_ns)

    run = folder / "plugins" / "profile" / "run"
    run.mkdir(parents=True)
    environment = Plane(
        0,
        "Task Environment",
        profile_start_time=START_EPOCH_NS,
        profile_stop_time=START_EPOCH_NS + end_ns,
    )
    for rank, host in enumerate(hosts):
        name = f"worker{rank}"
        xspace = encode_xspace(name, [host.cpu, host.gpu, environment])
        (run / f"{name}.xplane.pb").write_bytes(xspace)
        truth.events += host.cpu.events + host.gpu.events
    return truth
