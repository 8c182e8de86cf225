import { cell, type PlotOptions } from "@observablehq/plot";
import { useCallback, useMemo } from "preact/hooks";
import type { Fields } from "../data/types";
import { clamp, countOf, formatTime } from "../format";
import { linkOfRow } from "../timeline/links";
import { Card } from "./parts";
import { AXIS, interactive, Plot } from "./plot";
import type { ChartProps } from "./registry";
import { hostOf, mostOf, rowsIn } from "./rows";
import type { Tip } from "./tips";

const MOST_LABELS = 24;

const tipOf = (name: string, { count, waiting_us, kind }: Fields): Tip => [
  name,
  `Waits ${formatTime(Number(waiting_us))} in ${count === 1 ? `this ${kind}` : countOf(Number(count), "collective")}`,
];

export function WaitMap({ run, result }: ChartProps) {
  const cells = useMemo(() => rowsIn(result, "wait_map"), [result]);
  const hosts = new Set(cells.map(hostOf));
  const nameOf = (row: Fields) => (hosts.size > 1 ? hostOf(row) : `${row.device}`);
  const members = [...new Set(cells.map(nameOf))];
  const longest = mostOf(cells, (each) => Number(each.waiting_us));
  const draw = useCallback(
    (): PlotOptions => ({
      marginTop: 0,
      marginBottom: 36,
      x: {
        ...AXIS,
        grid: false,
        padding: 0,
        round: false,
        interval: 1,
        tickFormat: () => "",
        label: "collectives, in order",
        labelAnchor: "left",
      },
      y: {
        ...AXIS,
        grid: false,
        padding: 0.04,
        round: false,
        domain: members,
        ticks: members.filter((_, i) => i % Math.ceil(members.length / MOST_LABELS) === 0),
      },
      color: {
        type: "sqrt",
        domain: [0, longest || 1],
        range: ["#f4eef2", "#882255"],
        interpolate: "lab",
      },
      marks: [
        cell(cells, {
          x: "part",
          y: nameOf,
          fill: "waiting_us",
          shapeRendering: "crispEdges",
          ...interactive(
            cells,
            (row) => tipOf(nameOf(row), row),
            (row) => linkOfRow(run, row),
          ),
        }),
      ],
    }),
    [run, cells],
  );
  if (cells.length === 0) return null;
  return (
    <Card title="Who waits in which collective">
      <Plot
        label="Each rank's waiting in each collective"
        height={clamp(members.length * 22, 60, 480) + 36}
        draw={draw}
      />
      <p class="quiet">
        The darkest is a wait of {formatTime(longest)}. A pale cell among dark ones is the rank that
        came last.
      </p>
    </Card>
  );
}
