import { useMemo, useState } from "preact/hooks";
import { fieldsOf, type Row, type Table } from "../data/types";
import { clamp, formatCell, formatCount } from "../format";
import { Bar, Elided, fullBar, isText } from "./cells";
import type { Line, Order, ShownColumn } from "./model";
import type { RowLink } from "./row_links";

const ROW_PIXELS = 26;
// Only this many rows exist at a time: more than the tallest box shows.
const ROWS_DRAWN = 90;
const ROWS_ABOVE = 15;
const ROWS_MEASURED = 300;

interface Props {
  table: Table;
  columns: readonly ShownColumn[];
  rows: readonly Row[];
  lines: readonly Line[];
  order?: Order;
  link?: RowLink;
  sortBy(column: ShownColumn): void;
  toggleGroup(key: string): void;
}

/** In characters. Long texts have a least width, and share the room that is left. */
function widthsOf(columns: readonly ShownColumn[], rows: readonly Row[]) {
  const sample = rows.slice(0, ROWS_MEASURED);
  const wanted = columns.map(({ index, unit, heading, show }) => {
    if (show === "bar") return 12;
    const lengths = sample.map((row) => formatCell(row[index] ?? null, unit).length);
    return Math.max(heading.length + 1, ...lengths, 6) + 2.5;
  });
  const isLong = (i: number) => columns[i]?.unit === "text" && (wanted[i] ?? 0) > 26;
  // With no long text, a bar takes the room; with neither, all the columns share it.
  const hasLong = columns.some((_, i) => isLong(i));
  const isFlexible = (i: number) => (hasLong ? isLong(i) : columns[i]?.show === "bar");
  return {
    styles: wanted.map((width, i) => (isFlexible(i) ? {} : { width: `${width}ch` })),
    least: wanted.reduce((sum, width, i) => sum + (isFlexible(i) ? Math.min(width, 26) : width), 0),
  };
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

    const title = `${column.name === "short_name" ? (fields.name ?? "") : (cell ?? "")}`;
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
  const widths = useMemo(() => widthsOf(columns, rows), [columns, rows]);
  const fullBars = useMemo(
    () => columns.map((column) => (column.show === "bar" ? fullBar(column, rows) : 0)),
    [columns, rows],
  );
  const first = clamp(top - ROWS_ABOVE, 0, lines.length - ROWS_DRAWN);
  const drawn = lines.slice(first, first + ROWS_DRAWN);
  const padding = `${first * ROW_PIXELS}px 0 ${(lines.length - first - drawn.length) * ROW_PIXELS}px`;
  return (
    <div class="grid" onScroll={(e) => setTop(Math.floor(e.currentTarget.scrollTop / ROW_PIXELS))}>
      <div style={{ padding, minWidth: `${widths.least}ch` }}>
        <table aria-rowcount={lines.length + 1}>
          <colgroup>
            {columns.map((column, i) => (
              <col key={column} style={widths.styles[i]} />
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
