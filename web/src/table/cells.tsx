import type { Row } from "../data/types";
import { clamp } from "../format";
import type { ShownColumn } from "./model";

/** What fills a bar: all for a share, and the largest value for other units. */
export function fullBar(column: ShownColumn, rows: readonly Row[]): number {
  if (column.unit === "share") return 1;
  return rows.reduce((most, row) => Math.max(most, Number(row[column.index])), 0);
}

export function Bar({ share, colour }: { share: number; colour?: string }) {
  const width = `${clamp(share || 0, 0, 1) * 100}%`;
  return (
    <span class="bar">
      <span style={{ width, background: colour }} />
    </span>
  );
}

export const isText = (column: ShownColumn) => column.unit === "text" || column.unit === "flag";

/** Where room is short, a long name gives up its middle: names differ most at their ends. */
export function Elided({ text }: { text: string }) {
  const KEPT = 20;
  if (text.length < 2 * KEPT) return <>{text}</>;
  return (
    <span class="elided">
      <span>{text.slice(0, -KEPT)}</span>
      <span>{text.slice(-KEPT)}</span>
    </span>
  );
}
