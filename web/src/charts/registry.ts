import type { FunctionComponent } from "preact";
import type { Params } from "../address";
import type { Run } from "../data/source";
import type { Result } from "../data/types";
import { FlameGraph } from "./flame_graph";
import { StepChart } from "./step_chart";

export interface ChartProps {
  run: Run;
  /** The page's result, and the options and filters that it was asked with. */
  result: Result;
  options: Params;
  /** The address. Setting an option there, with `change`, asks the analysis again. */
  params: Params;
}

/** What is drawn above each analysis's tables. */
export const CHARTS: Readonly<Record<string, readonly FunctionComponent<ChartProps>[]>> = {
  report: [StepChart],
  steps: [StepChart],
  ops: [FlameGraph],
};
