// Reading a result's tables, for the charts.
import { type Fields, fieldsOf, type Result, tableIn } from "../data/types";

export function rowsIn(result: Result, name: string): Fields[] {
  const table = tableIn(result, name);
  return table?.rows.map((row) => fieldsOf(table, row)) ?? [];
}

/** An unknown value adds nothing. */
export function sumOf(rows: readonly Fields[], column: string): number {
  return rows.reduce((sum, row) => sum + Number(row[column] ?? 0), 0);
}

export function mostOf<Item>(items: readonly Item[], sizeOf: (item: Item) => number): number {
  return items.reduce((most, item) => Math.max(most, sizeOf(item)), 0);
}

export function largestFirst(rows: readonly Fields[], column: string): Fields[] {
  return rows.toSorted((a, b) => Number(b[column] ?? 0) - Number(a[column] ?? 0));
}

export function hostOf({ rank, host }: Fields): string {
  return typeof rank === "number" ? `rank ${rank}` : `${host ?? ""}`;
}

/** Names a row by that column, and by its host or rank too if `rows` hold several. */
export function namer(rows: readonly Fields[], column: string): (row: Fields) => string {
  const hasSeveral = new Set(rows.map(hostOf)).size > 1;
  return (row) => [hasSeveral && hostOf(row), row[column]].filter(Boolean).join(" · ");
}
