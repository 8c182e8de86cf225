import { type Params, toRanges } from "../address";
import type { DataSource, Run, TimelineSource } from "./source";
import type { Query, Span } from "./timeline_types";
import type { Listing, Registry, Result, RunOutline } from "./types";

type Get = NonNullable<Run["get"]>;

// Addresses are relative, so that the page works under any path prefix.
async function ask<Answer>(route: string, params: Params, init?: RequestInit): Promise<Answer> {
  const response = await fetch(`${route}?${new URLSearchParams(params)}`, init).catch(() => {
    throw new Error("The server does not answer.\nCheck that opscope serve is still running.");
  });
  if (response.ok) return response.json();
  const failure = await response.json().catch(() => undefined);
  throw new Error(failure?.error?.message ?? `The server answered with status ${response.status}.`);
}

function paramsOf({ within, ...rest }: Query): Params {
  const range = within && {
    from_us: `${within.span.start}`,
    to_us: `${within.span.end}`,
    rows: toRanges(within.rows),
  };
  return Object.fromEntries(Object.entries({ ...rest, ...range }).filter(([, value]) => value));
}

function timelineOf(get: Get): TimelineSource {
  const times = (span: Span) => ({ start_us: `${span.start}`, end_us: `${span.end}` });
  return {
    layout: (selection) => get("internal/timeline/layout", selection),
    window: ({ span, pixels, levels, counters, query }) =>
      get("internal/timeline/window", {
        ...times(span),
        pixels: `${pixels}`,
        levels: toRanges(levels),
        counters: toRanges(counters),
        ...paramsOf(query),
      }),
    summary: (id) => get("internal/timeline/event", { id: `${id}` }),
    details: ({ level, start_us, nth }) =>
      get("internal/timeline/event", {
        level: `${level}`,
        start_us: `${start_us}`,
        nth: `${nth}`,
        details: "1",
      }),
    totals: (span, rows) =>
      get("internal/timeline/totals", { ...times(span), rows: toRanges(rows) }),
    search: (query, { start_us, id }, way) =>
      get("internal/timeline/search", {
        ...paramsOf(query),
        start_us: `${start_us}`,
        id: `${id}`,
        way,
      }),
  };
}

async function open(name: string, progress: (share: number) => boolean): Promise<Run> {
  let state: { version: string; share: number; outline?: RunOutline } = { version: "", share: 0 };
  while (!state.outline) {
    if (!progress(state.share)) throw new Error("Another run was chosen.");
    state = await ask("internal/open", { run: name, version: state.version });
  }
  const { version, outline } = state;
  const get: Get = (route, params) => ask(route, { ...params, run: name, version });
  return {
    name,
    version,
    outline,
    get,
    result: (analysis, options) => get(`internal/results/${analysis}`, options),
    timeline: timelineOf(get),
  };
}

function upload(file: File, batch: string): Promise<Listing["found"]> {
  return ask("api/v1/uploads", { name: file.name, batch }, { method: "POST", body: file });
}

function predict(graph: string, options: Params): Promise<Result> {
  return ask("internal/results/layout", { ...options, run: graph });
}

function capture(targets: string, durationMs: number): Promise<Listing["found"]> {
  return ask("api/v1/captures", { targets, duration_ms: `${durationMs}` }, { method: "POST" });
}

export async function liveSource(): Promise<DataSource> {
  return {
    registry: await ask<Registry>("api/v1/analyses", {}),
    server: { listing: () => ask("internal/listing", {}), upload, predict, capture },
    open,
  };
}
