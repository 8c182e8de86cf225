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
