import { useLayoutEffect } from "preact/hooks";
import { change, type Params, selectionOf, valuesOf } from "../address";
import { rowsIn } from "../charts/rows";
import { Controls } from "../components/controls";
import { Progress, Warnings } from "../components/states";
import { type Fields, fieldsOf, type Result, type Table, tableIn } from "../data/types";
import { useLoaded } from "../hooks";
import { DataTable } from "../table/data_table";
import { viewOf } from "../table/model";
import { linkToEventsOf } from "../timeline/links";
import { Comparison, StepTimes } from "./diff_figures";
import { askAbout } from "./questions";
import type { PageProps } from "./registry";

// Few enough to take in at a glance; the table has the rest.
const OPS_DRAWN = 10;

const OP_HEADINGS = {
  name: "op",
  side: "side",
  presence: "presence",
  before_us: "before",
  after_us: "after",
  change_us: "change",
  change_share: "share",
  verdict: "verdict",
};

function RunChoice({
  label,
  runs,
  value,
  set,
}: {
  label: string;
  runs: readonly string[];
  value: string;
  set(name: string): void;
}) {
  return (
    <label>
      {label}
      <select aria-label={label} value={value} onChange={(event) => set(event.currentTarget.value)}>
        {!runs.includes(value) && <option value={value}>{value || "Choose a run"}</option>}
        {runs.map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}

function OpChanges({ table, params }: { table: Table; params: Params }) {
  const columns = Object.entries(OP_HEADINGS).map(([name, heading]) => ({
    name,
    heading,
    show: "always" as const,
  }));
  const largest = table.rows.slice(0, OPS_DRAWN).map((row) => {
    const op = fieldsOf(table, row);
    const note = [op.side === "device" && "device", op.presence !== "both" && op.presence]
      .filter(Boolean)
      .join(", ");
    return { ...op, label: op.name, note, before: op.before_us, after: op.after_us, unit: "us" };
  });
  return (
    <>
      <Comparison title="Largest changes by op, per step" subject="op" rows={largest} />
      <DataTable
        table={table}
        view={viewOf(table, columns, "Every op, per step")}
        params={params}
        link={(row) => (row.presence === "gone" ? undefined : linkToEventsOf(row))}
      />
    </>
  );
}

function ModelChanges({ what, rows }: { what: string; rows: readonly Fields[] }) {
  const largest = rows
    .filter((row) => row.what === what)
    .slice(0, OPS_DRAWN)
    .map((row) => ({
      ...row,
      label: row.name,
      before: row.before_us,
      after: row.after_us,
      unit: "us",
    }));
  if (largest.length === 0) return null;
  return (
    <Comparison title={`Largest changes by ${what}, per step`} subject={what} rows={largest} />
  );
}

function Changes({ result, params }: { result: Result; params: Params }) {
  const summary = rowsIn(result, "summary");
  const ops = tableIn(result, "op_changes");
  return (
    <div class="blocks">
      <Warnings warnings={result.notes.warnings} />
      <p class="strong">{summary[0]?.headline}</p>
      <StepTimes result={result} />
      <Comparison title="Summary" subject="metric" rows={summary} />
      {["phase", "layer", "line"].map((what) => (
        <ModelChanges key={what} what={what} rows={rowsIn(result, "model_changes")} />
      ))}
      {ops?.rows.length ? (
        <OpChanges table={ops} params={params} />
      ) : (
        <p class="card calm">No op ran in these steps, or passes the filters.</p>
      )}
    </div>
  );
}

export function DiffPage({ run, params, listing }: PageProps) {
  const runs = listing?.found.tables.runs.map((each) => each.run) ?? [];
  const others = runs.filter((name) => name !== run.name);
  const before = params.before ?? (others.length === 1 ? others[0] : "") ?? "";
  // In the address, the choice outlasts the arrival of a third run.
  useLayoutEffect(() => change({ before }, "replace"), [before]);
  const specs = listing?.diff_options ?? [];
  const asked = { ...valuesOf(specs, params), ...selectionOf(params), before };
  const answer = useLoaded(JSON.stringify([asked, Boolean(listing)]), () =>
    before && listing ? askAbout(run, "diff", asked) : undefined,
  );
  return (
    <main class="page question" aria-busy={answer.loading}>
      <header>
        <h1>What changed, and is it more than noise?</h1>
        <Controls options={specs} params={params} />
      </header>
      <div class="controls sides">
        <RunChoice
          label="Before"
          runs={runs}
          value={before}
          set={(name) => change({ before: name })}
        />
        <button
          type="button"
          disabled={!before}
          onClick={() => change({ run: before, before: run.name })}
        >
          Swap
        </button>
        <RunChoice
          label="After"
          runs={runs}
          value={run.name}
          set={(name) => change({ run: name, before })}
        />
      </div>
      {listing && !before && (
        <p class="card calm">
          {others.length > 0
            ? "Choose the run to compare this one with."
            : "There is no other run to compare with. Record one, or drop a profile on this page."}
        </p>
      )}
      <Progress answer={answer} text="Comparing" />
      {answer.value && <Changes result={answer.value} params={params} />}
    </main>
  );
}
