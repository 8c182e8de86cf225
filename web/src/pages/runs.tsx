import { useMemo } from "preact/hooks";
import { linkTo, type Params } from "../address";
import { Warnings } from "../components/states";
import type { GraphInfo, Listing, RunInfo, Table } from "../data/types";
import { formatBytes } from "../format";
import { DataTable } from "../table/data_table";
import { viewOf } from "../table/model";

interface Props {
  listing: Listing;
  params: Params;
  upload(files: readonly File[]): void;
}

// Sweden writes dates as ISO 8601 does, which sorts as text.
const date = (us: number) => new Date(us / 1000).toLocaleString("sv-SE");

function graphsTable(graphs: readonly GraphInfo[]): Table {
  return {
    name: "graphs",
    summary: "Graphs, whose layout transposes can be predicted",
    columns: [
      { name: "graph", unit: "text", meaning: "Its file" },
      { name: "saved", unit: "text", meaning: "In your time zone" },
      { name: "format", unit: "text", meaning: "What kind of file it is" },
      { name: "bytes", unit: "bytes", meaning: "Its size" },
    ],
    rows: graphs.map((each) => [each.graph, date(each.saved_us), each.format, each.bytes]),
  };
}

function viewOfAll(table: Table) {
  const columns = table.columns.map(({ name }) => ({
    name,
    heading: name === "bytes" ? "size" : name,
    show: "always" as const,
  }));
  return viewOf(table, columns);
}

const MISSING_RANKS = {
  name: "missing ranks",
  unit: "count",
  meaning: "The ranks of its job that it has no file for",
} as const;

function runsTable(runs: readonly RunInfo[]): Table {
  const lacksRanks = runs.some((run) => run.missing_ranks > 0);
  return {
    name: "runs",
    summary: "Runs",
    columns: [
      { name: "run", unit: "text", meaning: "Its name, as --run takes it" },
      { name: "recorded", unit: "text", meaning: "In your time zone" },
      { name: "format", unit: "text", meaning: "That of its first file" },
      { name: "hosts", unit: "count", meaning: "Its hosts or ranks" },
      { name: "files", unit: "count", meaning: "How many files it has" },
      { name: "bytes", unit: "bytes", meaning: "Their summed size" },
      ...(lacksRanks ? [MISSING_RANKS] : []),
    ],
    rows: runs.map((r) => [
      r.run,
      date(r.recorded_us),
      r.format,
      r.participants,
      r.files,
      r.bytes,
      ...(lacksRanks ? [r.missing_ranks] : []),
    ]),
  };
}

function NoRuns({ listing }: { listing: Listing }) {
  const folder = JSON.stringify(listing.path || "logs");
  return (
    <section class="card">
      <h2>No profile yet</h2>
      {listing.passed_over.map((reason) => (
        <p key={reason} class="quiet">
          {reason}
        </p>
      ))}
      <p>
        {listing.path
          ? "Record one, and it will appear here when the profiler stops:"
          : "Drop one here, or record one and start opscope serve with its folder:"}
      </p>
      <pre>
        {`with tf.profiler.experimental.Profile(${folder}): ...
with jax.profiler.trace(${folder}): ...
with torch.profiler.profile(on_trace_ready=torch.profiler.tensorboard_trace_handler(${folder})): ...`}
      </pre>
    </section>
  );
}

export function RunsPage({ listing, params, upload }: Props) {
  const { runs, graphs } = listing.found.tables;
  const table = useMemo(() => runsTable(runs), [runs]);
  const ofGraphs = useMemo(() => graphsTable(graphs), [graphs]);
  return (
    <main class="page">
      <header>
        <h1>{listing.path ? `Profiles in ${listing.path}` : "Profiles"}</h1>
      </header>
      <div class="blocks">
        <Warnings warnings={listing.found.warnings} />
        {listing.unfinished.map((path) => (
          <p key={path} class="card calm" role="status">
            {path} is still being written. It will appear when it is whole.
          </p>
        ))}
        {runs.length > 0 && (
          <DataTable
            table={table}
            view={viewOfAll(table)}
            params={params}
            link={(row) => linkTo("overview", { run: `${row.run}` })}
          />
        )}
        {graphs.length > 0 && (
          <DataTable
            table={ofGraphs}
            view={viewOfAll(ofGraphs)}
            params={params}
            link={(row) => linkTo("layout", { run: `${row.graph}` })}
          />
        )}
        {runs.length === 0 && <NoRuns listing={listing} />}
        <label class="card chooser">
          <span>
            Drop a profile or a graph anywhere on this page, or choose one. It can be a zip or a
            tar, of up to {formatBytes(listing.most_upload_bytes)}.
          </span>
          <input
            type="file"
            multiple
            onChange={({ currentTarget }) => {
              upload([...(currentTarget.files ?? [])]);
              currentTarget.value = "";
            }}
          />
        </label>
      </div>
    </main>
  );
}
