import type { Params } from "../address";
import { type EmbeddedData, embeddedTimeline } from "./embedded_timeline";
import type { DataSource, Run } from "./source";
import type { Registry, Result, RunOutline } from "./types";

/** As src/app/server/html_report.cc writes it. A result that failed is its message. */
interface Report {
  run: string;
  filters: Params;
  registry: Registry;
  outline: RunOutline;
  results: Readonly<Record<string, Result | string>>;
  timeline: EmbeddedData;
}

function unpack(base64: string): Promise<Report> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

function resultIn(report: Report, name: string, options: Params): Result {
  const specs = report.registry.analyses.find((each) => each.name === name)?.options ?? [];
  const chosen = specs
    .filter((spec) => (options[spec.name] ?? spec.default) !== spec.default)
    .map((spec) => `&${spec.name}=${options[spec.name]}`);
  const result =
    report.results[name + chosen.join("")] ??
    "This file does not hold that answer.\nOpen the profile with opscope serve to ask it.";
  if (typeof result === "string") throw new Error(result);
  return result;
}

export async function embeddedSource(base64: string): Promise<DataSource> {
  const report = await unpack(base64).catch(() => {
    throw new Error("This file is damaged.\nWrite it again with opscope report --html.");
  });
  const run: Run = {
    name: report.run,
    version: "",
    outline: report.outline,
    result: async (name, options) => resultIn(report, name, options),
    timeline: embeddedTimeline(report.timeline),
  };
  return {
    registry: report.registry,
    fixed: { run: report.run, filters: report.filters },
    open: async () => run,
  };
}
