import { useMemo } from "preact/hooks";
import { change, type Params } from "../address";
import { Words } from "../components/prose";
import { columnIndex, type Row, type Table, type TableView } from "../data/types";
import { countOf, formatCell, formatCount } from "../format";
import { isText } from "./cells";
import { Grid, type RowLink } from "./grid";
import * as model from "./model";

interface Props {
  table: Table;
  view: TableView;
  /** Its order, filter and grouping are kept in the address. */
  params: Params;
  link?: RowLink;
}

function download(name: string, text: string): void {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  anchor.download = name;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

function orderIn(table: Table, text = ""): model.Order | undefined {
  const index = columnIndex(table, text.replace(/^-/, ""));
  return index < 0 ? undefined : { index, descending: text.startsWith("-") };
}

function useLines(
  table: Table,
  rows: readonly Row[],
  group: number,
  opened: string,
  groupOrder?: model.Order,
) {
  const open = useMemo(() => opened.split("\n"), [opened]);
  const groups = useMemo(
    () => (group < 0 ? undefined : model.grouped(table, rows, group, groupOrder)),
    [table, rows, group, groupOrder],
  );
  const lines = useMemo((): model.Line[] => {
    if (!groups) return rows.map((row) => ({ row }));
    return groups.flatMap(({ row, members }) => {
      const key = formatCell(members[0]?.[group] ?? null, "id");
      const isOpen = open.includes(key);
      const head = { row, group: { key, size: members.length, isOpen } };
      return isOpen ? [head, ...members.map((member) => ({ row: member }))] : [head];
    });
  }, [rows, groups, group, open]);
  const toggled = (key: string) =>
    (open.includes(key) ? open.filter((each) => each !== key) : [...open, key])
      .filter(Boolean)
      .join("\n");
  return { lines, toggled, exported: () => groups?.map(({ row }) => row) ?? rows };
}

/** A table that sorts, filters, groups and exports, however many rows it has. */
export function DataTable({ table, view, params, link }: Props) {
  const id = [table.name, view.where_value].filter(Boolean).join(".");
  const [sort, filter = "", groupName = "", every, opened = ""] = [
    "sort",
    "filter",
    "group",
    "all",
    "open",
  ].map((name) => params[`${id}.${name}`]);
  const set = (name: string, value: string) => change({ [`${id}.${name}`]: value }, "replace");

  const all = useMemo(() => model.rowsInView(table, view), [table, view.where_value]);
  // A group's label comes first, under its own heading.
  const columns = useMemo(
    () =>
      model
        .shownColumns(table, every ? model.wholeView(table) : view, all)
        .toSorted((a, b) => Number(b.name === groupName) - Number(a.name === groupName)),
    [table, all, every, groupName],
  );
  const order = useMemo(() => orderIn(table, sort), [table, sort]);
  const inOrder = useMemo(() => model.sorted(all, order), [all, order]);
  const rows = useMemo(() => model.filtered(inOrder, columns, filter), [inOrder, columns, filter]);
  const byBar = useMemo(() => {
    const bar = view.columns.find(({ show }) => show === "bar");
    return orderIn(table, bar && `-${bar.name}`);
  }, [table, view.columns]);
  const { lines, toggled, exported } = useLines(
    table,
    rows,
    columnIndex(table, groupName),
    opened,
    order ?? byBar,
  );

  const toggleGroup = (key: string) => set("open", toggled(key));
  const sortBy = (column: model.ShownColumn) => {
    const descending = order?.index === column.index ? !order.descending : !isText(column);
    set("sort", `${descending ? "-" : ""}${column.name}`);
  };
  const title = view.title || table.summary;
  const groupable = columns.filter((column) => isText(column) || column.unit === "id");
  return (
    <section
      class={view.is_excerpt ? "card table excerpt" : "card table"}
      data-table={table.name}
      aria-label={title}
    >
      <header>
        <h2 title={table.summary}>
          <Words text={title} />
        </h2>
        {!view.is_excerpt && (
          <>
            <span class="quiet count">
              {filter && `${formatCount(rows.length)} of `}
              {countOf(all.length, "row")}
            </span>
            <input
              type="search"
              aria-label="Filter rows"
              placeholder="Filter rows"
              value={filter}
              onInput={(e) => set("filter", e.currentTarget.value)}
            />
            <select
              aria-label="Group by"
              value={groupName}
              onChange={(e) => set("group", e.currentTarget.value)}
            >
              <option value="">No groups</option>
              {groupable.map(({ name, heading }) => (
                <option key={name} value={name}>
                  Group by {heading}
                </option>
              ))}
            </select>
            {table.columns.some(({ name }) => !view.columns.some((each) => each.name === name)) && (
              <button
                type="button"
                aria-pressed={Boolean(every)}
                onClick={() => set("all", every ? "" : "1")}
              >
                All columns
              </button>
            )}
            <button
              type="button"
              title="Download these rows"
              onClick={() => download(`${id}.csv`, model.toCsv(table, exported()))}
            >
              CSV
            </button>
          </>
        )}
      </header>
      <Grid
        {...{ table, columns, lines, order, link, sortBy, toggleGroup }}
        rows={all}
        arrangement={[sort, filter, groupName].join()}
      />
      {rows.length === 0 && <p class="quiet">No row has all of those words. Try fewer.</p>}
    </section>
  );
}
