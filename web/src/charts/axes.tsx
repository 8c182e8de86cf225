import type { ComponentChildren } from "preact";
import { formatInstant, roundStep } from "../format";

/** The part of a picture, in pixels, that lies within its axes. */
export interface Area {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export interface Tick {
  /** In pixels. */
  at: number;
  label: string;
}

const TIME_TICK_PIXELS = 110;

/** Round instants from `start` to `end`, which fill the area's width. */
export function timeTicks(start: number, end: number, { left, right }: Area): Tick[] {
  const step = roundStep(((end - start) * TIME_TICK_PIXELS) / Math.max(right - left, 1));
  const first = Math.ceil(start / step);
  return Array.from({ length: Math.floor(end / step) - first + 1 }, (_, i) => {
    const time = (first + i) * step;
    const at = left + ((time - start) / (end - start)) * (right - left);
    return { at, label: formatInstant(time, step, end) };
  });
}

interface Props {
  area: Area;
  across: readonly Tick[];
  up?: readonly Tick[];
  children?: ComponentChildren;
}

/** Grid lines and their labels, inside an SVG. */
export function Axes({ area: { left, top, right, bottom }, across, up = [], children }: Props) {
  return (
    <g class="axes">
      {across.map(({ at, label }) => (
        <g key={at}>
          <path d={`M${Math.round(at) + 0.5} ${top}V${bottom}`} />
          <text x={at} y={bottom + 15} text-anchor="middle">
            {label}
          </text>
        </g>
      ))}
      {up.map(({ at, label }) => (
        <g key={at}>
          <path d={`M${left} ${Math.round(at) + 0.5}H${right}`} />
          <text x={left - 6} y={at + 4} text-anchor="end">
            {label}
          </text>
        </g>
      ))}
      {children}
    </g>
  );
}
