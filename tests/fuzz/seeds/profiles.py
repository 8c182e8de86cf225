"""Seeds in each format of profile."""

import gzip
import io
import json
import pickle
import re
import sqlite3
import struct
import subprocess
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.synthetic import snapshots
from bench.synthetic.gpu_job import Job
from bench.synthetic.gpu_nsight import CALLS, KERNELS, RANGES, write_nsight_export

from . import EXAMPLES, graphs
from .protobuf import decode, encode, every, excerpt, first
from .scenes import GPU_PROPERTIES, SCENES, STEPS, extremes

# The tables that a generated export lacks.
NSIGHT_EXTRAS = """
CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT start, end, deviceId, streamId,
  correlationId, globalPid, 5 AS graphId FROM CUPTI_ACTIVITY_KIND_KERNEL LIMIT 1;
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET AS SELECT start, end, streamId, globalPid, bytes
  FROM CUPTI_ACTIVITY_KIND_MEMCPY LIMIT 1;
CREATE TABLE PROFILER_OVERHEAD AS SELECT start, end, globalTid, nameId
  FROM CUPTI_ACTIVITY_KIND_RUNTIME LIMIT 1;
CREATE TABLE ThreadNames AS SELECT globalTid, nameId FROM PROFILER_OVERHEAD;
CREATE TABLE TARGET_INFO_CUDA_DEVICE AS SELECT 4000 AS pid, 0 AS cudaId, 0 AS gpuId;
CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT 1750000000000000000 AS utcEpochNs;
CREATE TABLE TARGET_INFO_SYSTEM_ENV AS SELECT 'Hostname' AS name, 'host' AS value;
"""


def _plane(name, lines):
    event_ids, stat_ids = {}, {}

    def stats(field, values):
        ids = [stat_ids.setdefault(key, len(stat_ids) + 1) for key in values]
        typed = [(5 if isinstance(value, str) else 4, value) for value in values.values()]
        return [(field, [(1, number), value]) for number, value in zip(ids, typed, strict=True)]

    fields = [(2, name), *stats(6, GPU_PROPERTIES if "device" in name else {})]
    for number, (line, events) in enumerate(lines.items()):
        encoded = []
        for event, start, length, values in events:
            event_id = event_ids.setdefault(event, len(event_ids) + 1)
            times = [(2, start * 10**6), (3, length * 10**6)]
            encoded.append((4, [(1, event_id), *times, *stats(4, values)]))
        fields.append((3, [(1, number + 1), (2, line), (3, 1000), *encoded]))
    for field, ids in ((4, event_ids), (5, stat_ids)):
        fields += [(field, [(1, i), (2, [(1, i), (2, text)])]) for text, i in ids.items()]
    return fields


def _plane_excerpt(plane):
    lines = [encode(*excerpt(line, 4, 10)) for line in every(plane, 3)[:3]]
    events = [event for line in lines for event in every(line, 4)]
    event_ids = {first(event, 1) for event in events}
    # A plane with no lines holds programs.
    named = [
        entry
        for entry in every(plane, 4)
        if first(entry, 1) in event_ids or (not lines and len(entry) < 2500)
    ][:30]
    stats = every(plane, 6) + [stat for event in events for stat in every(event, 4)]
    stats += [stat for entry in named for stat in every(first(entry, 2), 5)]
    stat_ids = {first(stat, field) for stat in stats for field in (1, 7)}
    fields = [each for each in decode(plane) if each[0] in (2, 6)]
    fields += [(3, line) for line in lines] + [(4, entry) for entry in named]
    return fields + [(5, entry) for entry in every(plane, 5) if first(entry, 1) in stat_ids]


def xspace():
    for scene in SCENES + [extreme for usual in SCENES for extreme in extremes(usual)]:
        yield encode(*[(1, _plane(*plane)) for plane in scene.items()], (4, "host"))
    yield encode((1, _plane(*next(iter(SCENES[0].items())))), (2, "CUPTI failed"), (3, "dropped"))
    for path in sorted(EXAMPLES.rglob("*.xplane.pb")):
        yield encode(*[(1, _plane_excerpt(plane)) for plane in every(path.read_bytes(), 1)])


def hlo():
    """An XSpace for each program of the examples, with one event that asks about it."""
    for path in sorted(EXAMPLES.rglob("*.xplane.pb")):
        for plane in every(path.read_bytes(), 1):
            for entry in every(plane, 4) if first(plane, 2) == b"/host:metadata" else []:
                module = first(first(entry, 2), 2).decode().partition("(")[0]
                stats = {"hlo_module": module, "hlo_op": "dot", "program_id": first(entry, 1)}
                host = _plane("/host:CPU", {"tf_XLAEigen/1": [("dot", 0, 50, stats)]})
                rest = [each for each in decode(plane) if each[0] != 4]
                yield encode((1, host), (1, [*rest, (4, entry)]))


def nsight():
    for ranks in (1, 2):
        with TemporaryDirectory() as folder:
            write_nsight_export(Job(ranks, steps=2, layers=1), Path(folder))
            with closing(sqlite3.connect(Path(folder, "report.sqlite"))) as database:
                for table in (RANGES, CALLS, KERNELS):
                    database.execute(f"DELETE FROM {table} WHERE rowid % 11 > 1")
                database.commit()
                database.executescript(f"{NSIGHT_EXTRAS} PRAGMA page_size = 512; VACUUM")
                yield "\n".join(database.iterdump()).encode()
            yield Path(folder, "report.sqlite").read_bytes()


def _trace(events, **header):
    lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
    head = "".join(f"{json.dumps(key)}:{json.dumps(value)},\n" for key, value in header.items())
    return f'{{{head}"traceEvents":[\n{lines}\n]}}'.encode()


def _event(phase, category, name, at, length=0, place=(1, 1), **args):
    event = {"ph": phase, "cat": category, "name": name, "pid": place[0], "tid": place[1]}
    return event | {"ts": at, "dur": length, "args": args}


def _scene_as_json(scene):
    for pid, (plane, lines) in enumerate(scene.items()):
        yield {"ph": "M", "pid": pid, "name": "process_name", "args": {"name": plane}}
        for tid, (line, events) in enumerate(lines.items()):
            yield {"ph": "M", "pid": pid, "tid": tid, "name": "thread_name", "args": {"name": line}}
            for name, at, length, stats in events:
                yield _event("X", "", name, at, length, (pid, tid)) | {"args": stats}


def _kineto(op, kernel, category):
    events = []
    for step in STEPS:
        at, link = step * 90_000, {"correlation": step + 1, "External id": step + 1}
        dims = {"Input Dims": [[8 + step, 64], [64, 8]], "Input type": ["float", "float"]}
        work = {"device": 0, "grid": [4, 1, 1], "block": [64, 1, 1], "bytes": 4096}
        memory = {"Bytes": 512, "Addr": step, "Total Allocated": 512, "Total Reserved": 1 << 21}
        memory |= {"Device Type": 1, "Device Id": 0}
        events += [
            _event("X", "user_annotation", f"ProfilerStep#{step}", at, 80_000),
            _event("X", "user_annotation", "enumerate(DataLoader)#__next__", at + 1, 20_000),
            _event("X", "cpu_op", op, at + 30_000, 9000, **link, **dims),
            _event("X", "cuda_runtime", "cudaLaunchKernel", at + 30_010, 10, **link),
            _event("X", category, kernel, at + 30_050, 7000, (0, 7), **link, **work),
            _event("X", "cuda_runtime", "cudaDeviceSynchronize", at + 31_000, 7000),
            _event("i", "", "[memory]" if step < 2 else "[OutOfMemory]", at + 30_001, **memory),
        ]
    device = {"id": 0, "name": "A100", "computeMajor": 8, "numSms": 108, "totalGlobalMem": 1 << 22}
    return _trace(events, deviceProperties=[device], distributedInfo={"rank": 1}, WARNING=["full"])


def _own_track():
    """What `record` adds to a framework's trace, beside one step of that."""
    names = [f"a.py:3 | f | {kind} | evaluation | sleep" for kind in ("code", "gc", "blocked")]
    names += ["| | cores | | 4", "| | loop | | Trainer", "a.py:4 | f | graph-break | | print"]
    names += [f"fc | float[8,4] | tensor | weights | GPU:0 512 {address}" for address in (0, 1)]
    title = {"name": "Python, sampled by opscope"}
    events = [{"ph": "M", "pid": 1, "tid": 2, "name": "thread_name", "args": title}]
    for at, name in enumerate(names):
        events.append(_event("X", "", name, 9000 * at, 0 if "tensor" in name else 8000, (1, 2)))
    steps = json.loads(_kineto("aten::mm", "ampere_sgemm_128x64", "kernel"))["traceEvents"]
    return _trace(steps[:14] + events)


def _json_excerpts(path):
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    whole = json.loads(content)
    events = whole["traceEvents"] if isinstance(whole, dict) else whole
    names = [event for event in events if event.get("name") in ("process_name", "thread_name")]
    rest = [event for event in events if event.get("ph") != "M"]
    for start in (0, len(rest) // 2):
        yield _trace(names[:8] + rest[start : start + 14])


def trace_json():
    yield from (_trace(_scene_as_json(scene)) for scene in SCENES[:2] + SCENES[-2:])
    yield _kineto("aten::mm", "ampere_sgemm_128x64", "kernel")
    yield _kineto("aten::cudnn_convolution", "nchwToNhwcKernel", "kernel")
    yield _kineto("aten::item", "Memcpy DtoH (Device -> Pageable)", "gpu_memcpy")
    yield _own_track()
    phases = "BBEEbneSTFstfCNODiR"
    yield _trace(_event(p, "c", "n", at, 1, v=at) | {"id": 1} for at, p in enumerate(phases))
    yield b'log\n[{"ph":"X","name":"a "b" C:\\d","ts":1e1,"dur":NaN,},{"ph":{"ph":"X","ts":2},'
    for path in sorted(EXAMPLES.rglob("*.json*")):
        if path.name != "truth.json":
            yield from _json_excerpts(path)


def _node_stats(name, label, at, size=0):
    fields = [(1, name), (2, at), (5, 40), (8, label)]
    allocation = [(1, size), (2, size), (3, "GPU_0_bfc"), (6, at)]
    tensor = [(1, 1), (2, [(2, [(1, size // 8)]), (2, [(1, 2)])]), (4, allocation)]
    records = [(6, [(1, at), (2, size)]), (6, [(1, at + 90), (2, -size)])]
    memory = [(6, [(1, "GPU_0_bfc"), (5, size), *records]), (7, [(3, tensor)])]
    return 2, fields + (memory if size else [])


def _gpu_step_stats():
    transpose = "conv-0-TransposeNHWCToNCHW-LayoutOptimizer"
    task = "/job:worker/replica:0/task:0/device:"
    rows = {
        task + "GPU:0": [
            ("_SOURCE", "_SOURCE = NoOp()", 0),
            ("w/part_0", "w/part_0 = VariableV2()", 100, 1 << 30),
            ("g", "g = GatherV2(w/part_0, ids)", 200, 64),
            (transpose, f"{transpose} = Transpose(g, p)", 300, 64),
            ("conv", f"conv = Conv2D({transpose}, w/part_0)", 400, 64),
            ("conv/_1", "conv/_1 = _Send(edge_1_conv @/cpu:0", 500),
        ],
        task + "CPU:0": [
            ("conv/_2", "conv/_2 = _Recv(edge_1_conv @/gpu:0", 520, 64),
            ("u", "u = Unique(conv/_2)", 600, 64),
            ("RecvTensor", "[4.0MB] [9Mb/s] u from /job:ps/task:0/cpu:0 to /job:worker/cpu:0", 700),
        ],
        "/device:GPU:0/stream:all": [("conv:Conv2D", "sgemm regs:8 grid:1,1,1@@conv:Conv2D", 450)],
        "/device:GPU:0/memcpy": [("edge_1_conv:MEMCPYDtoH", "MEMCPYDtoH 64 bytes", 510)],
        "/host:CPU": [("SessionRun#id=1#", "step_num=1", 0)],
    }
    devices = [[(1, row), *(_node_stats(*node) for node in nodes)] for row, nodes in rows.items()]
    return encode(*[(1, device) for device in devices])


def _run_metadata_excerpt(message):
    devices = [(1, excerpt(device, 2, 8)) for device in every(first(message, 1, b""), 1)]
    return encode((1, devices), *[(3, excerpt(graph, 1, 5)) for graph in every(message, 3)[:1]])


def step_stats():
    stats = _gpu_step_stats()
    yield stats
    yield encode((1, stats))
    for path in sorted(EXAMPLES.rglob("run_metadata.pb")):
        yield _run_metadata_excerpt(path.read_bytes())
    device = [(1, 1), (2, [(1, "/host:CPU"), (3, [(1, 1), (2, [(1, "main")])])])]
    event = [(1, 1), (2, 1), (3, "a:Add"), (9, 5), (10, 7), (11, [(1, "label"), (2, "id=1")])]
    yield encode((1, device), (4, event))
    # The target makes an event file of field 15.
    graph = graphs.variables()
    summary = [(1, "t"), (9, [(1, [(1, "graph_run_metadata")])]), (8, [(8, [(4, [(2, graph)])])])]
    events = [(4, graph), (8, [(2, [(1, stats)])]), (5, [(1, summary)])]
    yield encode(*[(15, b"\x09" + bytes(8) + encode(event)) for event in events])
    yield (EXAMPLES / "embedding/events.out.tfevents.0.example").read_bytes()[:3000]


def printed_step_stats():
    embedding = gzip.decompress((EXAMPLES / "embedding/run_metadata.pbtxt.gz").read_bytes())
    for text in (embedding, (EXAMPLES / "tensorflow1-session/run_metadata.pbtxt").read_bytes()):
        lines = re.sub(rb"(?m)^ +", b"", text).splitlines(keepends=True)
        yield b"".join(lines[:150])
        yield b"".join(b"# " + line for line in lines[300:400])
        handle = next((i for i, line in enumerate(lines) if b'op: "Var' in line), 2)
        yield b"".join(lines[:40] + lines[handle - 2 : handle + 60])


def snapshot():
    history = snapshots.training(blocks=3, steps=1)
    yield pickle.dumps(history.snapshot(last=12), protocol=2)
    history.fail(1 << 30, 1 << 20, snapshots.LOSS)
    own = {"capacities": [1 << 31], "tensors": ["a | float32[2] | tensor | weights | GPU:0 8 4096"]}
    yield pickle.dumps({"opscope": own} | history.snapshot(), protocol=4)
    yield pickle.dumps(history.snapshot()["segments"], protocol=5)


def logs():
    for path in sorted((EXAMPLES / "out-of-memory").glob("*.txt")):
        text = re.sub(rb"(?m)^.*\.cc:\d+\] ", b"", path.read_bytes())
        yield re.sub(rb"(?m)^(Bin \((?!256\))| +File|    ).*\n", b"", text)
    yield (
        b"CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 15.8 GiB "
        b"of which 1.2 GiB is free. 9.1 GiB is allocated by PyTorch, and 5.0 GiB is reserved by "
        b"PyTorch but unallocated.\n"
    )
    yield (
        b"Used 17.5G of 15.7G hbm.\nPeak buffers:\nSize: 4.0GiB\n"
        b'Operator: op_name="jit(f)/dot"\nXLA Label: fusion\nShape: f32[1024,1024]\n'
    )
    yield (
        b"dso_loader.cc:64] Could not load dynamic library 'libcupti.so.11.2'\n"
        b"cupti_tracer.cc:9] failed with error CUPTI_ERROR_INSUFFICIENT_PRIVILEGES\n"
    )


def _zip(members, method):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _tar(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue().rstrip(b"\0") + bytes(1024)


def containers():
    trace = _trace([_event("X", "cpu_op", "\u00e9\U0001f600", 1, 2)], distributedInfo={"rank": 0})
    space = encode((1, _plane("/host:CPU", {"main": [("a:Add", 1, 2, {})]})), (4, "host"))
    members = {
        "plugins/profile/2024_01_02_03_04_05/a.xplane.pb": space,
        "plugins/profile/2024_01_02_03_04_05/a.trace.json.gz": gzip.compress(trace, mtime=0),
        "rank1/step_2.1700000000.pt.trace.json": trace,
        "rank2/step_3.json": trace,
        "model.pb": graphs.variables(),
    }
    yield from (trace, space, trace.decode().encode("utf-16"), b"\xef\xbb\xbf" + trace)
    yield from (next(seeds())[:600] for seeds in (step_stats, printed_step_stats, logs))
    yield gzip.compress(trace[:30], mtime=0) + gzip.compress(trace[30:], mtime=0)
    yield subprocess.run(["zstd", "-c"], input=trace, capture_output=True, check=True).stdout
    yield from (_zip(members, zipfile.ZIP_STORED), _zip(members, zipfile.ZIP_DEFLATED))
    yield from (_tar(members), _zip({"a.tar": _tar({"a": trace})}, zipfile.ZIP_DEFLATED))


def replies_and_libraries():
    space = encode((1, [(3, [(4, [(1, 1)])])]))
    yield encode((8, space), (3, "old"), (7, 1))
    yield encode((6, [(1, "xplane.pb"), (2, space)]))
    # An ELF header, a loaded segment, a dynamic one, its entries and their texts.
    texts = b"\0libcupti.so.12\0$ORIGIN/../lib:/usr/lib\0"
    library = b"\x7fELF\x02" + struct.pack("<13xH12xQ14xHH6x", 62, 64, 56, 2)
    library += struct.pack("<I4xQQ8xQ16x", 1, 0, 0, 999) + struct.pack("<I4xQ40x", 2, 176)
    yield library + struct.pack("<12Q", 5, 272, 14, 1, 1, 1, 15, 16, 29, 16, 0, 0) + texts
