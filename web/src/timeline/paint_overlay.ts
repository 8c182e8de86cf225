import type { EventDetails, EventPlace, Span } from "../data/timeline_types";
import type { Place } from "../data/types";
import { clamp, formatTime } from "../format";
import type { Theme } from "../theme";
import { type Line, TICKS_PIXELS } from "./lines";
import type { Range } from "./names";
import { BOX_PIXELS } from "./paint_tracks";
import type { Scene, Target } from "./scene";
import { lengthOf, spanOf } from "./spans";

const LEAST_LINKED_PIXELS = 4;

type Box = [left: number, top: number, width: number, height: number];

export interface Overlay {
  hovered?: Target;
  selected?: EventDetails;
  range?: Range;
  marks: readonly Place[];
  /** The critical path, in order within each file. */
  path: readonly Place[];
}

/** Whether a place is on that line. */
export function isOn(scene: Pick<Scene, "layout">, line: Line, { file, track }: Place): boolean {
  if (line.kind !== "row") return false;
  const { rows, files } = scene.layout;
  if (track !== null)
    return rows[line.index]?.tracks.some(([f, t]) => f === file && t === track) ?? false;
  return file === null || files.some(([f, host]) => f === file && host === line.host.participant);
}

/** Draws what the user has picked or is pointed to, above the events. */
export class OverlayPainter {
  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly scene: Scene,
    private readonly theme: Theme,
  ) {}

  /** Goes under the events, which keep their colours. */
  tint(overlay: Overlay): void {
    this.context.globalAlpha = 0.13;
    this.eachArea(overlay, (box) => this.context.fillRect(...box));
    const marks = overlay.path.filter(({ track }) => track !== null);
    this.eachArea({ marks, path: [] }, (box) => this.context.fillRect(...box));
    this.context.globalAlpha = 1;
  }

  paint(overlay: Overlay): void {
    const { context, scene } = this;
    const { hovered, selected, range } = overlay;
    if (range) this.measure(range.span);
    context.save();
    context.beginPath();
    context.rect(0, scene.stack.rulerHeight, scene.size.width, scene.size.height);
    context.clip();
    this.missing();
    this.follow(overlay.path);
    context.lineWidth = 2;
    this.eachArea(overlay, ([left, top, width, height], isOneTrack) => {
      if (isOneTrack) context.strokeRect(left, top + 1, width, height - 2);
      else for (const x of [left, left + width]) context.fillRect(x, top, 1, height);
    });
    if (hovered?.kind === "slice") this.outline(hovered.slice, hovered.level, 1);
    if (selected) {
      this.outline(spanOf(selected), selected.level, 2);
      for (const other of selected.arrows) {
        this.outline(spanOf(other), other.level, 1);
        if (other.incoming) this.arrow(other, selected);
        else this.arrow(selected, other);
      }
    }
    context.restore();
  }

  private sides(span: Span): [left: number, width: number] {
    const at = (time: number) =>
      Math.round(clamp(this.scene.x(time), -4, this.scene.size.width + 4));
    return [at(span.start), Math.max(at(span.end) - at(span.start), 1)];
  }

  /** The part of a line that the pinned ones do not cover. */
  private extent({ top, height, isPinned }: Line): [top: number, height: number] {
    const shown = isPinned ? top : Math.max(top, this.scene.stack.fixedHeight);
    return [shown, top + height - shown];
  }

  /** Visits each line's part of the marks and of the range, with their colour set. */
  private eachArea(
    { marks, range }: Overlay,
    visit: (box: Box, isOneTrack: boolean) => void,
  ): void {
    const { context, scene } = this;
    const lines = scene.visible();
    const add = (span: Span, has: (line: Line) => boolean, isOneTrack: boolean) => {
      if (span.end < scene.span.start || span.start > scene.span.end) return;
      const [left, width] = this.sides(span);
      for (const [top, height] of lines.filter(has).map((line) => this.extent(line))) {
        visit([left, top, width, height], isOneTrack);
      }
    };
    context.fillStyle = context.strokeStyle = this.theme.mark;
    for (const place of marks) {
      const span = { start: place.start_us, end: place.end_us };
      add(span, (line) => isOn(scene, line, place), place.track !== null);
    }
    if (!range) return;
    const rows = new Set(range.rows);
    context.fillStyle = this.theme.accent;
    add(range.span, (line) => line.kind === "row" && rows.has(line.index), false);
  }

  /** A thick line along the top of each place's track, and a faint one from track to track. */
  private follow(path: readonly Place[]): void {
    const { context, scene } = this;
    const [along, across] = [new Path2D(), new Path2D()];
    const lines = new Map<string, Line | undefined>();
    let last: { file: Place["file"]; y: number } | undefined;
    for (const place of path) {
      if (place.end_us < scene.span.start || place.start_us > scene.span.end) continue;
      if (place.track === null) continue;
      const key = `${place.file} ${place.track}`;
      if (!lines.has(key))
        lines.set(
          key,
          scene.lines.find((each) => isOn(scene, each, place)),
        );
      const line = lines.get(key);
      if (!line) continue;
      const [left, width] = this.sides({ start: place.start_us, end: place.end_us });
      const y = this.extent(line)[0];
      if (y < line.top + line.height) along.rect(left, y - 1, width, 4);
      // Links to every sliver would hatch the whole stage.
      if (width < LEAST_LINKED_PIXELS) continue;
      if (last?.file === place.file)
        across.rect(left, Math.min(last.y, y), 1, Math.abs(y - last.y));
      last = { file: place.file, y };
    }
    context.fillStyle = this.theme.mark;
    context.fill(along);
    context.globalAlpha = 0.3;
    context.fill(across);
    context.globalAlpha = 1;
  }

  /** Greys out what a report file does not hold. */
  private missing(): void {
    const { context, scene } = this;
    const windows = scene.layout.excerpt?.windows;
    if (!windows) return;
    context.fillStyle = this.theme.quiet;
    context.globalAlpha = 0.25;
    for (const line of scene.visible().filter(({ kind }) => kind === "row")) {
      const [top, height] = this.extent(line);
      const own = windows.filter(([participant]) => participant === line.host.participant);
      const edges = [scene.span.start, ...own.flatMap(([, ...times]) => times), scene.span.end];
      for (let i = 0; i < edges.length; i += 2) {
        const [start = 0, end = 0] = edges.slice(i, i + 2);
        const [left, width] = this.sides({ start, end });
        if (end > start) context.fillRect(left, top, width, height);
      }
    }
    context.globalAlpha = 1;
  }

  private measure(span: Span): void {
    const { context } = this;
    const [left, width] = this.sides(span);
    const text = formatTime(lengthOf(span));
    const room = context.measureText(text).width + 10;
    context.fillStyle = this.theme.accent;
    context.fillRect(left, TICKS_PIXELS - 2, width + 1, 2);
    context.fillRect(left + (width - room) / 2, 2, room, TICKS_PIXELS - 2);
    context.fillStyle = this.theme.surface;
    context.fillText(text, left + (width - room) / 2 + 5, TICKS_PIXELS / 2 + 1);
  }

  private outline(span: Span, level: number, thickness: number): void {
    const top = this.scene.topOf(level);
    if (top === undefined) return;
    const [left, width] = this.sides(span);
    this.context.strokeStyle = this.theme.text;
    this.context.lineWidth = thickness;
    this.context.strokeRect(left - 0.5, top - 0.5, width, BOX_PIXELS + 1);
  }

  /** From the cause's end, or from its start if the effect began before that. */
  private arrow(from: EventPlace, to: EventPlace): void {
    const { context, scene } = this;
    const [fromTop, toTop] = [scene.topOf(from.level), scene.topOf(to.level)];
    if (fromTop === undefined || toTop === undefined) return;
    const { start, end } = spanOf(from);
    const at = (time: number) => clamp(scene.x(time), -1e5, 1e5);
    const [x0, x1] = [at(end <= to.start_us ? end : start), at(to.start_us)];
    const [y0, y1] = [fromTop + BOX_PIXELS / 2, toTop + BOX_PIXELS / 2];
    const bend = clamp((x1 - x0) / 2, y0 === y1 ? 0 : 24, 200);
    context.strokeStyle = context.fillStyle = this.theme.text;
    context.lineWidth = 1.25;
    context.beginPath();
    context.moveTo(x0, y0);
    context.bezierCurveTo(x0 + bend, y0, x1 - bend, y1, x1 - 6, y1);
    context.stroke();
    context.beginPath();
    context.moveTo(x1, y1);
    context.lineTo(x1 - 7, y1 - 4);
    context.lineTo(x1 - 7, y1 + 4);
    context.fill();
  }
}
