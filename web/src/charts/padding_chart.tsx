import { useMemo } from "preact/hooks";
import { linkTo } from "../address";
import type { Fields } from "../data/types";
import { countOf, formatInstant, formatShare, formatTime, roundStep } from "../format";
import { useSize } from "../hooks";
import { type Area, Axes } from "./axes";
import { COLOURS } from "./colours";
import { Card, Legend, type Tip, useTips } from "./parts";
import type { ChartProps } from "./registry";
import { mostOf, rowsIn } from "./rows";

const HEIGHT_PIXELS = 220;
const WIDEST_COLUMN_PIXELS = 56;
const LABEL_PIXELS = 22;
const TICKS_UP = 6;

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

interface ColumnsProps {
  plans: readonly Fields[];
  linkOf(plan: Fields): string | undefined;
}

function Columns({ plans, linkOf }: ColumnsProps) {
  const [box, { width }] = useSize<HTMLDivElement>();
  const { tooltip, tipped } = useTips();
  const left = 68;
  const pitch = Math.min(Math.max(width - left, 1) / plans.length, WIDEST_COLUMN_PIXELS);
  const area: Area = { left, top: 18, right: left + pitch * plans.length, bottom: HEIGHT_PIXELS };
  const most = Math.max(
    mostOf(plans, ({ total_us }) => Number(total_us)),
    1,
  );
  const step = roundStep(most / TICKS_UP);
  const pixels = (time: unknown) => (Number(time) / most) * (area.bottom - area.top);
  const up = Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => ({
    at: area.bottom - pixels(i * step),
    label: formatInstant(i * step, step, most),
  }));
  const column = (plan: Fields, i: number) => {
    const middle = left + (i + 0.5) * pitch;
    let top = area.bottom;
    return (
      <a key={plan.buckets} href={linkOf(plan)} tabindex={0} {...tipped(tipOf(plan))}>
        <rect x={middle - pitch / 2} width={pitch} height={area.bottom} fill="transparent" />
        {PARTS.map(({ column, colour }) => {
          const height = pixels(plan[column]);
          top -= height;
          const place = { x: middle - 0.4 * pitch, y: top, width: 0.8 * pitch, height };
          return <rect key={column} class="point" {...place} fill={colour} />;
        })}
        {plan.chosen && (
          <g class="peak">
            <text x={middle} y={top - 6} text-anchor="middle">
              ▼ plan
            </text>
          </g>
        )}
        {i % Math.ceil(LABEL_PIXELS / pitch) === 0 && (
          <text x={middle} y={area.bottom + 15} text-anchor="middle">
            {plan.buckets}
          </text>
        )}
      </a>
    );
  };
  return (
    <div ref={box}>
      <svg
        width={width}
        height={HEIGHT_PIXELS + 22}
        aria-label="The cost of each number of buckets"
      >
        <Axes area={area} across={[]} up={up}>
          <text x={left - 6} y={area.bottom + 15} text-anchor="end">
            buckets
          </text>
        </Axes>
        {plans.map(column)}
      </svg>
      {tooltip}
    </div>
  );
}

export function PaddingChart({ run, result, params }: ChartProps) {
  const plans = useMemo(() => rowsIn(result, "tradeoff"), [result]);
  if (plans.length < 2) return null;
  // A report file holds only the plan that it was written with.
  const linkOf = ({ buckets }: Fields) =>
    run.get && linkTo("shapes", { ...params, buckets: `${buckets}` });
  return (
    <Card
      title="What each number of buckets costs over the run"
      tools={run.get && <span class="quiet">click a column for its plan</span>}
    >
      <Columns {...{ plans, linkOf }} />
      <Legend keys={PARTS} />
    </Card>
  );
}
