import type { FunctionComponent } from "preact";
import type { Params } from "../address";
import type { Run } from "../data/source";
import type { Result } from "../data/types";
import { IdleChart, RanksChart } from "./idle_charts";
import { LayoutMap } from "./layout_map";
import { MemoryChart } from "./memory_chart";
import { PaddingChart } from "./padding_chart";
import { PipelineTree } from "./pipeline_tree";
import { PlacementChart } from "./placement_chart";
import { KindsChart, RooflineChart } from "./roofline_chart";
import { LayerIcicle, OpScopes, PythonFlames } from "./scope_charts";
import { ShapesChart } from "./shapes_chart";
import { StepChart } from "./step_chart";
import { WaitMap } from "./wait_map";
import { CriticalPathChart, PredictionChart } from "./whatif_charts";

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
  steps: [StepChart, IdleChart],
  model: [LayerIcicle, PythonFlames],
  ops: [OpScopes],
  collectives: [WaitMap, RanksChart],
  input: [PipelineTree],
  whatif: [PredictionChart, CriticalPathChart],
  roofline: [RooflineChart, KindsChart],
  memory: [MemoryChart],
  placement: [PlacementChart],
  layout: [LayoutMap],
  shapes: [ShapesChart, PaddingChart],
};
