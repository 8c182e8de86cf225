import { useMemo, useState } from "preact/hooks";
import { Tooltip } from "../components/states";
import type { Fields } from "../data/types";
import { clamp, formatBytes, formatInstant } from "../format";
import { useSize } from "../hooks";
import { type Area, Axes, timeTicks } from "./axes";
import { mostOf } from "./rows";

const HEIGHT = 240;
/** How far the pointer reaches for a spike, and how far an arrow key moves. */
const REACH_PIXELS = 3;

/** What is in use at an instant. */
export interface Level {
  time: number;
  bytes: number;
}

interface PixelColumn {
  /** Its highest level, so that no spike hides. */
  top: Level;
  reserved: number;
}

function columnsOf(usage: readonly Fields[], start: number, end: number, count: number) {
  const columns: PixelColumn[] = [];
  let [bytes, reserved] = [0, 0];
  for (const row of usage) {
    const time = Number(row.time_us);
    const index = clamp(Math.floor(((time - start) / (end - start)) * count), 0, count - 1);
    while (columns.length <= index) {
      const top = { time: start + (columns.length / count) * (end - start), bytes };
      columns.push({ top, reserved });
    }
    bytes = Number(row.in_use_bytes);
    reserved = Number(row.reserved_bytes ?? reserved);
    const column = columns[index];
    if (column && bytes >= column.top.bytes) column.top = { time, bytes };
    if (column) column.reserved = Math.max(column.reserved, reserved);
  }
  return columns;
}

interface Props {
  /** One allocator's rows, in order of time. */
  usage: readonly Fields[];
  peak: Level;
  capacity?: number;
  chosen?: number;
  /** A report file cannot answer for another instant, and gives none. */
  choose?: (level: Level, mode?: "replace") => void;
}

/** A limit or a pool further above the peak than this would flatten the curve. */
const MOST_HEADROOM = 4;

export function MemoryCurve({ usage, peak, capacity = 0, chosen, choose }: Props) {
  const [box, { width }] = useSize<HTMLDivElement>();
  const [pointer, setPointer] = useState<MouseEvent>();
  const area: Area = { left: 64, top: 20, right: Math.max(width - 24, 65), bottom: HEIGHT - 22 };
  const count = area.right - area.left;
  const start = Math.min(Number(usage[0]?.time_us), peak.time);
  const end = Math.max(Number(usage.at(-1)?.time_us), start + 1);
  const columns = useMemo(() => columnsOf(usage, start, end, count), [usage, start, end, count]);

  const fits = (bytes: number) => (bytes <= peak.bytes * MOST_HEADROOM ? bytes : 0);
  const [pool, limit] = [fits(mostOf(columns, ({ reserved }) => reserved)), fits(capacity)];
  const highest = Math.max(peak.bytes, pool, limit, 4);
  const unit = 2 ** Math.ceil(Math.log2(highest / 6));
  const units = Math.ceil(highest / unit);
  const x = (time: number) => area.left + clamp((time - start) / (end - start), 0, 1) * count;
  const y = (bytes: number) => area.bottom - (bytes / (units * unit)) * (area.bottom - area.top);
  const up = Array.from({ length: units + 1 }, (_, i) => ({
    at: y(i * unit),
    label: formatBytes(i * unit).replace(/\.0+ /, " "),
  }));
  const outline = (bytesOf: (column: PixelColumn) => number) =>
    `M${area.left} ${area.bottom}${columns.map((each) => `V${y(bytesOf(each)).toFixed(1)}h1`).join("")}V${area.bottom}`;

  const highestNear = (pixel: number) => {
    const index = Math.round(clamp(pixel - area.left, 0, columns.length - 1));
    return columns
      .slice(Math.max(index - REACH_PIXELS, 0), index + REACH_PIXELS + 1)
      .reduce(
        (best, { top }) => (best && top.bytes > best.bytes ? top : best),
        columns[index]?.top,
      );
  };
  const under = ({ clientX }: MouseEvent) =>
    highestNear(clientX - (box.current?.getBoundingClientRect().left ?? 0));
  const hovered = pointer && under(pointer);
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
  const isOnLeft = x(peak.time) < width / 2;
  return (
    <div
      ref={box}
      class={choose && "pointing"}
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
      <svg width={width} height={HEIGHT} aria-hidden="true">
        <Axes area={area} across={timeTicks(start, end, area)} up={up} />
        {pool > 0 && <path class="pool" d={outline(({ reserved }) => reserved)} />}
        <path class="use" d={outline(({ top }) => top.bytes)} />
        {limit > 0 && (
          <g class="limit">
            <path d={`M${area.left} ${y(limit)}H${area.right}`} />
            <text x={area.left + 4} y={y(limit) - 5}>
              capacity {formatBytes(limit)}
            </text>
          </g>
        )}
        {chosen !== undefined && (
          <path class="cursor" d={`M${x(chosen)} ${area.top}V${area.bottom}`} />
        )}
        <g class="peak" transform={`translate(${x(peak.time)} ${y(peak.bytes)})`}>
          <circle r={4} />
          <text x={isOnLeft ? 7 : -7} y={-6} text-anchor={isOnLeft ? "start" : "end"}>
            peak {formatBytes(peak.bytes)}
          </text>
        </g>
        {hovered && <circle class="probe" cx={x(hovered.time)} cy={y(hovered.bytes)} r={4} />}
      </svg>
      {pointer && hovered && (
        <Tooltip at={pointer}>
          <strong>
            {formatBytes(hovered.bytes)} at {instant(hovered.time)}
          </strong>
          <div class="quiet">
            {choose ? "Click to see" : "opscope serve can show"} what is alive then
          </div>
        </Tooltip>
      )}
      {pool > 0 && (
        <p class="legend">The grey behind the curve is what the allocator has reserved.</p>
      )}
    </div>
  );
}
