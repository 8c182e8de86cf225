// What the charts share: a card, a choice of host, a legend and labelled bars.
import type { ComponentChildren } from "preact";
import { change, type Params } from "../address";
import { Choice } from "../components/controls";
import { Swatch } from "../components/states";
import { Elided } from "../table/cells";
import { type Tip, tipped, useTips } from "./tips";

interface CardProps {
  title: string;
  /** For screen readers, if not the title. */
  label?: string;
  /** A class for the style sheet. */
  kind?: string;
  /** They go beside the title. */
  tools?: ComponentChildren;
  children: ComponentChildren;
}

/** It shows the tips of everything inside it. */
export function Card({ title, label = title, kind = "", tools, children }: CardProps) {
  const { tooltip, listeners } = useTips();
  return (
    <section class={`card drawing ${kind}`} aria-label={label} {...listeners}>
      <header>
        <h2>{title}</h2>
        {tools}
      </header>
      {children}
      {tooltip}
    </section>
  );
}

/** The host that the address names, or else the first, and a control if there are several. */
export function hostChoice(names: readonly string[], params: Params) {
  const host = names.find((name) => name === (params.host ?? "")) ?? names[0] ?? "";
  const choose = (host: string) => change({ host }, "replace");
  const tools = names.length > 1 && <Choice label="Host" chosen={host} {...{ names, choose }} />;
  return { host, tools };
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

/**
 * One stacked bar a row. `full` is the size that fills one. It is a list and not a plot, because
 * Plot cannot fit a margin to its labels, or shorten a label to the room that it has.
 */
export function Bars({ rows, full }: { rows: readonly BarRow[]; full: number }) {
  const segment = ({ size, colour, tip, text }: Segment, i: number) => {
    const style = { width: `${(100 * size) / full}%`, background: colour };
    return (
      <span key={i} role="img" style={style} {...tipped(tip)}>
        {size / full >= LEAST_FOR_TEXT && text}
      </span>
    );
  };
  return (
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
  );
}
