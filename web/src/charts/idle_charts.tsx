import { group } from "d3-array";
import type { Fields } from "../data/types";
import { formatShare, formatTime } from "../format";
import { useLoaded } from "../hooks";
import { BACKDROP, COLOURS } from "./colours";
import { type BarRow, Bars, Card, type Key, Legend } from "./parts";
import type { ChartProps } from "./registry";
import { mostOf, namer, rowsIn, sumOf } from "./rows";

/** In the order in which they stack. A cause that is also a part of a step has that part's hue. */
const CAUSES = new Map([
  ["input", COLOURS.input],
  ["compile", COLOURS.compile],
  ["autotune", "#ee8866"],
  ["communication", COLOURS.communication],
  ["latency", "#f2b8b5"],
  ["copy", COLOURS.copy],
  ["sync", "#ab9cdc"],
  ["eager", "#e6d06a"],
  ["launch", COLOURS.host],
  ["host_op", "#b2c34c"],
  ["runtime", "#8fd0c1"],
  ["python", "#c9a27e"],
  ["other", COLOURS.other],
]);

const causeKey = ({ cause }: Fields): Key => ({
  label: `${cause}`,
  colour: CAUSES.get(`${cause}`) ?? COLOURS.other,
});

export function IdleChart({ result }: ChartProps) {
  const order = [...CAUSES.keys()];
  const idle = rowsIn(result, "idle");
  if (idle.length === 0) return null;
  const inOrder = (rows: readonly Fields[]) =>
    rows.toSorted((a, b) => order.indexOf(`${a.cause}`) - order.indexOf(`${b.cause}`));
  const rows = [...group(idle, namer(idle, "device"))].map(([label, causes]): BarRow => {
    const share = sumOf(causes, "total_share");
    const segments = inOrder(causes).map((row) => ({
      size: Number(row.total_share),
      colour: causeKey(row).colour,
      text: `${row.cause}`,
      tip: [
        `${row.cause}: ${formatTime(Number(row.total_us))}, ${formatShare(Number(row.total_share))} of the steps`,
        `The host was ${row.meaning}`,
      ] as const,
    }));
    const tip = [`Working: ${formatShare(1 - share)} of the steps`] as const;
    return {
      label,
      segments: [...segments, { size: 1 - share, colour: BACKDROP, tip }],
      value: `${formatShare(share)} idle`,
    };
  });
  return (
    <Card title="Idle time by cause">
      <Bars rows={rows} full={1} />
      <Legend keys={[...inOrder(idle).map(causeKey), { label: "working", colour: BACKDROP }]} />
    </Card>
  );
}

/** Each is a column of `ranks` less the next, which it includes. */
const RANK_PARTS = [
  { label: "Outside collectives", colour: BACKDROP, column: "step_us" },
  { label: "Collectives beside compute", colour: "#e8c3d8", column: "communication_us" },
  { label: "Exposed collectives", colour: COLOURS.communication, column: "exposed_us" },
  { label: "Waiting for a later rank", colour: "#882255", column: "waiting_us" },
];

export function RanksChart({ run, options }: ChartProps) {
  const { value: ranks = [] } = useLoaded(JSON.stringify(options), async () =>
    rowsIn(await run.result("steps", options), "ranks"),
  );
  if (ranks.length === 0) return null;
  const nameOf = namer(ranks, "device");
  const rows = ranks.map((rank): BarRow => {
    const times = RANK_PARTS.map(({ column }) => Number(rank[column]));
    const segments = RANK_PARTS.map(({ label, colour }, i) => {
      const size = (times[i] ?? 0) - (times[i + 1] ?? 0);
      return { size, colour, tip: [label, formatTime(size)] as const };
    });
    const holdsUp = Number(rank.holding_up_us);
    return {
      label: nameOf(rank),
      segments: segments.toReversed(),
      value: holdsUp > 0 ? `holds others up for ${formatTime(holdsUp)}` : "holds no one up",
    };
  });
  return (
    <Card title="Each rank's mean step">
      <Bars rows={rows} full={mostOf(ranks, (rank) => Number(rank.step_us))} />
      <Legend keys={RANK_PARTS.toReversed()} />
    </Card>
  );
}
