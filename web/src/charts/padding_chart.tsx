import { text } from "@observablehq/plot";
import { useCallback, useMemo } from "preact/hooks";
import { linkTo } from "../address";
import type { Fields } from "../data/types";
import { countOf, formatShare, formatTime } from "../format";
import { COLOURS } from "./colours";
import { columns } from "./columns";
import { Card, Legend } from "./parts";
import { LABEL, Plot } from "./plot";
import type { ChartProps } from "./registry";
import { rowsIn } from "./rows";
import type { Tip } from "./tips";

/** From the bottom of a column up. */
const PARTS = [
  { column: "warm_up_us", label: "Warming up each bucket", colour: COLOURS.host },
  { column: "padding_us", label: "Work on padding", colour: COLOURS.other },
];

function tipOf({ buckets, chosen, padding_share, padding_us, warm_up_us, total_us }: Fields): Tip {
  return [
    `${countOf(Number(buckets), "bucket")}: ${formatTime(Number(total_us))} over the run`,
    `Padding is ${formatShare(Number(padding_share))} of the work: ${formatTime(Number(padding_us))}`,
    `Warm-up: ${formatTime(Number(warm_up_us))}`,
    chosen && "This is the plan.",
  ];
}

function markPlan(plans: readonly Fields[]) {
  const place = { x: (_: Fields, i: number) => i, y: "total_us", dy: -10 };
  return text(plans, { ...LABEL, ...place, filter: "chosen", text: () => "▼ plan" });
}

export function PaddingChart({ run, result, params }: ChartProps) {
  const plans = useMemo(() => rowsIn(result, "tradeoff"), [result]);
  const draw = useCallback(
    (pixels: number) =>
      columns(pixels, {
        rows: plans,
        name: "buckets",
        total: "total_us",
        parts: PARTS,
        tipOf,
        // A report file holds only the plan that it was written with.
        linkOf: run.get && ((plan) => linkTo("shapes", { ...params, buckets: `${plan.buckets}` })),
        notes: markPlan,
      }),
    [plans, run.get, params],
  );
  if (plans.length < 2) return null;
  return (
    <Card
      title="What each number of buckets costs over the run"
      tools={run.get && <span class="quiet">click a column for its plan</span>}
    >
      <Plot label="The cost of each number of buckets" height={260} draw={draw} />
      <Legend keys={PARTS} />
    </Card>
  );
}
