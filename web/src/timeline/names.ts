// How the address names what is picked: by its track and its own rank's time, never by position.
import { useMemo } from "preact/hooks";
import type { Params } from "../address";
import type { EventAddress, Layout, Span } from "../data/timeline_types";
import { holdsLevel, isCounted, type Line } from "./lines";
import { parseSpan } from "./spans";

export const keysIn = (text = "") => new Set(text.split("|").filter(Boolean));
export const joinKeys = (keys: Iterable<string>) => [...keys].join("|");

/** From a file's own times to the axis of its job. */
export const shiftOf = (layout: Layout, file: number | null) =>
  layout.files.find(([each]) => each === file)?.[2] ?? 0;

/** As in "1250.5:2:0@rank 1/GPU:0/stream 7": its start, its depth, which of its twins, its track. */
export function nameEvent(layout: Layout, all: readonly Line[], event: EventAddress): string {
  const line = all.find((each) => holdsLevel(each, event.level));
  if (!line) return "";
  const start = Number((event.start_us - shiftOf(layout, line.host.file)).toFixed(6));
  return `${start}:${event.level - line.firstLevel}:${event.nth}@${line.key}`;
}

export function findEvent(layout: Layout, all: readonly Line[], name: string): EventAddress {
  const [, start, depth, nth, key] = /^([^:]*):(\d+):(\d+)@(.*)$/s.exec(name) ?? [];
  const line = all.find((each) => each.key === key && Number(depth) < each.levels);
  if (!line) throw new Error("The address names a track that is not here.");
  return {
    level: line.firstLevel + Number(depth),
    start_us: Number(start) + shiftOf(layout, line.host.file),
    nth: Number(nth),
  };
}

export interface Range {
  span: Span;
  /** Among the layout's, in order. */
  rows: readonly number[];
  /** The names of their hosts. */
  hosts: readonly string[];
}

/** A heading stands for the rows under it, and no key at all for every row. */
export function rangeOver(
  layout: Layout,
  all: readonly Line[],
  span: Span,
  keys: ReadonlySet<string>,
): Range {
  const picked = all.filter(
    ({ kind, key, within }) =>
      kind === "row" && (keys.size === 0 || [key, ...within].some((each) => keys.has(each))),
  );
  // Rows that repeat others would count their time again.
  const counted = picked.filter(({ index }) => layout.rows[index] && isCounted(layout.rows[index]));
  const lines = counted.length > 0 ? counted : picked;
  return {
    span,
    rows: lines.map(({ index }) => index).sort((a, b) => a - b),
    hosts: [...new Set(lines.map(({ host }) => host.name))],
  };
}

export function useRange(
  layout: Layout,
  all: readonly Line[],
  { range, on }: Params,
): Range | undefined {
  return useMemo(() => {
    const span = parseSpan(range);
    return span && rangeOver(layout, all, span, keysIn(on));
  }, [layout, all, range, on]);
}
