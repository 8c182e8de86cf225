import { type Host, isSearch } from "../data/timeline_types";
import { formatInstant, formatTime, roundStep } from "../format";
import { EVENT_COLOURS, ON_EVENT } from "../palette";
import { firstWhere } from "../search_sorted";
import type { Theme } from "../theme";
import type { Frame, Slice } from "./frame";
import { LEVEL_PIXELS, type Line, levelTop, STEPS_PIXELS, TICKS_PIXELS } from "./lines";
import type { Scene } from "./scene";
import { lengthOf } from "./spans";

export const BOX_PIXELS = LEVEL_PIXELS - 1;
const TICK_SPACING_PIXELS = 110;
const NARROWEST_BAND_PIXELS = 12;
const NARROWEST_STEP_PIXELS = 36;
const NARROWEST_NAME_PIXELS = 22;

/** Busy, sparse, very sparse, and not what is searched for. */
const OPACITIES = [1, 0.8, 0.55, 0.2];

const widths = new Map<string, number>();

function widthOf(context: CanvasRenderingContext2D, text: string): number {
  if (widths.size > 50_000) widths.clear();
  const width = widths.get(text) ?? context.measureText(text).width;
  widths.set(text, width);
  return width;
}

/** A scoped name says most at its end, and any other at its start. */
function fitted(context: CanvasRenderingContext2D, text: string, room: number): string {
  if (widthOf(context, text) <= room) return text;
  const last = /[< ]/.test(text) ? text : (text.split(/\/|::/).at(-1) ?? text);
  const keepsEnd = last !== text && widthOf(context, last) + 10 <= room;
  const source = keepsEnd ? text : last || text;
  const letters = Math.floor(((room - 10) / widthOf(context, source)) * source.length);
  if (letters >= source.length) return source;
  if (letters < 2) return "";
  return keepsEnd
    ? `…${text.slice(-Math.max(letters, last.length))}`
    : `${source.slice(0, letters)}…`;
}

/** `boxes` holds a left edge and a width for each. Those that touch become one. */
function addBox(boxes: number[], left: number, width: number): void {
  const lastLeft = boxes.at(-2) ?? -Infinity;
  const lastWidth = boxes.at(-1) ?? 0;
  if (left > lastLeft + lastWidth) boxes.push(left, width);
  else boxes[boxes.length - 1] = Math.max(lastWidth, left + width - lastLeft);
}

/** Draws the ruler and every line's events. */
export class TrackPainter {
  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly scene: Scene,
    private readonly theme: Theme,
    private readonly frame?: Frame,
  ) {}

  paint(): void {
    const { rulerHeight, fixedHeight } = this.scene.stack;
    const lines = this.scene.visible();
    for (const line of lines.filter((each) => !each.isPinned)) this.line(line);
    this.band(this.theme.surface, 0, fixedHeight);
    for (const line of lines.filter((each) => each.isPinned)) this.line(line);
    this.ruler();
    this.band(this.theme.line, rulerHeight - 1, 1);
    if (fixedHeight > rulerHeight) this.band(this.theme.quiet, fixedHeight - 1, 1);
  }

  private band(colour: string, top: number, height: number): void {
    this.context.fillStyle = colour;
    this.context.fillRect(0, top, this.scene.size.width, height);
  }

  private line(line: Line): void {
    const isHeading = line.kind === "host" || line.kind === "group";
    if (isHeading) this.band(this.theme.sunken, line.top, line.height);
    if (line.kind === "host") this.steps(line.host, line.top + 3);
    if (!isHeading) this.stepBands(line);
    if (line.kind === "counter") this.counter(line);
    for (const level of this.scene.levelsOf(line)) {
      this.level(this.frame?.levels.get(level) ?? [], levelTop(line, level));
    }
    this.band(this.theme.line, line.top + line.height - 1, 1);
  }

  /** Calls back with the steps in sight, several at a time where one is narrower than `least`. */
  private eachStep(
    { steps }: Host,
    least: number,
    visit: (index: number, left: number, right: number, stride: number) => void,
  ): void {
    const { span, size } = this.scene;
    const first = firstWhere(steps.length, (i) => (steps[i]?.[2] ?? 0) > span.start);
    const last = firstWhere(steps.length, (i) => (steps[i]?.[1] ?? 0) >= span.end);
    const stride = Math.max(roundStep(((last - first) * least) / size.width), 1);
    for (let i = first - (first % stride); i < last; i += stride) {
      const end = steps[Math.min(i + stride, steps.length) - 1]?.[2] ?? 0;
      const left = Math.max(this.scene.x(steps[i]?.[1] ?? 0), -1);
      visit(i, left, Math.min(this.scene.x(end), size.width + 1), stride);
    }
  }

  private stepBands(line: Line): void {
    this.context.fillStyle = this.theme.quiet;
    this.context.globalAlpha = 0.07;
    this.eachStep(line.host, NARROWEST_BAND_PIXELS, (index, left, right, stride) => {
      if (stride === 1 && index % 2 === 1)
        this.context.fillRect(left, line.top, right - left, line.height);
    });
    this.context.globalAlpha = 1;
  }

  private steps(host: Host, top: number): void {
    const { context } = this;
    this.eachStep(host, NARROWEST_STEP_PIXELS, (index, left, right, stride) => {
      context.fillStyle = this.theme.accent;
      context.globalAlpha = 0.18;
      context.fillRect(left, top + 1, Math.max(right - left - 1, 1), STEPS_PIXELS - 3);
      context.globalAlpha = 1;
      const [number, start = 0, end = 0] = host.steps[index] ?? [];
      const texts =
        stride > 1
          ? [`${number}…`]
          : [`Step ${number} · ${formatTime(end - start)}`, `Step ${number}`, `${number}`];
      const text = texts.find((each) => widthOf(context, each) + 6 < right - left);
      context.fillStyle = this.theme.text;
      context.fillText(text ?? "", left + 4, top + STEPS_PIXELS / 2);
    });
  }

  private ruler(): void {
    const { context, scene } = this;
    const step = roundStep((lengthOf(scene.span) * TICK_SPACING_PIXELS) / scene.size.width);
    context.fillStyle = this.theme.quiet;
    for (let i = Math.floor(scene.span.start / step); i * step <= scene.span.end; i++) {
      const x = Math.round(scene.x(i * step));
      context.fillRect(x, 6, 1, TICKS_PIXELS - 6);
      context.fillText(formatInstant(i * step, step, scene.span.end), x + 4, TICKS_PIXELS / 2 + 1);
    }
    const host = scene.leadingHost();
    if (host) this.steps(host, TICKS_PIXELS);
  }

  private level(slices: readonly Slice[], top: number): void {
    const { context, scene } = this;
    const isSearching = isSearch(this.frame?.request.query ?? {});
    // Changing the paint costs more than painting, so boxes are sorted by theirs.
    const boxes: number[][] = [];
    const names: [string, number, boolean][] = [];
    const first = firstWhere(slices.length, (i) => (slices[i]?.end ?? 0) >= scene.span.start);
    for (
      let i = first, slice = slices[i];
      slice && slice.start <= scene.span.end;
      slice = slices[++i]
    ) {
      const left = Math.round(Math.max(scene.x(slice.start), 0));
      const width = Math.round(Math.min(scene.x(slice.end), scene.size.width + 1)) - left;
      const isDim = isSearching && !slice.isFound;
      const sparseness = Number(slice.fill < 8) + Number(slice.fill < 2);
      const paint = slice.colour * OPACITIES.length + (isSearching ? (isDim ? 3 : 0) : sparseness);
      boxes[paint] ??= [];
      addBox(boxes[paint], left, width > 4 ? width - 1 : Math.max(width, slice.count > 1 ? 2 : 1));
      if (slice.name && width >= NARROWEST_NAME_PIXELS) {
        names.push([fitted(context, slice.name, width - 7), left + 3, isDim]);
      }
    }
    boxes.forEach((numbers, paint) => {
      context.fillStyle = EVENT_COLOURS[Math.floor(paint / OPACITIES.length)] ?? "";
      context.globalAlpha = OPACITIES[paint % OPACITIES.length] ?? 1;
      for (let i = 0; i < numbers.length; i += 2) {
        context.fillRect(numbers[i] ?? 0, top, numbers[i + 1] ?? 0, BOX_PIXELS);
      }
    });
    context.globalAlpha = 1;
    for (const [text, x, isDim] of names) {
      context.fillStyle = isDim ? this.theme.quiet : ON_EVENT;
      context.fillText(text, x, top + LEVEL_PIXELS / 2);
    }
  }

  private counter(line: Line): void {
    const { context, scene } = this;
    const points = this.frame?.counters.get(line.index) ?? [];
    const { lowest = 0, highest = 0 } = scene.layout.counters[line.index] ?? {};
    const y = (value: number) =>
      line.top + 4 + ((line.height - 5) * (highest - value)) / (highest - lowest || 1);
    context.beginPath();
    let previous = 0;
    for (const { time, highest: peak, last } of points) {
      const x = Math.round(scene.x(time)) + 0.5;
      for (const value of [previous, peak, last]) context.lineTo(x, y(value));
      previous = last;
    }
    const end = Math.min(scene.x(scene.layout.end_us), scene.size.width + 2);
    context.lineTo(end, y(previous));
    context.lineTo(end, y(0));
    context.strokeStyle = context.fillStyle = this.theme.accent;
    context.stroke();
    context.globalAlpha = 0.25;
    context.fill();
    context.globalAlpha = 1;
  }
}
