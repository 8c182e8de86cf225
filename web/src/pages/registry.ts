import type { FunctionComponent } from "preact";
import type { Params } from "../address";
import type { DataSource, Run } from "../data/source";
import type { Listing } from "../data/types";
import { TimelinePage } from "../timeline/page";
import { analysisPage } from "./analysis";
import { DiffPage } from "./diff";
import { SqlPage } from "./sql";

export interface PageProps {
  source: DataSource;
  run: Run;
  /** From the address. Set them with `change`. */
  params: Params;
  /** What the server holds. A report file has none. */
  listing?: Listing;
}

export interface Page {
  name: string;
  title: string;
  summary: string;
  View: FunctionComponent<PageProps>;
  /** It is left out of a report file. */
  needsServer?: boolean;
}

/** Pages that are not an analysis's. Each analysis in the registry gets one after the first. */
const OWN_PAGES: readonly Page[] = [
  { name: "timeline", title: "Timeline", summary: "Every event", View: TimelinePage },
  {
    name: "diff",
    title: "Diff",
    summary: "What changed since another run",
    View: DiffPage,
    needsServer: true,
  },
  {
    name: "sql",
    title: "SQL",
    summary: "Anything else, as a query",
    View: SqlPage,
    needsServer: true,
  },
];

export function pagesFor(source: DataSource): Page[] {
  const all = source.registry.analyses.map(analysisPage);
  const named = (name: string) => all.filter((page) => page.name === name);
  const rest = all.filter(({ name }) => name !== "overview" && name !== "info");
  return [
    ...named("overview"),
    ...OWN_PAGES.slice(0, 1),
    ...rest,
    ...OWN_PAGES.slice(1),
    ...named("info"),
  ].filter((page) => source.server || !page.needsServer);
}
