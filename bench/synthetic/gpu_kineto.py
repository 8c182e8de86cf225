"""Writes a simulated job as PyTorch's Kineto would: a JSON trace for each rank.

It is recorded with shapes, Python stacks and allocations.
"""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TextIO

from bench.synthetic.gpu_job import START_EPOCH_NS, STREAMS, Job, Launch, Step, simulate
from bench.synthetic.gpu_model import Op, Phase
from bench.truth import Truth

# Kineto counts from a base time that lies up to three months back, so its timestamps are long.
SINCE_BASE_NS = 6_000_000 * 10**9
GPU_PID = 0
# How far an op lies inside the one that calls it.
INSET_NS = 800
# The same for Python's frames, of which a dozen fit between two ops.
FRAME_INSET_NS = 70
ACTIVATION_BYTES = 8 << 20

DEVICE = {
    "id": 0,
    "name": "NVIDIA A100-SXM4-40GB",
    "totalGlobalMem": 40 << 30,
    "computeMajor": 8,
    "computeMinor": 0,
    "maxThreadsPerBlock": 1024,
    "maxThreadsPerMultiprocessor": 2048,
    "regsPerBlock": 65536,
    "warpSize": 32,
    "sharedMemPerBlock": 49152,
    "numSms": 108,
}
OP_ARGS = (
    '"Record function id": 0, "Concrete Inputs": ["", ""], '
    '"Input type": ["c10::Half", "c10::Half"], "Input Strides": [[1024, 1], [4096, 1]], '
    '"Input Dims": [[2048, 1024], [1024, 4096]]'
)

Track = tuple[int, int]


class _Event(NamedTuple):
    category: str
    name: str
    args: str


def _us(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"


def _gpu_event(op: Op, ranks: int) -> _Event:
    work = op.work
    args: dict[str, object] = {"device": 0, "context": 1, "stream": STREAMS[op.phase]}
    if op.is_copy:
        args |= {
            "bytes": work.size_bytes,
            "memory bandwidth (GB/s)": work.size_bytes / work.mean_ns,
        }
    else:
        args |= {
            "queued": 0,
            "registers per thread": work.registers,
            "shared memory": 0,
            "blocks per SM": round(work.blocks / 108, 6),
            "warps per SM": round(work.blocks * work.threads / 32 / 108, 6),
            "grid": [work.blocks, 1, 1],
            "block": [work.threads, 1, 1],
            "est. achieved occupancy %": 50,
        }
    if op.in_graph:
        args["graph id"] = 2
    if op.phase is Phase.ALL_REDUCE:
        args |= {
            "Collective name": "allreduce",
            "In msg nelems": work.size_bytes // 2,
            "Out msg nelems": work.size_bytes // 2,
            "Group size": ranks,
            "dtype": "Half",
            "Process Group Name": "0",
        }
    category = "gpu_memcpy" if op.is_copy else "kernel"
    return _Event(category, work.torch_kernel, json.dumps(args)[1:-1])


class _Trace:
    def __init__(self, file: TextIO, rank: int, ranks: int) -> None:
        self.events = 0
        self._file = file
        self._rank = rank
        self._ranks = ranks
        pid = 4000 + 100 * rank
        self._main: Track = (pid, pid)
        self._autograd: Track = (pid, pid + 1)
        self._external_id = 0
        self._end_ns = 0
        self._frames = 0
        self._modules: dict[str, dict[str, int]] = {}
        self._sequence_numbers: dict[str, int] = {}
        self._allocated = 0
        self._gpu_events: dict[Op, _Event] = {}

    def begin(self) -> None:
        header = {
            "schemaVersion": 1,
            "deviceProperties": [DEVICE],
            "distributedInfo": {"backend": "nccl", "rank": self._rank, "world_size": self._ranks},
            "record_shapes": 1,
            "with_stack": 1,
            "profile_memory": 1,
            "displayTimeUnit": "ms",
            "baseTimeNanoseconds": START_EPOCH_NS - SINCE_BASE_NS,
        }
        self._file.write(json.dumps(header, indent=2).removesuffix("\n}"))
        self._file.write(',\n  "traceEvents": [')

    def add(self, step: Step) -> None:
        self._annotate(f"ProfilerStep#{step.number}", step.start_ns, step.end_ns)
        next_batch = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
        self._annotate(next_batch, step.start_ns + INSET_NS, step.input_end_ns)
        self._add_stacks(step)
        for launch in step.launches:
            in_backward = launch.op.phase in (Phase.BACKWARD, Phase.ALL_REDUCE)
            thread = self._autograd if in_backward else self._main
            if launch.has_own_call:
                self._add_ops(launch, thread)
                self._add_call(launch, thread)
            self._add_gpu_work(launch)
        self._end_ns = step.end_ns

    def end(self) -> None:
        for pid, label in ((self._main[0], "CPU"), (GPU_PID, "GPU 0")):
            self._metadata("process_name", (pid, 0), name="python")
            self._metadata("process_labels", (pid, 0), labels=label)
        self._metadata("thread_name", self._main, name=f"thread {self._main[1]} (python)")
        autograd = f"thread {self._autograd[1]} (pt_autograd_0)"
        self._metadata("thread_name", self._autograd, name=autograd)
        for stream in sorted(set(STREAMS.values())):
            self._metadata("thread_name", (GPU_PID, stream), name=f"stream {stream}")
        self._file.write(
            '\n  {\n    "name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "", '
            f'"ts": {_us(SINCE_BASE_NS + self._end_ns)}\n  }}\n  ]\n}}\n'
        )
        self.events += 1

    def _annotate(self, name: str, start_ns: int, end_ns: int) -> None:
        self._external_id += 1
        event = _Event("user_annotation", name, '"Record function id": 0')
        self._slice(event, self._main, start_ns, end_ns)

    def _add_stacks(self, step: Step) -> None:
        self._frame("train.py(41): train_step", step.input_end_ns, step.end_ns - INSET_NS)
        for path, start_ns, end_ns in step.module_calls():
            kind = path[-1].partition("_")[0].title()
            instances = self._modules.setdefault(kind, {})
            frames = (
                f"nn.Module: {kind}_{instances.setdefault('/'.join(path), len(instances))}",
                "torch/nn/modules/module.py(1755): _call_impl",
                f"model.py({10 * len(path) + len(kind)}): forward",
            )
            for depth, name in enumerate(frames, start=len(frames) * (len(path) - 1)):
                margin_ns = (13 - depth) * FRAME_INSET_NS
                self._frame(name, start_ns - margin_ns, end_ns + margin_ns)

    def _frame(self, name: str, start_ns: int, end_ns: int) -> None:
        self._frames += 1
        event = _Event("python_function", name, f'"Python id": {self._frames}')
        self._slice(event, self._main, start_ns, end_ns)

    def _add_ops(self, launch: Launch, thread: Track) -> None:
        op, args = launch.op, OP_ARGS
        if op.in_graph:
            self._annotate("Optimizer.step#SGD.step", launch.op_start_ns, launch.op_end_ns)
            return
        outer, inner = op.torch_ops
        if op.phase is Phase.FORWARD:
            self._sequence_numbers[op.scope] = self._external_id
            args += f', "Sequence number": {self._external_id}, "Fwd thread id": 0'
            self._allocate(ACTIVATION_BYTES, thread, launch.call_start_ns - 1)
        elif op.phase is Phase.BACKWARD:
            forward = self._sequence_numbers[op.scope.partition("/")[2]]
            args += f', "Sequence number": {forward}, "Fwd thread id": 1'
            self._allocate(-ACTIVATION_BYTES, thread, launch.call_end_ns + 1)
        for name, inset_ns, said in ((outer, 0, args), (inner, INSET_NS, OP_ARGS)):
            self._external_id += 1
            event = _Event("cpu_op", name, f'{said}, "Ev Idx": {self._external_id - 1}')
            self._slice(event, thread, launch.op_start_ns + inset_ns, launch.op_end_ns - inset_ns)

    def _allocate(self, size: int, track: Track, time_ns: int) -> None:
        self.events += 1
        # The backward pass frees in reverse, so the blocks are a stack.
        address = (1 << 46) + self._allocated + min(size, 0)
        self._allocated += size
        self._file.write(
            '\n  {\n    "ph": "i", "cat": "cpu_instant_event", "s": "t", "name": "[memory]", '
            f'"pid": {track[0]}, "tid": {track[1]}, "ts": {_us(SINCE_BASE_NS + time_ns)},\n'
            f'    "args": {{\n      "Total Reserved": {4 << 30}, '
            f'"Total Allocated": {self._allocated}, "Bytes": {size}, '
            f'"Addr": {address}, "Device Id": 0, "Device Type": 1\n    }}\n  }},'
        )

    def _add_call(self, launch: Launch, thread: Track) -> None:
        call = _Event("cuda_runtime", launch.op.cuda_call, f'"correlation": {launch.correlation}')
        self._slice(call, thread, launch.call_start_ns, launch.blocking_end_ns)
        self._flow('"ph": "s"', launch.correlation, thread, launch.call_start_ns)

    def _add_gpu_work(self, launch: Launch) -> None:
        op, correlation = launch.op, f'"correlation": {launch.correlation}'
        if op not in self._gpu_events:
            self._gpu_events[op] = _gpu_event(op, self._ranks)
        category, name, args = self._gpu_events[op]
        stream = (GPU_PID, STREAMS[op.phase])
        work = _Event(category, name, f"{correlation}, {args}")
        self._slice(work, stream, launch.gpu_start_ns, launch.gpu_end_ns)
        self._flow('"ph": "f", "bp": "e"', launch.correlation, stream, launch.gpu_start_ns)

    def _slice(self, event: _Event, track: Track, start_ns: int, end_ns: int) -> None:
        self.events += 1
        self._file.write(
            f'\n  {{\n    "ph": "X", "cat": "{event.category}", "name": "{event.name}", '
            f'"pid": {track[0]}, "tid": {track[1]},\n'
            f'    "ts": {_us(SINCE_BASE_NS + start_ns)}, "dur": {_us(end_ns - start_ns)},\n'
            f'    "args": {{\n      "External id": {self._external_id}, {event.args}\n    }}\n  }},'
        )

    def _flow(self, phase: str, flow_id: int, track: Track, time_ns: int) -> None:
        self._file.write(
            f'\n  {{\n    {phase}, "id": {flow_id}, "pid": {track[0]}, "tid": {track[1]}, '
            f'"ts": {_us(SINCE_BASE_NS + time_ns)},\n    "cat": "ac2g", "name": "ac2g"\n  }},'
        )

    def _metadata(self, kind: str, track: Track, **args: str) -> None:
        event = {"name": kind, "ph": "M", "pid": track[0], "tid": track[1], "args": args}
        self._file.write(f"\n  {json.dumps(event)},")


def write_kineto_traces(job: Job, folder: Path) -> Truth:
    truth = Truth()
    with ExitStack() as files:
        traces = []
        for rank in range(job.ranks):
            path = folder / f"worker{rank}.{START_EPOCH_NS}.pt.trace.json"
            traces.append(_Trace(files.enter_context(path.open("w")), rank, job.ranks))
            traces[-1].begin()
        for steps in simulate(job):
            for trace, step in zip(traces, steps, strict=True):
                trace.add(step)
                step.add_to(truth)
        for trace in traces:
            trace.end()
            truth.events += trace.events
    return truth
