// What the pages that only a server can answer have in common.
import type { Params } from "../address";
import type { Run } from "../data/source";
import type { Option, Result } from "../data/types";

/** Those of the address's values that are for these options. */
export function valuesOf(options: readonly Option[], params: Params): Params {
  return Object.fromEntries(
    Object.entries(params).filter(([key]) => options.some(({ name }) => name === key)),
  );
}

export function askAbout(run: Run, question: "sql" | "diff", params: Params): Promise<Result> {
  if (!run.get) throw new Error("A report file cannot answer that.\nUse opscope serve.");
  return run.get(`internal/${question}`, params);
}
