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
  ignoresMatch?: boolean;
}

export interface Section {
  title: string;
  pages: readonly Page[];
}

/** An analysis that is not named here goes last under Time. */
const SECTIONS: Readonly<Record<string, readonly string[]>> = {
  Overview: ["overview", "info"],
  Timeline: ["timeline"],
  Time: ["steps", "model", "ops", "kernels", "roofline", "input", "shapes", "layout", "whatif"],
  Memory: ["memory", "placement"],
  Ranks: ["collectives"],
  Compare: ["diff"],
  SQL: ["sql"],
};

const TIMELINE = {
  name: "timeline",
  title: "Timeline",
  summary: "Every event",
  View: TimelinePage,
};

/** A report file has none of these. */
const SERVER_PAGES: readonly Page[] = [
  { name: "diff", title: "Compare", summary: "What changed since another run", View: DiffPage },
  { name: "sql", title: "SQL", summary: "Anything else, as a query", View: SqlPage },
];

export function sectionsFor(source: DataSource): Section[] {
  const all = [
    TIMELINE,
    ...source.registry.analyses.map(analysisPage),
    ...(source.server ? SERVER_PAGES : []),
  ];
  const others = all.filter(({ name }) => !Object.values(SECTIONS).flat().includes(name));
  return Object.entries(SECTIONS).map(([title, names]) => {
    const named = names.flatMap((name) => all.filter((page) => page.name === name));
    return { title, pages: title === "Time" ? [...named, ...others] : named };
  });
}
