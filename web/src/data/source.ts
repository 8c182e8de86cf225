import type { Params } from "../address";
import type * as T from "./timeline_types";
import type { Listing, Registry, Result, RunOutline } from "./types";

export interface TimelineSource {
  layout(selection: Params): Promise<T.Layout>;
  window(request: T.WindowRequest): Promise<T.WindowAnswer>;
  summary(id: number): Promise<T.EventSummary>;
  details(event: T.EventAddress): Promise<T.EventDetails>;
  totals(span: T.Span, rows: readonly number[]): Promise<T.Totals>;
  search(query: T.Query, cursor: T.Cursor, way: T.Way): Promise<T.Hit>;
}

/** One version of one run. */
export interface Run {
  name: string;
  version: string;
  outline: RunOutline;
  /** `options` holds filters too. */
  result(analysis: string, options: Params): Promise<Result>;
  timeline: TimelineSource;
  /** Any other route, asked about this run. A report file has none. */
  get?<Answer>(route: string, params: Params): Promise<Answer>;
}

export interface Server {
  listing(): Promise<Listing>;
  /** Gives the runs and the graphs that the file holds, with those before it in its batch. */
  upload(file: File, batch: string): Promise<Listing["found"]>;
  /** What the layout optimizer will do to a graph. */
  predict(graph: string, options: Params): Promise<Result>;
  /** Gives the new run, and a warning for each host that gave no profile. */
  capture(targets: string, durationMs: number): Promise<Listing["found"]>;
}

/** Where the page's data comes from: a server, or the report file itself. */
export interface DataSource {
  registry: Registry;
  server?: Server;
  /** In a report file: its only run, and the filters that it was written with. */
  fixed?: { run: string; filters: Params };
  /** `progress` hears the share read so far, and returns whether the run is still wanted. */
  open(name: string, progress: (share: number) => boolean): Promise<Run>;
}
