"""Draws traces in the form that PyTorch writes on a GPU. Times are in microseconds."""

import json

H100 = {"id": 0, "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "computeMinor": 0}
GEMM = "nvjet_tst_128x128_64x6_2x1_v_bz_TNT"
BACKWARD = "autograd::engine::evaluate_function: MmBackward0"
START_US = 5e12


class Trace:
    def __init__(self, rank=None, world=2, device=H100, pid=100):
        self.events, self.pid, self.correlation = [], pid, 0
        self.header = {"deviceProperties": [device], "baseTimeNanoseconds": 1_760_000_000 * 10**9}
        if rank is not None:
            self.header["distributedInfo"] = {"rank": rank, "world_size": world}

    def event(self, category, name, start, end, pid=None, tid=1, **args):
        pid = self.pid if pid is None else pid
        self.events.append(
            {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
            | {"ts": START_US + start, "dur": end - start, "args": args}
        )
        return self

    def step(self, number, start, end):
        return self.label(f"ProfilerStep#{number}", start, end)

    def label(self, name, start, end):
        return self.event("user_annotation", name, start, end)

    def frame(self, name, start, end):
        return self.event("python_function", name, start, end)

    def op(self, name, start, end, **args):
        return self.event("cpu_op", name, start, end, **args)

    def call(self, name, start, end=None):
        """A call of the driver. The device work that is drawn next is what it launched."""
        self.correlation += 1
        end = start + 5 if end is None else end
        return self.event("cuda_runtime", name, start, end, correlation=self.correlation)

    def kernel(self, name, start, end, stream=7, category="kernel", **args):
        args = {"device": 0, "correlation": self.correlation} | args
        return self.event(category, name, start, end, pid=args["device"], tid=stream, **args)

    def run(self, op, at, kernel, start, end, op_args=None, **args):
        """An op of 10 µs that launches one kernel."""
        self.op(op, at, at + 10, **(op_args or {})).call("cudaLaunchKernel", at + 5)
        return self.kernel(kernel, start, end, **args)

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(self.header | {"traceEvents": self.events}))
        return path


def by(rows, key, column):
    return {row[key]: row[column] for row in rows}


def device_ops(opscope, path, column="self_us"):
    rows = opscope.table("ops", "ops", path)
    return by([row for row in rows if row["side"] == "device"], "name", column)


def findings_of(opscope, path, *options):
    return {each["id"]: each for each in opscope.json("report", path, *options)["findings"]}
