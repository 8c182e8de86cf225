import { fieldsOf, type Table, type TableView } from "../data/types";
import { formatCell } from "../format";
import { PARTS } from "../palette";
import { Bar, fullBar, isText } from "./cells";
import { rowsInView, shownColumns } from "./model";

/** A few labelled bars, such as the parts of the mean step. */
export function Figure({ table, view }: { table: Table; view: TableView }) {
  const rows = rowsInView(table, view);
  const columns = shownColumns(table, view, rows);
  return (
    <section class="card figure">
      <h2>{view.title || table.summary}</h2>
      <table>
        <tbody>
          {rows.map((row) => (
            <tr key={row}>
              {columns.map((column) =>
                column.show === "bar" ? (
                  <td key={column} class="grow">
                    <Bar
                      share={Number(row[column.index]) / fullBar(column, rows)}
                      colour={PARTS.find(({ name }) => name === fieldsOf(table, row).part)?.colour}
                    />
                  </td>
                ) : (
                  <td key={column} class={isText(column) ? "" : "number"}>
                    {formatCell(row[column.index] ?? null, column.unit)}
                  </td>
                ),
              )}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
