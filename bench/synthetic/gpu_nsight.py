"""Writes a simulated job as `nsys export --type sqlite` would, for PyTorch under emit_nvtx()."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from bench.synthetic.gpu_job import STREAMS, Job, Launch, Step, simulate
from bench.synthetic.gpu_model import Phase
from bench.truth import Truth

PUSH_POP_RANGE = 59
# How far an op lies inside the one that calls it.
INSET_NS = 800

RANGES, CALLS = "NVTX_EVENTS", "CUPTI_ACTIVITY_KIND_RUNTIME"
KERNELS, COPIES = "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_MEMCPY"
ON_DEVICE = "start end deviceId contextId greenContextId streamId correlationId globalPid"
# Every column of a real export, because a row's width is much of the cost of reading it.
COLUMNS = {
    "StringIds": "id value",
    "TARGET_INFO_GPU": "id name smCount computeMajor computeMinor totalMemory",
    RANGES: "start end eventType rangeId category color text globalTid endGlobalTid textId "
    "domainId uint64Value int64Value doubleValue uint32Value int32Value floatValue jsonTextId "
    "jsonText binaryData",
    CALLS: "start end eventClass globalTid correlationId nameId returnValue callchainId",
    KERNELS: f"{ON_DEVICE} demangledName shortName mangledName launchType cacheConfig "
    "registersPerThread gridX gridY gridZ blockX blockY blockZ staticSharedMemory "
    "dynamicSharedMemory localMemoryPerThread localMemoryTotal gridId sharedMemoryExecuted "
    "graphNodeId sharedMemoryLimitConfig",
    COPIES: f"{ON_DEVICE} bytes copyKind deprecatedSrcId srcKind dstKind srcDeviceId srcContextId "
    "dstDeviceId dstContextId migrationCause graphNodeId virtualAddress",
}


class _Export:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.strings: dict[str, int] = {}
        self._database = database
        self._rows: dict[str, list[dict[str, int | str]]] = defaultdict(list)
        for table, columns in COLUMNS.items():
            database.execute(f"CREATE TABLE {table} ({', '.join(columns.split())})")

    def add(self, table: str, **row: int | str) -> None:
        self._rows[table].append(row)

    def flush(self) -> int:
        """Returns how many rows it wrote."""
        for table, rows in self._rows.items():
            columns = COLUMNS[table].split()
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
            self._database.executemany(insert, (list(map(row.get, columns)) for row in rows))
        count = sum(map(len, self._rows.values()))
        self._rows.clear()
        return count

    def add_step(self, rank: int, step: Step) -> None:
        process = 1 << 48 | (4000 + rank) << 24
        self._add_range(f"step {step.number}", process + 1, step.start_ns, step.end_ns)
        for launch in step.launches:
            in_backward = launch.op.phase in (Phase.BACKWARD, Phase.ALL_REDUCE)
            if launch.has_own_call:
                self._add_call(launch, process + (2 if in_backward else 1))
            self._add_gpu_work(launch, rank, process)

    def _id_of(self, text: str) -> int:
        return self.strings.setdefault(text, len(self.strings))

    def _add_range(self, text: str, thread: int, start_ns: int, end_ns: int) -> None:
        self.add(
            RANGES,
            start=start_ns,
            end=end_ns,
            eventType=PUSH_POP_RANGE,
            text=text,
            globalTid=thread,
        )

    def _add_call(self, launch: Launch, thread: int) -> None:
        for depth, name in enumerate(() if launch.op.in_graph else launch.op.torch_ops):
            text = f"{name}, seq = {launch.correlation}, op_id = {2 * launch.correlation + depth}"
            inset_ns = depth * INSET_NS
            self._add_range(
                text, thread, launch.op_start_ns + inset_ns, launch.op_end_ns - inset_ns
            )
        self.add(
            CALLS,
            start=launch.call_start_ns,
            end=launch.blocking_end_ns,
            globalTid=thread,
            correlationId=launch.correlation,
            nameId=self._id_of(f"{launch.op.cuda_call}_v7000"),
        )

    def _add_gpu_work(self, launch: Launch, device: int, process: int) -> None:
        op, work = launch.op, launch.op.work
        row = {
            "start": launch.gpu_start_ns,
            "end": launch.gpu_end_ns,
            "deviceId": device,
            "streamId": STREAMS[op.phase],
            "correlationId": launch.correlation,
            "globalPid": process,
        }
        if op.is_copy:
            # CUPTI's numbers for the direction, and for pinned and device memory.
            kind, source, target = (1, 1, 2) if op.phase is Phase.UPLOAD else (2, 2, 1)
            self.add(
                COPIES, **row, bytes=work.size_bytes, copyKind=kind, srcKind=source, dstKind=target
            )
            return
        row |= dict.fromkeys(("gridY", "gridZ", "blockY", "blockZ"), 1)
        row |= {"gridX": work.blocks, "blockX": work.threads, "graphNodeId": int(op.in_graph)}
        name = self._id_of(work.torch_kernel)
        self.add(KERNELS, **row, demangledName=name, registersPerThread=work.registers)


def write_nsight_export(job: Job, folder: Path) -> Truth:
    truth = Truth()
    with closing(sqlite3.connect(folder / "report.sqlite")) as database, database:
        export = _Export(database)
        for steps in simulate(job):
            for rank, step in enumerate(steps):
                export.add_step(rank, step)
                step.add_to(truth)
            truth.events += export.flush()
        for text, number in export.strings.items():
            export.add("StringIds", id=number, value=text)
        for device in range(job.ranks):
            export.add("TARGET_INFO_GPU", id=device, name="NVIDIA A100-SXM4-40GB", smCount=108)
        export.flush()
    return truth
