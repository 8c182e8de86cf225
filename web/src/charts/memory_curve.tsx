import { areaY, dot, lineY, type PlotOptions, ruleX, ruleY, text } from "@observablehq/plot";
import { greatest, range, sum } from "d3-array";
import { useCallback, useMemo, useState } from "preact/hooks";
import { Swatch, Tooltip } from "../components/states";
import type { Fields } from "../data/types";
import { clamp, formatBytes, formatInstant } from "../format";
import { useSize } from "../hooks";
import { BACKDROP } from "./colours";
import { Legend } from "./parts";
import { AXIS, LABEL, MARGINS, Plot, timeScale } from "./plot";
import { mostOf } from "./rows";

const HEIGHT = 240;
/** How far the pointer reaches for a spike, and how far an arrow key moves. */
const REACH_PIXELS = 3;

/** What is in use at an instant. */
export interface Level {
  time: number;
  bytes: number;
}

/** In the order in which they stack: what lasts longest is at the bottom. */
const ROLES = new Map([
  ["weights", "#0072b2"],
  ["optimizer", "#8c6bb1"],
  ["gradients", "#e69f00"],
  ["cache", "#cc79a7"],
  ["inputs", "#009e73"],
  ["activations", "#56b4e9"],
  ["temporary", "#e6d06a"],
  ["unknown", "#9aa3ad"],
]);
const ROLE_NAMES = [...ROLES.keys()];

export const colourOfRole = (role: string) => ROLES.get(role) ?? "";

interface PixelColumn {
  /** Its highest level, so that no spike hides. */
  top: Level & { roles: readonly number[] };
  reserved: number;
}

function addChange(sums: number[], { category, change_bytes }: Fields): void {
  const role = ROLE_NAMES.indexOf(`${category}`);
  sums[role] = (sums[role] ?? 0) + Number(change_bytes);
}

/** What each role held before the first change, which follows from what it holds at the peak. */
function firstSums(usage: readonly Fields[], roles: readonly Fields[], peak: Level): number[] {
  const sums = ROLE_NAMES.map(
    (name) => -Number(roles.find(({ category }) => category === name)?.bytes ?? 0),
  );
  const last = usage.findIndex((row) => row.in_use_bytes === peak.bytes);
  for (const row of usage.slice(0, last + 1)) addChange(sums, row);
  return sums.map((bytes) => -bytes);
}

/** Whatever the known roles do not explain is unknown. */
function fitted(sums: readonly number[], bytes: number): number[] {
  const known = sums.slice(0, -1).map((each) => Math.max(each, 0));
  const scale = Math.min(bytes / (sum(known) || 1), 1);
  return [...known.map((each) => each * scale), bytes - sum(known) * scale];
}

function columnsOf(
  usage: readonly Fields[],
  sums: number[],
  start: number,
  end: number,
  count: number,
) {
  const columns: PixelColumn[] = [];
  let [bytes, reserved] = [0, 0];
  for (const row of usage) {
    const time = Number(row.time_us);
    const index = clamp(Math.floor(((time - start) / (end - start)) * count), 0, count - 1);
    while (columns.length <= index) {
      const top = {
        time: start + (columns.length / count) * (end - start),
        bytes,
        roles: fitted(sums, bytes),
      };
      columns.push({ top, reserved });
    }
    addChange(sums, row);
    bytes = Number(row.in_use_bytes);
    reserved = Number(row.reserved_bytes ?? reserved);
    const column = columns[index];
    if (column && bytes >= column.top.bytes)
      column.top = { time, bytes, roles: fitted(sums, bytes) };
    if (column) column.reserved = Math.max(column.reserved, reserved);
  }
  return columns;
}

/** A limit or a pool further above the peak than this would flatten the curve. */
const MOST_HEADROOM = 4;

/** All that is drawn, on a frame of that many pixels. */
function curveOf(
  usage: readonly Fields[],
  roles: readonly Fields[],
  peak: Level,
  capacity: number,
  pixels: number,
) {
  const start = Math.min(Number(usage[0]?.time_us), peak.time);
  const end = Math.max(Number(usage.at(-1)?.time_us), start + 1);
  const columns = columnsOf(usage, firstSums(usage, roles, peak), start, end, pixels);
  const fits = (bytes: number) => (bytes <= peak.bytes * MOST_HEADROOM ? bytes : 0);
  const [pool, limit] = [fits(mostOf(columns, ({ reserved }) => reserved)), fits(capacity)];
  // Plot's ticks are round in tens, and sizes are round in twos.
  const highest = Math.max(peak.bytes, pool, limit, 4);
  const unit = 2 ** Math.ceil(Math.log2(highest / 6));
  const ceiling = Math.ceil(highest / unit) * unit;
  return { start, end, pixels, columns, peak, pool, limit, unit, ceiling };
}

function plotOf(curve: ReturnType<typeof curveOf>, chosen?: number): PlotOptions {
  const { start, end, pixels, columns, peak, pool, limit, unit, ceiling } = curve;
  const x = (_: PixelColumn, i: number) => start + (i / pixels) * (end - start);
  const use = { x, y: ({ top }: PixelColumn) => top.bytes, curve: "step-after" } as const;
  const limits = limit > 0 ? [limit] : [];
  const isOnLeft = peak.time < (start + end) / 2;
  return {
    x: { ...timeScale(start, end, pixels / 120), clamp: true },
    y: {
      ...AXIS,
      domain: [0, ceiling],
      ticks: range(0, ceiling + unit, unit),
      tickFormat: (bytes: number) => formatBytes(bytes).replace(/\.0+ /, " "),
    },
    marks: [
      areaY(pool > 0 ? columns : [], { ...use, y: "reserved", fillOpacity: 0.14 }),
      [...ROLES.values()].map((fill, role) => {
        const below =
          (count: number) =>
          ({ top }: PixelColumn) =>
            sum(top.roles.slice(0, count));
        return areaY(columns, {
          x,
          y1: below(role),
          y2: below(role + 1),
          curve: "step-after",
          fill,
          fillOpacity: 0.8,
        });
      }),
      lineY(columns, { ...use, stroke: "var(--quiet)", strokeWidth: 0.5 }),
      ruleY(limits, { stroke: "var(--text)", strokeDasharray: "5 4" }),
      text(limits, {
        y: limits,
        text: [`capacity ${formatBytes(limit)}`],
        frameAnchor: "left",
        dx: 4,
        dy: -8,
      }),
      ruleX(chosen === undefined ? [] : [chosen], { stroke: "var(--text)" }),
      dot([peak], { x: "time", y: "bytes", r: 4, fill: "var(--mark)" }),
      text([peak], {
        ...LABEL,
        x: "time",
        y: "bytes",
        text: [`peak ${formatBytes(peak.bytes)}`],
        textAnchor: isOnLeft ? "start" : "end",
        dx: isOnLeft ? 7 : -7,
        dy: -9,
      }),
    ],
  };
}

interface Props {
  /** One allocator's rows, in order of time. */
  usage: readonly Fields[];
  /** Its rows of `categories`. */
  roles: readonly Fields[];
  peak: Level;
  capacity?: number;
  chosen?: number;
  /** A report file cannot answer for another instant, and gives none. */
  choose?: (level: Level, mode?: "replace") => void;
}

export function MemoryCurve({ usage, roles, peak, capacity = 0, chosen, choose }: Props) {
  const [box, { width }] = useSize<HTMLDivElement>();
  const [pointer, setPointer] = useState<MouseEvent>();
  const { marginLeft, marginRight, marginTop, marginBottom } = MARGINS;
  const count = Math.max(width - marginLeft - marginRight, 1);
  const curve = useMemo(
    () => curveOf(usage, roles, { time: peak.time, bytes: peak.bytes }, capacity || 0, count),
    [usage, roles, peak.time, peak.bytes, capacity, count],
  );
  const draw = useCallback(() => plotOf(curve, chosen), [curve, chosen]);
  const { start, end, columns, pool, ceiling } = curve;
  const x = (time: number) => marginLeft + clamp((time - start) / (end - start), 0, 1) * count;
  const y = (bytes: number) =>
    marginTop + (1 - bytes / ceiling) * (HEIGHT - marginTop - marginBottom);

  const highestNear = (pixel: number) => {
    const index = Math.round(clamp(pixel - marginLeft, 0, columns.length - 1));
    const near = columns.slice(Math.max(index - REACH_PIXELS, 0), index + REACH_PIXELS + 1);
    // The column under the pointer comes first, and so wins a tie.
    return greatest([columns[index], ...near], (column) => column?.top.bytes)?.top;
  };
  const under = ({ clientX }: MouseEvent) =>
    highestNear(clientX - (box.current?.getBoundingClientRect().left ?? 0));
  const hovered = pointer && under(pointer);
  const keys = [...ROLES]
    .filter((_, role) => columns.some(({ top }) => (top.roles[role] ?? 0) > 0))
    .map(([label, colour]) => ({ label, colour }));
  const now = chosen ?? peak.time;
  const instant = (time: number) => formatInstant(time, (end - start) / count, end);
  const onKeyDown = (event: KeyboardEvent) => {
    const stride = 2 * REACH_PIXELS + 1;
    const shift = { ArrowLeft: -stride, ArrowRight: stride, Home: -count, End: count }[event.key];
    const level = shift ? highestNear(x(now) + shift) : undefined;
    if (!level) return;
    event.preventDefault();
    choose?.(level, "replace");
  };
  const onClick = (event: MouseEvent) => {
    const level = under(event);
    if (level) choose?.(level);
  };
  return (
    <div
      ref={box}
      class={choose ? "curve pointing" : "curve"}
      role="slider"
      tabIndex={0}
      aria-label="The instant to look at"
      aria-readonly={!choose}
      aria-valuemin={start}
      aria-valuemax={end}
      aria-valuenow={now}
      aria-valuetext={instant(now)}
      onMouseMove={setPointer}
      onMouseLeave={() => setPointer(undefined)}
      {...{ onClick, onKeyDown }}
    >
      <Plot label="Memory in use over time" height={HEIGHT} draw={draw} />
      {hovered && (
        <span
          class="probe"
          style={{ left: `${x(hovered.time)}px`, top: `${y(hovered.bytes)}px` }}
        />
      )}
      {pointer && hovered && (
        <Tooltip at={pointer}>
          <strong>
            {formatBytes(hovered.bytes)} at {instant(hovered.time)}
          </strong>
          {keys.toReversed().map(({ label, colour }) => (
            <div key={label}>
              <Swatch colour={colour} /> {label}:{" "}
              {formatBytes(hovered.roles[ROLE_NAMES.indexOf(label)] ?? 0)}
            </div>
          ))}
          <div class="quiet">
            {choose ? "Click to see" : "opscope serve can show"} what is alive then
          </div>
        </Tooltip>
      )}
      <Legend
        keys={pool > 0 ? [...keys, { label: "reserved by the allocator", colour: BACKDROP }] : keys}
      />
    </div>
  );
}
