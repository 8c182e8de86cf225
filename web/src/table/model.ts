// Choosing, filtering, sorting and grouping a table's rows, apart from how they are drawn.
// TanStack Table is not used: it sorts again at each letter of a filter, which takes a second on
// 100,000 rows, and it triples the page's memory.
import { fsum, group, max, min } from "d3-array";
import { csvFormatRows } from "d3-dsv";
import {
  type Cell,
  type Column,
  columnIndex,
  type Row,
  type Table,
  type TableView,
  type ViewColumn,
} from "../data/types";
import { formatCell, formatExact } from "../format";

export interface ShownColumn extends Column, ViewColumn {
  index: number;
}

/** A table with no headings is a figure, of which every row is part. */
export const isFigure = (view: TableView) => view.columns.every((column) => !column.heading);

export function viewOf(table: Table, columns: readonly ViewColumn[], title = ""): TableView {
  const where = { where_column: "", where_value: "" };
  return { block: "table", title, table: table.name, is_excerpt: false, ...where, columns };
}

export function wholeView(table: Table): TableView {
  const columns = table.columns.map(({ name }) => ({
    name,
    heading: name,
    show: "always" as const,
  }));
  return viewOf(table, columns, table.summary);
}

export function rowsInView(table: Table, view: TableView): readonly Row[] {
  if (!view.where_column) return table.rows;
  const index = columnIndex(table, view.where_column);
  return table.rows.filter((row) => row[index] === view.where_value);
}

/** Leaves out the columns that say nothing. */
export function shownColumns(table: Table, view: TableView, rows: readonly Row[]): ShownColumn[] {
  return view.columns.flatMap((wanted) => {
    const index = columnIndex(table, wanted.name);
    const column = table.columns[index];
    const saysNothing = rows.every((row) => {
      if (wanted.show === "if_varies") return row[index] === rows[0]?.[index];
      return row[index] === null || (wanted.show === "if_not_zero" && row[index] === 0);
    });
    const isShown = !saysNothing || wanted.show === "even_if_empty";
    return column && isShown ? [{ ...column, ...wanted, index }] : [];
  });
}

/** Every word must be in one of the row's texts, or in a value as it is shown, in either case. */
export function filtered(
  rows: readonly Row[],
  columns: readonly ShownColumn[],
  text: string,
): readonly Row[] {
  const words = text.split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => new RegExp(word.replace(/[^\w\s]/g, "\\$&"), "i"));
  if (patterns.length === 0) return rows;
  const values = columns.filter(({ unit, show }) => unit !== "text" && show !== "bar");
  const has = (row: Row, pattern: RegExp) =>
    row.some((cell) => typeof cell === "string" && pattern.test(cell)) ||
    values.some(({ index, unit }) =>
      pattern.test(unit === "count" ? `${row[index]}` : formatCell(row[index] ?? null, unit)),
    );
  return rows.filter((row) => patterns.every((pattern) => has(row, pattern)));
}

const natural = new Intl.Collator("en", { numeric: true });

export interface Order {
  index: number;
  descending: boolean;
}

/** Unknown values go last, either way. */
function comparer({ index, descending }: Order): (a: Row, b: Row) => number {
  return (first, second) => {
    const [a = null, b = null] = [first[index], second[index]];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const difference = typeof a === "string" ? natural.compare(a, `${b}`) : Number(a) - Number(b);
    return descending ? -difference : difference;
  };
}

export function sorted(rows: readonly Row[], order?: Order): readonly Row[] {
  return order ? rows.toSorted(comparer(order)) : rows;
}

/** The figures that mean nothing as a sum: instants, means, rates, peaks and sizes of one thing. */
const NOT_ADDITIVE = new RegExp(
  [
    /(^|_)(start|end|at|mean|median|avg|per|each|peak|capacity|floor|depth|id|index|number)(_|$)/,
    /^(time|step|steady|token|span|recorded)_us$|^(in_use|free|largest_free|reserved|shared)_bytes$/,
    /^(rank|step|file|track|parent|participant|correlation|registers|occupancy|group_size|size|second_size|flops|buckets|steps)$/,
    /^(change|busy|device|flops|last|padding|saving|fragmentation)_share$|avg\(/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "i",
);

/** What a group shows in a column. A figure that cannot be combined stays unknown. */
function combined(table: Table, { name, unit }: Column, cells: readonly Cell[]): Cell {
  const numbers = cells.filter((cell) => typeof cell === "number");
  // A query's own columns have no unit, so its whole numbers all come as ids.
  if (numbers.length > 0 && (unit !== "id" || table.name === "result")) {
    if (/^min[_(]/i.test(name)) return min(numbers) ?? null;
    if (/^max[_(]/i.test(name)) return max(numbers) ?? null;
    if (!NOT_ADDITIVE.test(name)) return fsum(numbers);
  }
  return cells.every((cell) => cell === cells[0]) ? (cells[0] ?? null) : null;
}

export interface Line {
  row: Row;
  /** On a group's own line. */
  group?: { key: string; size: number; isOpen: boolean };
}

export interface Group {
  row: Row;
  members: readonly Row[];
}

export function grouped(table: Table, rows: readonly Row[], index: number, order?: Order): Group[] {
  const groups = [...group(rows, (row) => row[index]).values()].map((members) => ({
    row: table.columns.map((column, i) =>
      i === index
        ? (members[0]?.[i] ?? null)
        : combined(
            table,
            column,
            members.map((row) => row[i] ?? null),
          ),
    ),
    members,
  }));
  const compare = order && comparer(order);
  return compare ? groups.sort((a, b) => compare(a.row, b.row)) : groups;
}

/** A spreadsheet would run "=1+1" as a formula, and some also start a cell at ";" or a tab. */
function defused(cell: Cell): string {
  if (typeof cell !== "string") return formatExact(cell);
  return cell.replace(/(^|[;\t])(?=\s*[=+\-@])/g, "$1'");
}

/** Every column in its own unit, as `--format csv` writes it. */
export function toCsv(table: Table, rows: readonly Row[]): string {
  const lines = [table.columns.map((column) => column.name), ...rows];
  return `${csvFormatRows(lines.map((cells) => cells.map(defused)))}\n`;
}
