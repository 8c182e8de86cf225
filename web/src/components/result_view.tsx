import { sum } from "d3-array";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { change, type Params } from "../address";
import type { Run } from "../data/source";
import {
  type Block,
  type Fields,
  type Registry,
  type Result,
  type Table,
  tableIn,
} from "../data/types";
import { DataTable } from "../table/data_table";
import { Figure } from "../table/figure";
import { isFigure, rowsInView, wholeView } from "../table/model";
import { linkOfRow } from "../timeline/links";
import { FindingCard } from "./findings";
import { Prose } from "./prose";
import { Warnings } from "./states";

interface Props {
  result: Result;
  registry: Registry;
  params: Params;
  /** They go after the opening words and figures. */
  charts?: ComponentChildren;
  /** A graph has none, and so no timeline for a row to lead to. */
  run?: Run;
}

function BlockView({ block, result, registry, params, run }: Props & { block: Block }) {
  if (block.block === "paragraph") {
    return (
      <div class={`prose ${block.style}`}>
        <Prose text={block.text} />
      </div>
    );
  }
  if (block.block === "findings") {
    const { findings } = result.notes;
    if (findings.length === 0)
      return block.when_empty ? <p class="card calm">{block.when_empty}</p> : null;
    return (
      <>
        {findings.map((finding) => (
          <FindingCard key={finding.title} {...{ finding, registry, run }} />
        ))}
      </>
    );
  }
  const table = tableIn(result, block.table);
  if (!table || rowsInView(table, block).length === 0) return null;
  if (isFigure(block)) return <Figure table={table} view={block} />;
  const link = run && ((row: Fields) => linkOfRow(run, row));
  return <DataTable table={table} view={block} params={params} link={link} />;
}

/** A curve drawn in characters, which the page draws properly. */
const isTerminalChart = (block: Block) =>
  block.block === "paragraph" && /^ +\S+ \S+ │[ ▁-█]*\n/.test(block.text);

/** Any result, as its own layout arranges it. */
export function ResultView(props: Props) {
  const { result, params, charts } = props;
  // The Runs page has that table, which here would bury this run's own.
  const layout = result.layout
    .filter((block) => block.block !== "table" || block.table !== "runs")
    .filter((block) => !isTerminalChart(block));
  const isOpening = (block: Block) =>
    block.block === "paragraph" || (block.block === "table" && isFigure(block));
  const body = layout.findIndex((block) => !isOpening(block));
  const blocks = layout.map((block, i) => <BlockView key={`${i}`} block={block} {...props} />);
  const rowsLaidOut = (table: Table) =>
    sum(layout, (block) =>
      block.block === "table" && block.table === table.name && !isFigure(block)
        ? rowsInView(table, block).length
        : 0,
    );
  const others = result.tables.filter(
    (table) => table.name !== "runs" && rowsLaidOut(table) < table.rows.length,
  );
  const showsMore = Boolean(params.more) || others.some(({ name }) => name === params.table);
  const toggleMore = (event: Event) => {
    event.preventDefault();
    change({ more: showsMore ? "" : "1", table: "" }, "replace");
  };

  useEffect(() => {
    if (params.table)
      document.querySelector(`[data-table="${CSS.escape(params.table ?? "")}"]`)?.scrollIntoView();
  }, [params.table, showsMore]);

  return (
    <div class="blocks">
      <Warnings warnings={result.notes.warnings} />
      {body < 0 ? blocks : blocks.slice(0, body)}
      {charts}
      {body >= 0 && blocks.slice(body)}
      {others.length > 0 && (
        <details class="more" open={showsMore}>
          {/* biome-ignore lint/a11y/noStaticElementInteractions: a summary is a button. */}
          <summary onClick={toggleMore}>
            More tables: {others.map((table) => table.name).join(", ")}
          </summary>
          <div class="blocks">
            {showsMore &&
              others.map((table) => (
                <BlockView key={table.name} block={wholeView(table)} {...props} />
              ))}
          </div>
        </details>
      )}
    </div>
  );
}
