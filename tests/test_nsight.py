"""Nsight Systems' SQLite export, written here with its tables and columns."""

import contextlib
import gzip
import sqlite3
import struct

import pytest
from kineto import GEMM, by, device_ops

MACHINE = 1 << 48
STRINGS = [GEMM, "cudaLaunchKernel_v7000", "cudaGraphLaunch_v10000", "cudaMemcpyAsync_v3020"]


def export(path, pids=(41,)):
    """Each process takes three steps of 1 ms: a copy of 50 µs, a matmul of 300, a graph of 600."""
    tables = {"StringIds": [{"id": i, "value": text} for i, text in enumerate(STRINGS)]}

    def add(table, start, end, **row):
        tables.setdefault(table, []).append({"start": start * 1000, "end": end * 1000} | row)

    for device, pid in enumerate(pids):
        host = {"globalTid": MACHINE | pid << 24 | pid}
        gpu = {"globalPid": MACHINE | pid << 24, "deviceId": device, "streamId": 7}
        for step in range(3):
            at, first = 1000 * step, 3 * step
            add("NVTX_EVENTS", at, at + 1000, eventType=59, text=f"step {step}", **host)
            add(
                "NVTX_EVENTS",
                at + 10,
                at + 20,
                eventType=59,
                text=f"aten::mm, seq = 4, op_id = {step}",
                **host,
            )
            for i, name in enumerate((3, 1, 2)):
                add(
                    "CUPTI_ACTIVITY_KIND_RUNTIME",
                    at + 10 * i + 1,
                    at + 10 * i + 6,
                    nameId=name,
                    correlationId=first + i,
                    **host,
                )
            add(
                "CUPTI_ACTIVITY_KIND_MEMCPY",
                at + 10,
                at + 60,
                correlationId=first,
                copyKind=1,
                bytes=4096,
                srcKind=0,
                **gpu,
            )
            add(
                "CUPTI_ACTIVITY_KIND_KERNEL",
                at + 60,
                at + 360,
                correlationId=first + 1,
                demangledName=0,
                gridX=8,
                gridY=2,
                gridZ=1,
                **gpu,
            )
            add(
                "CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
                at + 360,
                at + 960,
                correlationId=first + 2,
                graphId=5,
                **gpu,
            )
    tables["TARGET_INFO_GPU"] = [{"id": 0, "name": "A display adapter", "smCount": None}] + [
        {"id": device, "name": "NVIDIA L4", "smCount": 58} for device in range(len(pids))
    ]
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
            marks = ", ".join("?" * len(rows[0]))
            database.executemany(
                f"INSERT INTO {table} VALUES ({marks})", [list(row.values()) for row in rows]
            )
    return path


@pytest.fixture
def path(tmp_path):
    return export(tmp_path / "report.sqlite")


def test_kernels_copies_graphs_and_ranges(opscope, path):
    tables = opscope.json("kernels", path)["tables"]

    assert [
        (row["name"], row["total_us"], row["in_graph"], row["grid"]) for row in tables["kernels"]
    ] == [
        ("CUDA graph 5", 1800, True, None),
        (GEMM, 900, False, "8,2,1"),
    ]
    assert by(tables["copies"], "kind", "bytes") == {"host_to_device": 3 * 4096}
    assert device_ops(opscope, path) == {"(graph launch)": 1800, "aten::mm": 900, "(no op)": 150}
    assert [row["duration_us"] for row in opscope.table("steps", "steps", path)] == [1000] * 3
    assert by(opscope.table("devices", "info", path), "device", "model")["GPU:0"] == "NVIDIA L4"


def test_processes_are_read_apart(opscope, tmp_path):
    path = export(tmp_path / "two.sqlite", pids=(41, 42))
    busy = {
        (row["host"], row["device"]): row["busy_us"]
        for row in opscope.table("devices", "info", path)
    }
    assert (busy["pid41", "GPU:0"], busy["pid42", "GPU:1"]) == (2850, 2850)


def test_it_reads_the_same_however_it_is_kept(opscope, path, tmp_path):
    expected = device_ops(opscope, path)
    (packed := tmp_path / "packed.gz").write_bytes(gzip.compress(path.read_bytes()))
    opscope.run("convert", path, "-o", converted := tmp_path / "converted.json")
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    assert [device_ops(opscope, each) for each in (packed, converted, path)] == [expected] * 3


def test_a_cut_export_says_so(opscope, path):
    path.write_bytes(path.read_bytes()[:-6000])
    assert "cut short" in opscope.run("report", path, status=2).stderr


def test_a_view_in_a_tables_place_is_never_run(opscope, path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(
            "DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL; CREATE VIEW CUPTI_ACTIVITY_KIND_KERNEL AS "
            "WITH RECURSIVE n(globalPid) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n"
        )
    assert GEMM not in opscope.run("kernels", path, status=None).stdout


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        (
            "run.nsys-rep",
            b"NVIDIA Tegra Profiler Report 2025\n\0\1",
            "nsys export --type sqlite run.nsys-rep",
        ),
        ("trace", b"\x0a\x04\x40\x07\x50\x01" * 3 + b"\0", "traceconv json"),
        ("results.json", b'{"rocprofiler-sdk-tool":[{"metadata":{}}]}', "AMD's rocprof"),
    ],
)
def test_other_profilers_files_are_named(opscope, tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    for given in (tmp_path / name, tmp_path):
        assert advice in opscope.run("report", given, status=2).stderr


def test_pages_that_lead_to_endless_rows_are_refused(opscope, path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        (page_bytes,) = database.execute("PRAGMA page_size").fetchone()
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'CUPTI_ACTIVITY_KIND_KERNEL'"
        (root,) = database.execute(query).fetchone()
    content = path.read_bytes()
    pages = [content[at : at + page_bytes] for at in range(0, len(content), page_bytes)]

    def inner_page(child, cells=200):
        first = page_bytes - 5 * cells
        head = struct.pack(">BHHHBI", 5, 0, cells, first, 0, child)
        head += b"".join(struct.pack(">H", first + 5 * cell) for cell in range(cells))
        return head.ljust(first, b"\0") + struct.pack(">IB", child, 1) * cells

    # Six levels, at each of which every branch leads to the same page.
    rows, pages[root - 1] = pages[root - 1], inner_page(len(pages) + 1)
    for _ in range(5):
        pages.append(inner_page(len(pages) + 2))
    pages.append(rows)
    pages[0] = pages[0][:28] + struct.pack(">I", len(pages)) + pages[0][32:]
    path.write_bytes(b"".join(pages))

    assert "more than fits in the file" in opscope.run("report", path, status=2).stderr
