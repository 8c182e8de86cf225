import { barX, type PlotOptions, text } from "@observablehq/plot";
import { group } from "d3-array";
import { useCallback, useMemo } from "preact/hooks";
import { selectionOf } from "../address";
import type { Run } from "../data/source";
import type { Fields } from "../data/types";
import { countOf, formatTime } from "../format";
import { useLoaded } from "../hooks";
import { linkOfRow } from "../timeline/links";
import { BACKDROP, COLOURS } from "./colours";
import { Card, hostChoice, type Key, Legend } from "./parts";
import { AXIS, interactive, MARGINS, Plot, timeScale } from "./plot";
import type { ChartProps } from "./registry";
import { hostOf, mostOf, rowsIn } from "./rows";
import type { Tip } from "./tips";

const LANE_PIXELS = 28;
const NARROWEST_PIXELS = 2;
/** Steps that start closer together than this share a box. */
const STEP_PIXELS = 6;

const endOf = (row: Fields) => Number(row.start_us) + Number(row.duration_us);

function phaseOf({ phase }: Fields): Key {
  if (phase === "churn") return { label: "Churn: it keeps recurring", colour: COLOURS.compile };
  if (phase === "one_off") return { label: "A one-off", colour: COLOURS.input };
  return { label: "Warm-up", colour: COLOURS.host };
}

function laneOf({ kind }: Fields): string {
  return kind === "trace" ? "Tracing" : kind === "compile" ? "Compiling" : "Tuning";
}

function tipOf(row: Fields): Tip {
  const { op, name, shape, step, duration_us, candidates, winner } = row;
  const when = typeof step === "number" ? ` in step ${step}` : "";
  return [
    `${op ?? name}`,
    shape,
    `${laneOf(row)} for ${formatTime(Number(duration_us))}${when}`,
    typeof candidates === "number" &&
      `${countOf(candidates, "timed run")}${winner ? `; ${winner} won` : ""}`,
    phaseOf(row).label,
  ];
}

function lanesOf(events: readonly Fields[], steps: readonly Fields[]): string[] {
  return [...(steps.length > 0 ? ["Steps"] : []), ...new Set(events.map(laneOf))];
}

function lanes(
  run: Run,
  pixels: number,
  events: readonly Fields[],
  steps: readonly Fields[],
): PlotOptions {
  const end = Math.max(mostOf([...events, ...steps], endOf), 1);
  const pixel = end / pixels;
  const boxes = group(steps, (step) => Math.floor(Number(step.start_us) / pixel / STEP_PIXELS));
  const named = steps.filter((s) => Number(s.duration_us) / pixel > 8 * `${s.step}`.length + 6);
  const linkOf = (row: Fields) => linkOfRow(run, row);
  return {
    marginTop: 0,
    x: timeScale(0, end, pixels / 120),
    y: { ...AXIS, type: "band", grid: false, domain: lanesOf(events, steps), padding: 0.2 },
    marks: [
      barX([...boxes.values()], {
        x1: ([first]) => first.start_us,
        x2: (some) => mostOf(some, endOf),
        y: () => "Steps",
        fill: BACKDROP,
        stroke: (some) => (some.length > 1 ? BACKDROP : "var(--surface)"),
      }),
      text(named, {
        x: "start_us",
        y: () => "Steps",
        text: (s) => `${s.step}`,
        textAnchor: "start",
        dx: 4,
      }),
      barX(events, {
        x1: "start_us",
        x2: (row) => Math.max(endOf(row), row.start_us + NARROWEST_PIXELS * pixel),
        y: laneOf,
        fill: (row) => phaseOf(row).colour,
        className: "points",
        ...interactive(events, tipOf, linkOf),
      }),
    ],
  };
}

function Lanes({
  run,
  events,
  steps,
}: {
  run: Run;
  events: readonly Fields[];
  steps: readonly Fields[];
}) {
  const draw = useCallback((pixels: number) => lanes(run, pixels, events, steps), [events, steps]);
  const height = lanesOf(events, steps).length * LANE_PIXELS + MARGINS.marginBottom;
  return <Plot label="Tuning, tracing and compiling over time" height={height} draw={draw} />;
}

export function ShapesChart({ run, result, options, params }: ChartProps) {
  const hosts = useMemo(
    () => group([...rowsIn(result, "episodes"), ...rowsIn(result, "compilations")], hostOf),
    [result],
  );
  const scope = selectionOf(options);
  const { value: steps } = useLoaded(JSON.stringify([scope, hosts.size]), async () =>
    group(hosts.size > 0 ? rowsIn(await run.result("steps", scope), "steps") : [], hostOf),
  );
  const { host, tools } = hostChoice([...hosts.keys()], params);
  const events = hosts.get(host);
  if (!events) return null;
  return (
    <Card title="When new shapes cost time" tools={tools}>
      <Lanes run={run} events={events} steps={steps?.get(host) ?? []} />
      <Legend keys={events.map(phaseOf)} />
    </Card>
  );
}
