// A stacked column for each row, as steps and bucket plans are drawn.
import { barY, cell, type Markish, type PlotOptions } from "@observablehq/plot";
import { greatest, range, ticks } from "d3-array";
import type { Fields } from "../data/types";
import { AXIS, interactive, timeScale } from "./plot";
import { mostOf } from "./rows";
import type { Tip } from "./tips";

const WIDEST_PIXELS = 56;
const NARROWEST_PIXELS = 2;
const LETTER_PIXELS = 12;

interface Columns {
  rows: readonly Fields[];
  /** The column that names a row on the axis. */
  name: string;
  /** The column with a row's whole time. */
  total: string;
  /** Columns of times, from the bottom up. */
  parts: readonly { column: string; colour: string }[];
  tipOf(row: Fields): Tip;
  linkOf?(row: Fields): string | undefined;
  isPale?(row: Fields): boolean;
  /** More marks, for the rows that are drawn. A row's x is its index. */
  notes?(drawn: readonly Fields[]): Markish;
  /** Plots that stand side by side give the same, and so share their scales. */
  frame?: { rows: number; time: number };
}

export function columns(pixels: number, options: Columns): PlotOptions {
  const { rows, name, total, parts, tipOf, linkOf, isPale, notes, frame } = options;
  const timeOf = (row: Fields) => Number(row[total]);
  const count = frame?.rows ?? rows.length;
  // Where rows outnumber the pixels, each column is the slowest of its rows: a spike never hides.
  const each = Math.ceil((count * NARROWEST_PIXELS) / pixels);
  const drawn = range(0, rows.length, each).flatMap<Fields>(
    (first) => greatest<Fields>(rows.slice(first, first + each), timeOf) ?? [],
  );
  const slots = Math.max(Math.ceil(count / each), Math.floor(pixels / WIDEST_PIXELS));
  const pitch = pixels / slots;
  const labels = (drawn.length * pitch) / (LETTER_PIXELS * (`${rows.at(-1)?.[name]}`.length + 1));
  const pieces = parts.flatMap(({ column, colour }) =>
    drawn.flatMap((row, x) => (row[column] ? { x, y: row[column], colour, row } : [])),
  );
  return {
    marginBottom: 36,
    x: {
      ...AXIS,
      type: "band",
      grid: false,
      domain: range(slots),
      round: false,
      paddingInner: pitch > 5 ? 0.2 : 0,
      paddingOuter: pitch > 5 ? 0.1 : 0,
      ticks: ticks(0, drawn.length - 1, Math.max(labels, 1)).filter(Number.isInteger),
      tickFormat: (i: number) => `${drawn[i]?.[name]}`,
      label: each > 1 ? `${name}; each bar is the slowest of ${each}` : name,
      labelAnchor: "left",
    },
    y: { ...timeScale(0, frame?.time ?? (mostOf(drawn, timeOf) || 1), 4), nice: 4, clamp: true },
    marks: [
      barY(pieces, {
        x: "x",
        y: "y",
        fill: "colour",
        fillOpacity: ({ row }) => (isPale?.(row) ? 0.35 : 1),
        shapeRendering: "crispEdges",
      }),
      notes?.(drawn),
      // As tall as the frame, so that a short column is easy to point at.
      cell(drawn, { x: (_, i) => i, className: "targets", ...interactive(drawn, tipOf, linkOf) }),
    ],
    opacity: { type: "identity" },
  };
}
