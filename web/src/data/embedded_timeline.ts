// Answers a report file's timeline from the events inside it, as src/timeline does on a server.
// tests/twins.spec.ts holds the two to the same answers.
import { cumsum, maxIndex } from "d3-array";
import { firstWhere } from "../search_sorted";
import type { TimelineSource } from "./source";
import * as T from "./timeline_types";

/** Texts are indices into `strings`. */
type EventRecord = readonly [
  id: number,
  start: number,
  duration: number,
  colour: number,
  caption: number,
  name: number,
  kind: number,
  op: number,
  type: number,
  args: number,
  step: number | null,
  /** A target and a label for each. */
  arrows: readonly number[],
  /** Its self time: none, all of it, or a start and an end for each stretch. */
  own: boolean | readonly number[],
];

export interface EmbeddedData {
  layout: T.Layout;
  excerpt?: T.Excerpt;
  levels: readonly (readonly EventRecord[])[];
  /** A time, the highest value and the last for each point. */
  counters: readonly (readonly number[])[];
  strings: readonly string[];
  /** By link and row: its events, each as the difference from the id before. */
  links: Readonly<Record<string, Readonly<Record<string, readonly number[]>>>>;
}

interface Event extends T.EventSummary {
  record: EventRecord;
  side: string;
}

const SAME_INSTANT_US = 1e-4;
const TICKS_PER_PIXEL = 8;
const BUCKET_PIXELS = 2;
const BUCKETS_PER_NAME = 6;

const endOf = (event: Event) => event.start_us + event.duration_us;
const order = (a: T.Cursor, b: T.Cursor) => a.start_us - b.start_us || a.id - b.id;

function placeOf({ id, caption, level, start_us, nth, duration_us }: Event): T.EventPlace {
  return { id, caption, level, start_us, nth, duration_us };
}

function overlap(start: number, end: number, span: T.Span): number {
  return Math.max(Math.min(end, span.end) - Math.max(start, span.start), 0);
}

function selfWithin([, start, duration, , , , , , , , , , own]: EventRecord, span: T.Span): number {
  if (typeof own === "boolean") return overlap(start, start + duration, span);
  let sum = 0;
  for (let i = 0; i < own.length; i += 2) sum += overlap(own[i] ?? 0, own[i + 1] ?? 0, span);
  return sum;
}

function unpackLevels({ layout, levels, strings }: EmbeddedData): Event[][] {
  const text = (index: number) => strings[index] ?? "";
  const always = { start: -Infinity, end: Infinity };
  const sides: Record<string, string> = { thread: "host", stream: "device", core: "device" };
  return layout.rows.flatMap((row) =>
    levels.slice(row.first_level, row.first_level + row.levels).map((records, depth) =>
      records.map((record, i) => {
        const [id, start_us, duration_us, , caption, name, kind, op, type, , step, , own] = record;
        return {
          record,
          side: sides[row.role] ?? "",
          id,
          level: row.first_level + depth,
          start_us,
          nth: i - firstWhere(records.length, (k) => (records[k]?.[1] ?? 0) >= start_us),
          duration_us,
          caption: text(caption),
          name: text(name),
          kind: text(kind),
          op: text(op),
          type: text(type),
          step: step ?? undefined,
          self_us: own === false ? undefined : selfWithin(record, always),
        };
      }),
    ),
  );
}

function within(level: readonly Event[] = [], span: T.Span): Event[] {
  let first = firstWhere(level.length, (i) => (level[i]?.start_us ?? 0) >= span.start);
  const before = level[first - 1];
  if (before && endOf(before) > span.start) first--;
  return level.slice(
    first,
    firstWhere(level.length, (i) => (level[i]?.start_us ?? 0) > span.end),
  );
}

function matcher(find: string): (event: Event) => boolean {
  const [, field, exact = ""] = /^(name|op|type|scope):(.*)$/s.exec(find) ?? [];
  const lower = find.replaceAll("…", "").trim().toLowerCase();
  return ({ name, caption, op, type, self_us }) => {
    if (field === "name") return name === exact;
    if (field === "op") return (op || (self_us === undefined ? "" : "(no op)")) === exact;
    if (field === "type") return op !== "" && (type || op) === exact;
    if (field === "scope") return op.startsWith(`${exact}/`);
    return [name, caption, op, type].some((text) => text.toLowerCase().includes(lower));
  };
}

/** Merges the narrow events that start in one bucket. */
function bunches(events: readonly Event[], bucket: number): Event[][] {
  const all: Event[][] = [];
  let open = Number.NaN;
  for (const event of events) {
    const number = event.duration_us < bucket ? Math.floor(event.start_us / bucket) : Number.NaN;
    if (number === open) all.at(-1)?.push(event);
    else all.push([event]);
    open = number;
  }
  return all;
}

/** The event that is running when half of the bunch's busy time has passed. */
function sampleOf(events: readonly Event[], busy: number): Event {
  let passed = 0;
  const middle = events.find((event) => {
    passed += event.duration_us;
    return passed > busy / 2;
  });
  return middle ?? (events.at(-1) as Event);
}

function addTo(totals: Map<string, T.Total>, ...[side, name, type, events, time]: T.Total): void {
  const key = `${side}\n${name}\n${type}`;
  const [, , , eventsSoFar = 0, timeSoFar = 0] = totals.get(key) ?? [];
  totals.set(key, [side, name, type, eventsSoFar + events, timeSoFar + time]);
}

class EmbeddedTimeline implements TimelineSource {
  private readonly levels: Event[][];
  private readonly events: Map<number, Event>;
  private lastSearch = { key: "", found: new Set<Event>() };

  constructor(private readonly data: EmbeddedData) {
    this.levels = unpackLevels(data);
    this.events = new Map(this.levels.flat().map((event) => [event.id, event]));
  }

  async layout(): Promise<T.Layout> {
    return { ...this.data.layout, excerpt: this.data.excerpt };
  }

  async window(request: T.WindowRequest): Promise<T.WindowAnswer> {
    const { span } = request;
    const pixel = (span.end - span.start) / request.pixels;
    const bucket = pixel * BUCKET_PIXELS;
    const tick_us = pixel / TICKS_PER_PIXEL;
    const ticks = (time: number) => Math.round(overlap(span.start, time, span) / tick_us);
    const found = T.isSearch(request.query) ? this.matches(request.query) : undefined;
    const names = new Map<string, number>();
    const numberOf = (name: string) => {
      if (!names.has(name)) names.set(name, names.size + 1);
      return names.get(name) ?? 0;
    };
    const levels = request.levels.map((level) => {
      let previous = 0;
      const slices = bunches(within(this.levels[level], span), bucket).flatMap((events) => {
        const busy = events.reduce((sum, event) => sum + event.duration_us, 0);
        const sample = sampleOf(events, busy);
        const [from, to] = [(events[0] ?? sample).start_us, endOf(events.at(-1) ?? sample)];
        const start = ticks(from);
        const gap = start - previous;
        previous = start;
        const fill = Math.min(Math.floor((busy / bucket) * 16), 15);
        const isFound = found && events.some((event) => found.has(event));
        return [
          gap,
          ticks(to) - start,
          sample.id,
          events.length,
          sample.record[3] + 16 * fill + (isFound ? 256 : 0),
          to - from >= bucket * BUCKETS_PER_NAME ? numberOf(sample.caption) : 0,
        ];
      });
      return { level, slices };
    });
    const counters = request.counters.map((counter) => ({
      counter,
      points: this.points(counter, span, bucket, ticks),
    }));
    return { start_us: span.start, tick_us, levels, counters, names: [...names.keys()] };
  }

  async summary(id: number): Promise<Event> {
    const event = this.events.get(id);
    if (!event) throw new Error("This file does not hold that event.");
    return event;
  }

  async details({ level, start_us, nth }: T.EventAddress): Promise<T.EventDetails> {
    const around = { start: start_us - SAME_INSTANT_US, end: start_us + SAME_INSTANT_US };
    const id =
      within(this.levels[level], around).filter((each) => each.start_us >= around.start)[nth]?.id ??
      -1;
    const event = await this.summary(id);
    const arrows: T.Arrow[] = [];
    for (const from of this.events.values()) {
      const list = from.record[11];
      for (let i = 0; i < list.length; i += 2) {
        const incoming = list[i] === id;
        const other = incoming ? from : from === event && this.events.get(list[i] ?? -1);
        if (other) arrows.push({ ...placeOf(other), incoming, label: this.text(list[i + 1]) });
      }
    }
    arrows.sort((a, b) => Number(b.incoming) - Number(a.incoming) || a.id - b.id);
    return { ...event, arguments: this.text(event.record[9]), arrows, arrow_count: arrows.length };
  }

  async totals(span: T.Span, rows: readonly number[]): Promise<T.Totals> {
    const ops = new Map<string, T.Total>();
    const events = new Map<string, T.Total>();
    for (const event of this.inRange(span, rows)) {
      const side = event.side || "host";
      addTo(events, side, event.name, event.kind, 1, overlap(event.start_us, endOf(event), span));
      if (event.self_us === undefined) continue;
      addTo(ops, side, event.op || "(no op)", event.type, 1, selfWithin(event.record, span));
    }
    const longestFirst = (totals: Map<string, T.Total>) =>
      [...totals.values()].sort((a, b) => b[4] - a[4]);
    return { ops: longestFirst(ops), events: longestFirst(events) };
  }

  async search(query: T.Query, cursor: T.Cursor, way: T.Way): Promise<T.Hit> {
    const backwards = way === "back";
    const found = [...this.matches(query)];
    const count = found.length;
    if (count === 0) return { count };
    const next = firstWhere(count, (i) => {
      const difference = order(found[i] ?? cursor, cursor);
      return backwards ? difference >= 0 : difference > 0;
    });
    const index =
      way === "longest"
        ? maxIndex(found, (event) => event.duration_us)
        : (next + (backwards ? count - 1 : 0)) % count;
    return { count, number: index + 1, event: found[index] };
  }

  private text(index = 0): string {
    return this.data.strings[index] ?? "";
  }

  private candidates({ of, row = "", within: range }: T.Query): Event[] {
    if (range) return this.inRange(range.span, range.rows);
    if (!of) return [...this.events.values()];
    return [...cumsum(this.data.links[of]?.[row] ?? [])].flatMap((id) => this.events.get(id) ?? []);
  }

  private inRange(span: T.Span, rows: readonly number[]): Event[] {
    const levels = rows.flatMap((index) => {
      const { first_level = 0, levels = 0 } = this.data.layout.rows[index] ?? {};
      return this.levels.slice(first_level, first_level + levels);
    });
    return levels
      .flatMap((level) => within(level, span))
      .filter((event) => event.start_us < span.end);
  }

  /** In search order. */
  private matches(query: T.Query): Set<Event> {
    const key = JSON.stringify(query);
    if (this.lastSearch.key !== key) {
      const found = this.candidates(query)
        .filter(matcher(query.find ?? ""))
        .sort(order);
      this.lastSearch = { key, found: new Set(found) };
    }
    return this.lastSearch.found;
  }

  /** The value from before the span, and then a point for each bucket that has samples. */
  private points(counter: number, span: T.Span, bucket: number, ticks: (time: number) => number) {
    const samples = this.data.counters[counter] ?? [];
    const at = (i: number) => samples[i] ?? 0;
    const first = 3 * firstWhere(samples.length / 3, (i) => at(i * 3) >= span.start);
    const points = first > 0 ? [0, at(first - 1), at(first - 1)] : [];
    let open = Number.NaN;
    for (let i = first; i < samples.length && at(i) <= span.end; i += 3) {
      const number = Math.floor(at(i) / bucket);
      const [x = ticks(at(i)), highest = -Infinity] = number === open ? points.splice(-3) : [];
      points.push(x, Math.max(highest, at(i + 1)), at(i + 2));
      open = number;
    }
    return points;
  }
}

export function embeddedTimeline(data: EmbeddedData): TimelineSource {
  return new EmbeddedTimeline(data);
}
