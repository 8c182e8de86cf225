// Profiles whose every number follows from how they are written here.

function span(cat, name, ts, dur, { pid = 100, tid = 1, ...args } = {}) {
  return { ph: "X", cat, name, pid, tid, ts, dur, args };
}

function named(what, name, pid, tid) {
  return { ph: "M", name: `${what}_name`, pid, tid, args: { name } };
}

/** Steps of 1 ms. Each waits 400 µs for input, and keeps the GPU busy for 350 µs. */
export function training({ rank = 0, steps = 4, fillers = 0 } = {}) {
  const events = [
    named("thread", "main", 100, 1),
    named("thread", "worker", 100, 2),
    named("thread", "stream 7", 0, 7),
  ];
  for (let step = 0; step < steps; step++) {
    const at = step * 1000;
    const gpu = { pid: 0, tid: 7, device: 0, stream: 7 };
    const [first, second] = [{ correlation: 2 * step + 1 }, { correlation: 2 * step + 2 }];
    events.push(
      span("user_annotation", `ProfilerStep#${step}`, at, 1000),
      span(
        "user_annotation",
        "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__",
        at,
        400,
      ),
      span("cpu_op", "aten::linear", at + 400, 300, { "Input Dims": [[8, 16]] }),
      span("cpu_op", "aten::addmm", at + 450, 200),
      span("cuda_runtime", "cudaLaunchKernel", at + 500, 50, first),
      span("cpu_op", "aten::relu", at + 700, 100),
      span("cuda_runtime", "cudaLaunchKernel", at + 720, 40, second),
      span("kernel", "gemm_kernel", at + 600, 250, { ...gpu, ...first }),
      span("kernel", "relu_kernel", at + 850, 100, { ...gpu, ...second }),
      span("user_annotation", "early", at + 450, 200, { tid: 2 }),
      span("user_annotation", "late", at + 550, 200, { tid: 2 }),
      { ph: "C", name: "queue", pid: 100, tid: 1, ts: at, args: { value: step + 5 } },
    );
    for (let i = 0; i < fillers; i++) {
      events.push(span("cpu_op", "aten::fill_", at + 800 + i / 100, 0.005, { tid: 3 }));
    }
  }
  return JSON.stringify({ schemaVersion: 1, distributedInfo: { rank }, traceEvents: events });
}

/** The nth op lasts n + 1 µs. Each has a thread of its own, among the first `threads`. */
export function opsNamed(names, threads = 1) {
  let now = 0;
  const traceEvents = names.map((name, i) => {
    now += i;
    return span("cpu_op", name, now, i + 1, { tid: i % threads, [name]: name });
  });
  return JSON.stringify({ schemaVersion: 1, traceEvents });
}

export const MARKUP = '</script><img src="x" onerror="console.error(1)">';

/**
 * One rank of a job with something for every table. Rank 1's kernels take twice as long, so the
 * ranks cannot be mistaken for each other, and one kernel serves two ops.
 */
export function jobRank(rank) {
  const gemm = "void cutlass::Kernel<cutlass_80_tensorop_s1688gemm_128x64>(Params)";
  const square = (n) => ({
    "Input Dims": [
      [n, n],
      [n, n],
    ],
    "Input type": ["float", "float"],
  });
  const events = [named("thread", "main", 100, 1), named("thread", "stream 7", 0, 7)];
  let correlation = 0;
  for (let step = 0; step < 4; step++) {
    const at = step * 2000;
    const launch = (ts, cat, name, start, dur, args = {}) => {
      correlation++;
      events.push(
        span("cuda_runtime", "cudaLaunchKernel", at + ts, 5, { correlation }),
        span(cat, name, at + start, dur, {
          pid: 0,
          tid: 7,
          device: 0,
          stream: 7,
          correlation,
          ...args,
        }),
      );
    };
    const memory = (ts, Bytes, total) => ({
      ph: "i",
      name: "[memory]",
      pid: 100,
      tid: 1,
      ts: at + ts,
      args: { Addr: 16, Bytes, "Total Allocated": total, "Device Type": 1, "Device Id": 0 },
    });
    const size = 2 ** (20 + rank);
    events.push(
      span("user_annotation", `ProfilerStep#${step}`, at, 2000),
      span(
        "user_annotation",
        "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__",
        at,
        300,
      ),
      span("cpu_op", "aten::copy_", at + 300, 20),
      span("python_function", "nn.Module: Net_0", at + 330, 200),
      span("python_function", "nn.Module: Linear_0", at + 340, 80),
      span("cpu_op", "aten::linear", at + 350, 60, { seed: 1 }),
      span("cpu_op", "aten::addmm", at + 360, 40),
      span("cpu_op", "aten::mm", at + 450, 40, square(64)),
      span("cpu_op", "aten::mm", at + 550, 40, square(128)),
      span("cpu_op", "nccl:all_reduce", at + 600, 20),
      span("python_function", "train.py(7): log", at + 1500, 400),
      memory(455, size, size),
      memory(700, -size, 0),
    );
    const scale = 1 + rank;
    launch(305, "gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 320, 10, { bytes: 4096 });
    launch(370, "kernel", gemm, 400, 100 * scale + step, { grid: [4, 1, 1], block: [128, 1, 1] });
    launch(460, "kernel", gemm, 620, 30 * scale, { grid: [1, 1, 1], block: [128, 1, 1] });
    launch(560, "kernel", gemm, 700, 150 * scale, { grid: [2, 1, 1], block: [128, 1, 1] });
    launch(
      605,
      "kernel",
      "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
      700 + 150 * scale,
      500 - 150 * scale,
    );
  }
  const trace = { schemaVersion: 1, distributedInfo: { rank, world_size: 2 }, traceEvents: events };
  return JSON.stringify(trace).replaceAll('"seed":1', '"seed":9007199254740993');
}

export const twoRanks = () => ({ "rank0.json": jobRank(0), "rank1.json": jobRank(1) });
