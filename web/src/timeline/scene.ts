// What is on the stage at one moment, and what lies under a point of it.
import { greatest, rollups, sum } from "d3-array";
import type { Host, Layout, Span, Step } from "../data/timeline_types";
import type { Size } from "../hooks";
import { firstWhere } from "../search_sorted";
import type { Frame, Point, Slice } from "./frame";
import {
  holdsLevel,
  LEVEL_PIXELS,
  type Line,
  levelTop,
  ROW_PADDING,
  type Stack,
  TICKS_PIXELS,
} from "./lines";
import { lengthOf } from "./spans";

/** How far from a thin slice the pointer may be. */
const REACH_PIXELS = 3;
/** The server's limit on the levels, and on the counters, of one request. */
const MOST_LINES = 1000;

export type Target =
  | { kind: "slice"; slice: Slice; level: number }
  | { kind: "idle"; slice: Slice }
  | { kind: "step"; step: Step; host: Host }
  | { kind: "point"; point: Point; line: Line };

export class Scene {
  /** Every line, with its top on the stage. */
  readonly lines: readonly Line[];

  constructor(
    readonly layout: Layout,
    readonly stack: Stack,
    readonly span: Span,
    readonly size: Size,
    scroll: number,
  ) {
    this.lines = stack.lines.map((line) =>
      line.isPinned ? line : { ...line, top: line.top - scroll },
    );
  }

  x(time: number): number {
    return ((time - this.span.start) / lengthOf(this.span)) * this.size.width;
  }

  time(x: number): number {
    return this.span.start + (x / this.size.width) * lengthOf(this.span);
  }

  /** Those on the stage, or within `margin` of it. */
  visible(margin = 0): Line[] {
    return this.lines.filter(
      ({ top, height, isPinned }) =>
        top < this.size.height + margin &&
        (isPinned || top + height > this.stack.fixedHeight - margin),
    );
  }

  levelsOf(line: Line, margin = 0): number[] {
    const depthAt = (y: number) => Math.floor((y - line.top - ROW_PADDING) / LEVEL_PIXELS);
    const first = Math.max(depthAt(-margin), 0);
    const last = Math.min(depthAt(this.size.height + margin), line.levels - 1);
    return Array.from({ length: last - first + 1 }, (_, i) => line.firstLevel + first + i);
  }

  /** What to fetch. */
  wanted(margin: number): { levels: number[]; counters: number[] } {
    const lines = this.visible(margin);
    const inOrder = (numbers: number[]) => numbers.slice(0, MOST_LINES).sort((a, b) => a - b);
    return {
      levels: inOrder([
        ...new Set(
          lines.flatMap((line) => [...this.levelsOf(line, margin), ...this.idleLevels(line)]),
        ),
      ]),
      counters: inOrder(lines.filter((line) => line.kind === "counter").map((line) => line.index)),
    };
  }

  /** The ruler shows the steps of the host that fills most of the stage. */
  leadingHost(): Host | undefined {
    const shown = ({ top, height }: Line) =>
      Math.min(top + height, this.size.height) - Math.max(top, this.stack.fixedHeight);
    const heights = rollups(
      this.visible(),
      (lines) => sum(lines, shown),
      ({ host }) => host,
    );
    return greatest(heights, ([, height]) => height)?.[0] ?? this.layout.hosts[0];
  }

  /** For a device's line, the level that says why it is idle, if there is one. */
  private idleLevels({ kind, index }: Line): number[] {
    const { rows } = this.layout;
    const row = rows[index];
    if (kind !== "row" || (row?.role !== "stream" && row?.role !== "core")) return [];
    return rows
      .filter((each) => each.is_derived && each.role === "async")
      .filter((each) => each.participant === row.participant && each.group === row.group)
      .map((each) => each.first_level);
  }

  private idleAt(line: Line, time: number, frame?: Frame): Target | undefined {
    const slices = this.idleLevels(line).flatMap((level) => frame?.levels.get(level) ?? []);
    const slice = slices.find(({ start, end }) => start <= time && time <= end);
    return slice && { kind: "idle", slice };
  }

  /** Nothing while the level is folded or filtered away. */
  topOf(level: number): number | undefined {
    const line = this.lines.find((each) => holdsLevel(each, level));
    return line && levelTop(line, level);
  }

  lineAt(y: number): Line | undefined {
    if (y < this.stack.rulerHeight) return undefined;
    return this.lines.find((line) => y >= line.top && y < line.top + line.height);
  }

  targetAt(x: number, y: number, frame?: Frame): Target | undefined {
    const time = this.time(x);
    const line = this.lineAt(y);
    if (line?.kind === "row")
      return this.sliceAt(line, time, y, frame) ?? this.idleAt(line, time, frame);
    if (line?.kind === "counter") {
      const point = frame?.counters.get(line.index)?.findLast((each) => each.time <= time);
      return point && { kind: "point", point, line };
    }
    const isOnRuler = y >= TICKS_PIXELS && y < this.stack.rulerHeight;
    const host = isOnRuler ? this.leadingHost() : line?.kind === "host" ? line.host : undefined;
    const step = host?.steps.find(([, start, end]) => start <= time && time < end);
    return host && step && { kind: "step", step, host };
  }

  private sliceAt(line: Line, time: number, y: number, frame?: Frame): Target | undefined {
    const level = line.firstLevel + Math.floor((y - line.top - ROW_PADDING) / LEVEL_PIXELS);
    const slices = (holdsLevel(line, level) && frame?.levels.get(level)) || [];
    const next = firstWhere(slices.length, (i) => (slices[i]?.start ?? 0) > time);
    const distance = (slice: Slice) => Math.max(slice.start - time, time - slice.end, 0);
    const [slice] = slices
      .slice(Math.max(next - 1, 0), next + 1)
      .sort((a, b) => distance(a) - distance(b));
    const isNear = slice && distance(slice) <= this.time(REACH_PIXELS) - this.time(0);
    return isNear ? { kind: "slice", slice, level } : undefined;
  }
}
