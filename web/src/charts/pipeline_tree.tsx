import type { Fields } from "../data/types";
import { countOf, formatShare, formatTime } from "../format";
import { linkToEventsOf } from "../timeline/links";
import { COLOURS } from "./colours";
import { type BarRow, Bars, Card, Legend } from "./parts";
import type { ChartProps } from "./registry";
import { mostOf, rowsIn } from "./rows";

/** For each level above a stage, the piece of the tree's lines that is beside it. */
function branchesOf(stages: readonly Fields[], index: number): string[] {
  const depth = Number(stages[index]?.depth);
  const below = stages.slice(index + 1).map((stage) => Number(stage.depth));
  return Array.from({ length: depth }, (_, i) => {
    const goesOn = below.find((other) => other <= i + 1) === i + 1;
    return `branch${goesOn ? " through" : ""}${i + 1 === depth ? " turn" : ""}`;
  });
}

const WAITING = { label: "The model stood waiting for this stage", colour: COLOURS.input };
const BOTTLENECK = { label: "The bottleneck: it blocks most", colour: COLOURS.compile };

export function PipelineTree({ result }: ChartProps) {
  const stages = rowsIn(result, "stages");
  if (stages.length === 0) return null;
  const keyOf = (stage: Fields) => (stage.bottleneck ? BOTTLENECK : WAITING);
  const rows = stages.map((stage, index): BarRow => {
    const size = Number(stage.blocking_us);
    const share = `${formatShare(Number(stage.blocking_share))} of the steps`;
    const tip = [
      `${stage.name}`,
      `Blocks for ${formatTime(size)}, ${share}`,
      `Works for ${formatTime(Number(stage.self_us))}, on all threads`,
      typeof stage.count === "number" && countOf(stage.count, "element"),
    ] as const;
    return {
      label: `${stage.stage}`,
      href: linkToEventsOf(stage),
      lead: branchesOf(stages, index).map((kind, i) => <span key={`${i}`} class={kind} />),
      badge: stage.bottleneck ? "bottleneck" : undefined,
      segments: [{ size, colour: keyOf(stage).colour, tip }],
      value: size > 0 ? `${formatTime(size)} · ${formatShare(Number(stage.blocking_share))}` : "0",
    };
  });
  // Against the steps, so that a healthy pipeline's bars stay short.
  const steps = mostOf(stages, (s) => Number(s.blocking_us) / Number(s.blocking_share) || 0);
  return (
    <Card
      title="Where the pipeline blocks"
      tools={<span class="quiet">each stage draws on those under it; a full bar is all steps</span>}
    >
      <Bars rows={rows} full={steps} />
      <Legend keys={stages.map(keyOf)} />
    </Card>
  );
}
