// What is on the stage at one moment, and what lies under a point of it.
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
      levels: inOrder(lines.flatMap((line) => this.levelsOf(line, margin))),
      counters: inOrder(lines.filter((line) => line.kind === "counter").map((line) => line.index)),
    };
  }

  /** The ruler shows the steps of the first host in sight. */
  leadingHost(): Host | undefined {
    return this.visible()[0]?.host ?? this.layout.hosts[0];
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
    if (line?.kind === "row") return this.sliceAt(line, time, y, frame);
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
