// As src/app/server/timeline_json.cc writes them. Times are in microseconds.

export interface Span {
  start: number;
  end: number;
}

export type Step = readonly [number: number, start: number, end: number];

export interface Host {
  participant: number;
  name: string;
  /** Its first. */
  file: number;
  /** Of the events that count. */
  end_us: number;
  steps: readonly Step[];
}

export interface TrackRow {
  name: string;
  group: string;
  role: "thread" | "stream" | "core" | "mirror" | "async";
  participant: number;
  /** Zero if the selection leaves it out. */
  events: number;
  is_quiet: boolean;
  /** No file holds it: it shows layers, or why a device is idle. */
  is_derived: boolean;
  first_level: number;
  levels: number;
  tracks: readonly (readonly [file: number, track: number])[];
}

interface CounterInfo {
  name: string;
  participant: number;
  is_bytes: boolean;
  lowest: number;
  highest: number;
}

export interface Excerpt {
  steps: readonly number[];
  opening: readonly [start: number, end: number];
  windows: readonly (readonly [participant: number, start: number, end: number])[];
}

export interface Layout {
  start_us: number;
  end_us: number;
  events: number;
  hosts: readonly Host[];
  chosen_steps?: readonly [first: number, last: number];
  /** The shift leads from a file's own times to the axis on which a job's collectives line up. */
  files: readonly (readonly [file: number, participant: number, shift_us: number])[];
  rows: readonly TrackRow[];
  counters: readonly CounterInfo[];
  /** From 0 to 100, in equal parts of the span. */
  device_activity: readonly number[];
  host_activity: readonly number[];
  /** In a report file that could not hold every event. */
  excerpt?: Excerpt;
}

/** The events that meet all of its parts, and the selection's filters. */
export interface Query {
  find?: string;
  /** With `row`: the events of that row of a table. */
  of?: string;
  row?: string;
  match?: string;
  /** Only inside this range. */
  within?: { span: Span; rows: readonly number[] };
}

export const isSearch = ({ find, of, match }: Query) => Boolean(find || of || match);

export type Way = "next" | "back" | "longest";

export interface WindowRequest {
  query: Query;
  span: Span;
  pixels: number;
  levels: readonly number[];
  counters: readonly number[];
}

export interface WindowAnswer {
  start_us: number;
  tick_us: number;
  /** Six numbers a slice: ticks since the last start, width, event, count, style, name from 1. */
  levels: { level: number; slices: number[] }[];
  /** Three numbers a point: ticks, the highest value and the last. */
  counters: { counter: number; points: number[] }[];
  names: string[];
}

export interface EventAddress {
  level: number;
  start_us: number;
  /** From 0, among those of that level and start. */
  nth: number;
}

export interface EventPlace extends EventAddress {
  id: number;
  caption: string;
  duration_us: number;
}

export interface EventSummary extends EventPlace {
  name: string;
  kind: string;
  op: string;
  type: string;
  self_us?: number;
  step?: number;
}

export interface Arrow extends EventPlace {
  incoming: boolean;
  label: string;
}

export interface EventDetails extends EventSummary {
  /** An object, as JSON. */
  arguments: string;
  arrows: readonly Arrow[];
  arrow_count: number;
}

export type Total = [side: string, name: string, type: string, events: number, time_us: number];

export interface Totals {
  ops: Total[];
  events: Total[];
}

/** Searches go by start, then by id. An id of -1 comes before every event of that time. */
export interface Cursor {
  start_us: number;
  id: number;
}

export interface Hit {
  count: number;
  number?: number;
  event?: EventSummary;
}
