import { sum } from "d3-array";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { type Fields, fieldsOf, type Row, type Table } from "../data/types";
import { clamp, formatCell, formatCount, formatExact } from "../format";
import { useSize } from "../hooks";
import { Bar, Elided, fullBar, isText } from "./cells";
import type { Line, Order, ShownColumn } from "./model";

/** Where a row leads, if anywhere. */
export type RowLink = (row: Fields) => string | undefined;

const ROW_PIXELS = 26;
// Only this many rows exist at a time: more than the tallest box shows.
const ROWS_DRAWN = 90;
const ROWS_ABOVE = 15;
const ROWS_MEASURED = 3000;
const LONGEST_MEASURED = 20;
const PADDING_PIXELS = 13;
const BAR_PIXELS = 90;
const TREE_PIXELS = 110;
/** A text that is wider may be cut, down to this. */
const LEAST_TEXT_PIXELS = 230;

interface Props {
  table: Table;
  columns: readonly ShownColumn[];
  rows: readonly Row[];
  lines: readonly Line[];
  order?: Order;
  /** When it changes, the first rows show again. */
  arrangement: string;
  link?: RowLink;
  sortBy(column: ShownColumn): void;
  toggleGroup(key: string): void;
}

let ruler: OffscreenCanvasRenderingContext2D | null = null;

function pixelsOf(text: string): number {
  ruler ??= new OffscreenCanvas(1, 1).getContext("2d");
  if (ruler) ruler.font = `500 13px ${getComputedStyle(document.body).fontFamily}`;
  return ruler?.measureText(text).width ?? 0;
}

/** In pixels, for nothing to be cut. */
function wantedWidths(columns: readonly ShownColumn[], rows: readonly Row[]): number[] {
  return columns.map(({ index, unit, heading, show }) => {
    if (show === "bar") return BAR_PIXELS;
    const texts = rows.slice(0, ROWS_MEASURED).map((row) => formatCell(row[index] ?? null, unit));
    const longest = texts.sort((a, b) => b.length - a.length).slice(0, LONGEST_MEASURED);
    return (
      Math.max(...[`${heading} ↓`, ...longest].map(pixelsOf)) +
      (show === "tree" ? TREE_PIXELS : PADDING_PIXELS)
    );
  });
}

/** The longest texts give way first, and only as far as they must. A bar takes what is left. */
function fittedWidths(
  columns: readonly ShownColumn[],
  wanted: readonly number[],
  room: number,
): number[] {
  const cutTo = (most: number) =>
    wanted.map((width, i) => (columns[i]?.unit === "text" ? Math.min(width, most) : width));
  let most = Math.min(Math.max(...wanted), room);
  while (most > LEAST_TEXT_PIXELS && sum(cutTo(most)) > room) most -= 8;
  const widths = cutTo(most);
  const spare = Math.max(room - sum(widths), 0);
  const bar = columns.findIndex(({ show }) => show === "bar");
  return widths.map((width, i) => width + (i === bar ? spare : 0));
}

function Heading({
  column,
  order,
  sortBy,
}: Pick<Props, "order" | "sortBy"> & { column: ShownColumn }) {
  if (column.show === "bar") return <th aria-label={`${column.name} as a bar`} />;
  const direction = order?.descending ? "descending" : "ascending";
  return (
    <th
      class={isText(column) ? "" : "number"}
      aria-sort={order?.index === column.index ? direction : undefined}
    >
      <button type="button" title={column.meaning} onClick={() => sortBy(column)}>
        {column.heading}
      </button>
    </th>
  );
}

function LineView({
  line,
  fullBars,
  ...props
}: Props & { line: Line; fullBars: readonly number[] }) {
  const { row, group } = line;
  const fields = fieldsOf(props.table, row);
  const href = group ? undefined : props.link?.(fields);
  // The host and the rank only say where a row is from.
  const named = props.columns.find(({ name }) => !["host", "rank", "side"].includes(name));
  const cells = props.columns.map((column, i) => {
    const cell = row[column.index] ?? null;
    if (column.show === "bar") {
      return (
        <td key={column}>
          <Bar share={Number(cell) / (fullBars[i] ?? 1)} />
        </td>
      );
    }

    const title = formatExact(column.name === "short_name" ? (fields.name ?? null) : cell);
    const depth = column.show === "tree" ? clamp(Number(fields.depth) || 0, 0, 24) : 0;
    const text = (depth > 0 ? `${"  ".repeat(depth - 1)}└ ` : "") + formatCell(cell, column.unit);
    return (
      <td key={column} class={isText(column) ? "" : "number"} title={title}>
        {group && i === 0 ? (
          <button
            type="button"
            class="fold"
            aria-expanded={group.isOpen}
            onClick={() => props.toggleGroup(group.key)}
          >
            {group.key} <span class="quiet">({formatCount(group.size)})</span>
          </button>
        ) : href && column === named ? (
          <a href={href} aria-label={text}>
            <Elided text={text} />
          </a>
        ) : (
          <Elided text={text} />
        )}
      </td>
    );
  });
  return <tr class={group ? "group" : ""}>{cells}</tr>;
}

export function Grid(props: Props) {
  const { columns, rows, lines } = props;
  const [top, setTop] = useState(0);
  const [box, { width }] = useSize<HTMLDivElement>();
  const wanted = useMemo(() => wantedWidths(columns, rows), [columns, rows]);
  // A group's label has its size after it.
  const label = lines[0]?.group ? TREE_PIXELS : 0;
  const widths = fittedWidths(
    columns,
    wanted.map((each, i) => each + (i === 0 ? label : 0)),
    width,
  );
  useLayoutEffect(() => box.current?.scrollTo({ top: 0 }), [box, props.arrangement]);
  const fullBars = useMemo(
    () => columns.map((column) => (column.show === "bar" ? fullBar(column, rows) : 0)),
    [columns, rows],
  );
  const first = clamp(top - ROWS_ABOVE, 0, lines.length - ROWS_DRAWN);
  const drawn = lines.slice(first, first + ROWS_DRAWN);
  const padding = `${first * ROW_PIXELS}px 0 ${(lines.length - first - drawn.length) * ROW_PIXELS}px`;
  return (
    <div
      class="grid"
      ref={box}
      onScroll={(e) => setTop(Math.floor(e.currentTarget.scrollTop / ROW_PIXELS))}
    >
      <div style={{ padding, minWidth: `${Math.floor(sum(widths))}px` }}>
        <table aria-rowcount={lines.length + 1}>
          <colgroup>
            {columns.map((column, i) => (
              <col key={column} style={{ width: `${widths[i]}px` }} />
            ))}
          </colgroup>
          <thead>
            <tr>
              {columns.map((column) => (
                <Heading key={column} column={column} {...props} />
              ))}
            </tr>
          </thead>
          <tbody>
            {drawn.map((line) => (
              <LineView key={line.row} {...{ line, fullBars }} {...props} />
            ))}
          </tbody>
        </table>
      </div>
    </div>
  );
}
