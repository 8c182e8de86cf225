import { currentAddress, linkTo } from "../address";
import type { Run } from "../data/source";
import type { Evidence, Finding, Registry } from "../data/types";
import { formatBytes, formatShare, formatTime } from "../format";
import { linkToPlaces } from "../timeline/links";
import { Prose, pageOfAnalysis } from "./prose";

function costOf({ cost_us, cost_per, cost_share, cost_bytes, estimated }: Finding): string {
  const amounts = [
    cost_us !== null && `${formatTime(cost_us)}${cost_per === "step" ? " a step" : ""}`,
    cost_share !== null && formatShare(cost_share),
    cost_bytes !== null && formatBytes(cost_bytes),
  ].filter(Boolean);
  return amounts.length > 0 ? `${estimated ? "about " : ""}${amounts.join(" · ")}` : "";
}

/** On the page that is open, its options stay as they are. */
function linkToTable(page: string, table: string): string {
  const open = currentAddress();
  return linkTo(page, { ...(open.page === page && open.params), table });
}

interface Context {
  registry: Registry;
  /** A graph has none, and so no timeline. */
  run?: Run;
}

function EvidenceItem({ evidence, registry, run }: Context & { evidence: Evidence }) {
  const { text, table, start_us, end_us } = evidence;
  // The last analysis to have a table is its home; the report only repeats it.
  const home = registry.analyses.findLast((each) => each.tables.some(({ name }) => name === table));
  return (
    <li>
      {text}{" "}
      {run && start_us !== null && end_us !== null && (
        <a href={linkToPlaces(run, [{ ...evidence, start_us, end_us }])}>Show in the timeline</a>
      )}{" "}
      {table && home && <a href={linkToTable(pageOfAnalysis(home.name), table)}>Show the table</a>}
    </li>
  );
}

export function FindingCard({ finding, registry, run }: Context & { finding: Finding }) {
  const more = registry.analyses.find((each) => each.name === finding.command);
  return (
    <article class={`card finding ${finding.severity}`}>
      <header>
        <span class="severity">{finding.severity}</span>
        <h2>{finding.title}</h2>
        <span class="cost" title="What the fix could save">
          {costOf(finding)}
        </span>
      </header>
      <ul>
        {finding.evidence.map((evidence) => (
          <EvidenceItem key={evidence.text} {...{ evidence, registry, run }} />
        ))}
      </ul>
      <div class="fix">
        <h3>Fix</h3>
        <div>
          <Prose text={finding.fix} />
        </div>
      </div>
      {more && <a href={linkTo(pageOfAnalysis(more.name))}>More: {more.summary}</a>}
    </article>
  );
}
