import { change, type Params, selectionOf } from "../address";
import { Progress, Warnings } from "../components/states";
import type { Result } from "../data/types";
import { clamp } from "../format";
import { useLoaded } from "../hooks";
import { DataTable } from "../table/data_table";
import { viewOf } from "../table/model";
import { askAbout } from "./questions";
import type { PageProps } from "./registry";
import { SQL_EXAMPLES } from "./sql_examples";

// A new query comes in its own order, whatever was done to the last one's rows.
const FRESH_TABLE = { "result.sort": "", "result.filter": "", "result.group": "" };

function Editor({ draft, submit }: { draft: string; submit(text: string): void }) {
  const setDraft = (text: string) => change({ draft: text || " " }, "replace");
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(draft);
  };
  return (
    <section class="card editor">
      <textarea
        aria-label="Query"
        placeholder="SELECT name, duration_us FROM events LIMIT 10"
        rows={clamp(draft.split("\n").length + 1, 5, 20)}
        spellcheck={false}
        value={draft === " " ? "" : draft}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <footer>
        <button type="button" class="primary" onClick={() => submit(draft)}>
          Run
        </button>
        <span class="quiet keys">
          <kbd>Ctrl + Enter</kbd>
        </span>
        <span class="quiet">Examples</span>
        {Object.entries(SQL_EXAMPLES).map(([title, text]) => (
          <button
            key={title}
            type="button"
            aria-pressed={draft === text}
            onClick={() => submit(text)}
          >
            {title}
          </button>
        ))}
      </footer>
    </section>
  );
}

function Rows({ result, params }: { result: Result; params: Params }) {
  const [table] = result.tables;
  const view = result.layout.find((block) => block.block === "table");
  return (
    <>
      <Warnings warnings={result.notes.warnings} />
      {table?.rows.length && view ? (
        <DataTable table={table} view={viewOf(table, view.columns, "Result")} params={params} />
      ) : (
        <p class="card calm">No rows.</p>
      )}
    </>
  );
}

export function SqlPage({ run, params }: PageProps) {
  const query = params.query ?? "";
  const asked = { ...selectionOf(params), query };
  const answer = useLoaded(JSON.stringify(asked), () =>
    query ? askAbout(run, "sql", asked) : undefined,
  );
  const submit = (text: string) => {
    // Back then leads to the last query, and not to the draft of this one.
    change({ draft: "" }, "replace");
    if (text.trim() === query) answer.retry();
    else change({ query: text.trim(), ...FRESH_TABLE });
  };
  return (
    <main class="page question" aria-busy={answer.loading}>
      <header>
        <h1>Anything else, as a SQLite query</h1>
      </header>
      <Editor draft={params.draft ?? query} submit={submit} />
      <Progress answer={answer} text="Running the query" />
      <div class="blocks">{answer.value && <Rows result={answer.value} params={params} />}</div>
    </main>
  );
}
