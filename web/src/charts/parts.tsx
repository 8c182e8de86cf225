// What the charts share: a card, a legend, tooltips and labelled bars.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Swatch, Tooltip } from "../components/states";
import { Elided } from "../table/cells";

interface CardProps {
  title: string;
  /** They go beside the title. */
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, tools, children }: CardProps) {
  return (
    <section class="card drawing" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}

export interface Key {
  label: string;
  colour: string;
}

/** Each label shows once. */
export function Legend({ keys }: { keys: readonly Key[] }) {
  const colours = new Map(keys.map(({ label, colour }) => [label, colour]));
  return (
    <p class="legend">
      {[...colours].map(([label, colour]) => (
        <span key={label}>
          <Swatch {...{ colour }} /> {label}
        </span>
      ))}
    </p>
  );
}

/** A heading, and the lines under it. Those that are not text are left out. */
export type Tip = readonly [heading: string, ...lines: unknown[]];

/** The tooltip, and the attributes that make an element show one to the pointer and the keyboard. */
export function useTips() {
  const [shown, show] = useState<{ tip: Tip; at: { clientX: number; clientY: number } }>();
  const hide = () => show(undefined);
  const tipped = (tip: Tip) => ({
    "aria-label": tip.filter((line) => typeof line === "string").join("; "),
    onMouseMove: (at: MouseEvent) => show({ tip, at }),
    onFocus: ({ target }: FocusEvent) => {
      if (!(target instanceof Element)) return;
      const { left, width, bottom } = target.getBoundingClientRect();
      show({ tip, at: { clientX: left + width / 2, clientY: bottom } });
    },
    onMouseLeave: hide,
    onBlur: hide,
  });
  const [heading, ...lines] = shown?.tip ?? [];
  const tooltip = shown && (
    <Tooltip at={shown.at}>
      <strong>{heading}</strong>
      {lines.map((line, i) => typeof line === "string" && <div key={`${i}`}>{line}</div>)}
    </Tooltip>
  );
  return { tooltip, tipped };
}

export interface Segment {
  size: number;
  colour: string;
  tip: Tip;
  /** Written on it where there is room. The colour must then take dark text. */
  text?: string;
}

export interface BarRow {
  label: string;
  /** It goes before the label, as a tree's branches do. */
  lead?: ComponentChildren;
  badge?: string;
  href?: string;
  segments: readonly Segment[];
  value: string;
}

/** The share of a bar from which a few letters fit on a segment. */
const LEAST_FOR_TEXT = 0.06;

/** One stacked bar a row. `full` is the size that fills one. */
export function Bars({ rows, full }: { rows: readonly BarRow[]; full: number }) {
  const { tooltip, tipped } = useTips();
  const segment = ({ size, colour, tip, text }: Segment, i: number) => {
    const style = { width: `${(100 * size) / full}%`, background: colour };
    return (
      <span key={i} role="img" style={style} {...tipped(tip)}>
        {size / full >= LEAST_FOR_TEXT && text}
      </span>
    );
  };
  return (
    <>
      <ul class="bars">
        {rows.map(({ label, lead, badge, href, segments, value }, i) => (
          <li key={`${i}`}>
            <span class="label" title={label}>
              {lead}
              {href ? (
                <a href={href}>
                  <Elided text={label} />
                </a>
              ) : (
                <span class="name">
                  <Elided text={label} />
                </span>
              )}
              {badge && <span class="badge">{badge}</span>}
            </span>
            <span class="stack">{segments.filter(({ size }) => size > 0).map(segment)}</span>
            <span class="number">{value}</span>
          </li>
        ))}
      </ul>
      {tooltip}
    </>
  );
}
