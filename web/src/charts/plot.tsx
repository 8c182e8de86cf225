// Observable Plot inside the page: sized to its box, within the security policy, and with keys.
import { type MarkOptions, type PlotOptions, plot, type ScaleOptions } from "@observablehq/plot";
import { tickStep } from "d3-array";
import { useLayoutEffect } from "preact/hooks";
import { formatInstant } from "../format";
import { useSize } from "../hooks";
import { attachTip, labelOf, type Tip } from "./tips";

/** In pixels, around the frame. */
export const MARGINS = { marginLeft: 68, marginRight: 24, marginTop: 20, marginBottom: 22 };

/** The arrow keys reach the rest, without hundreds of stops for Tab. */
const MOST_TAB_STOPS = 10;

/** A scale with grid lines, and labels that stand clear of the frame. */
export const AXIS = { grid: true, label: null, tickSize: 0, tickPadding: 6 } as const;

/** For text that must stay legible over lines and shapes. */
export const LABEL = { fill: "var(--text)", stroke: "var(--surface)" } as const;

/** Microseconds, with about `ticks` round labels. */
export function timeScale(start: number, end: number, ticks: number): ScaleOptions {
  const step = tickStep(start, end, ticks);
  const tickFormat = (time: number) => formatInstant(time, step, end);
  return { ...AXIS, domain: [start, end], ticks, tickFormat };
}

/** Options for a mark of `rows`, which give each of its shapes a tip, a link and the focus. */
export function interactive<Row>(
  rows: readonly Row[],
  tipOf: (row: Row) => Tip,
  linkOf?: (row: Row) => string | undefined,
): MarkOptions {
  return {
    href: linkOf,
    render(index, scales, values, dimensions, context, next) {
      const mark = next?.(index, scales, values, dimensions, context) ?? null;
      [...(mark?.children ?? [])].forEach((shape, i) => {
        const tip = tipOf(rows[index[i] ?? 0] as Row);
        attachTip(shape, tip);
        shape.setAttribute("aria-label", labelOf(tip));
        shape.setAttribute("role", linkOf ? "link" : "img");
        shape.setAttribute("tabindex", i < MOST_TAB_STOPS ? "0" : "-1");
      });
      return mark;
    },
  };
}

function moveFocus(event: KeyboardEvent): void {
  const { target, key, altKey, metaKey } = event;
  if (!(target instanceof SVGElement) || altKey || metaKey) return;
  const { previousElementSibling: ArrowLeft, nextElementSibling: ArrowRight } = target;
  const next = { ArrowLeft, ArrowRight }[key];
  if (next instanceof SVGElement) next.focus();
}

interface Props {
  label: string;
  /** The least, in pixels. It grows with its card. */
  height: number;
  /** Given the frame's width. Each new function draws the plot again, so use `useCallback`. */
  draw(pixels: number): PlotOptions;
}

export function Plot({ label, height: minHeight, draw }: Props) {
  const [box, { width, height }] = useSize<HTMLDivElement>();
  useLayoutEffect(() => {
    const pixels = width - MARGINS.marginLeft - MARGINS.marginRight;
    if (!box.current || pixels <= 0) return;
    const svg = plot({ ...MARGINS, width, height, ariaLabel: label, ...draw(pixels) });
    // The page's policy refuses Plot's style element, so charts.css has those rules.
    svg.querySelector("style")?.remove();
    const stops = () => [...(box.current?.querySelectorAll<SVGElement>("[tabindex]") ?? [])];
    const focused = stops().findIndex((stop) => stop.matches(":focus"));
    box.current.replaceChildren(svg);
    stops()[focused]?.focus({ preventScroll: true });
  }, [box, width, height, label, draw]);
  return (
    <div
      class="plot"
      ref={box}
      style={{ minHeight: `${minHeight}px` }}
      role="none"
      onKeyDown={moveFocus}
    />
  );
}
