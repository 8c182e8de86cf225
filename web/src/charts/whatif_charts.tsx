import { useMemo } from "preact/hooks";
import { linkTo, selectionOf } from "../address";
import type { Fields } from "../data/types";
import { countOf, formatShare, formatTime } from "../format";
import { linkToPlaces, placeOf } from "../timeline/links";
import { BACKDROP, COLOURS } from "./colours";
import { type BarRow, Bars, Card, Legend } from "./parts";
import type { ChartProps } from "./registry";
import { largestFirst, rowsIn, sumOf } from "./rows";

const MOST_NAMES = 8;
/** As many places as keep a link short enough to share. */
const MOST_PLACES = 20;

function timeBar(label: string, time: number, colour: string): BarRow {
  const value = formatTime(time);
  return { label, value, segments: [{ size: time, colour, tip: [label, value] }] };
}

export function PredictionChart({ result, options }: ChartProps) {
  const [prediction] = rowsIn(result, "prediction");
  const [recorded = 0, before = 0, after = 0] = ["recorded", "before", "after"].map((name) =>
    Number(prediction?.[`${name}_us`] ?? 0),
  );
  const isAsked =
    Boolean(options.match) || Object.keys(options).some((name) => !(name in selectionOf(options)));
  if (!(before > 0)) return null;
  const rows = [
    timeBar("Recorded", recorded, COLOURS.other),
    timeBar("Replayed unchanged", before, COLOURS.device_compute),
  ];
  if (isAsked) {
    const bar = timeBar("With the change", after, COLOURS.copy);
    const saved = `${formatTime(before - after)}, ${formatShare(1 - after / before)}`;
    const saving = { size: before - after, colour: BACKDROP, tip: ["Saved", saved] as const };
    rows.push({ ...bar, segments: [...bar.segments, saving] });
  }
  return (
    <Card title="Before and after">
      <Bars rows={rows} full={Math.max(recorded, before, after)} />
    </Card>
  );
}

const SIDES = [
  { side: "device", label: "On the device", colour: COLOURS.device_compute },
  { side: "host", label: "On the host", colour: COLOURS.host },
];

/** A bar for some of the path's rows, split by side. */
function pathBar(label: string, rows: readonly Fields[], href?: string): BarRow {
  const amount = (some: readonly Fields[]) =>
    `${formatTime(sumOf(some, "total_us"))} · ${formatShare(sumOf(some, "total_share"))}`;
  const segments = SIDES.map(({ side, label: where, colour }) => {
    const own = rows.filter((row) => row.side === side);
    return { size: sumOf(own, "total_us"), colour, tip: [label, where, amount(own)] as const };
  });
  return { label, href, segments, value: amount(rows) };
}

export function CriticalPathChart({ run, result }: ChartProps) {
  const path = useMemo(() => rowsIn(result, "critical_path"), [result]);
  const spans = useMemo(() => rowsIn(result, "critical_spans"), [result]);
  if (path.length === 0) return null;
  const linkToLongest = ({ name, side }: Fields) => {
    const own = spans
      .filter((span) => span.name === name && span.side === side)
      .map((span) => ({ ...span, length: Number(span.end_us) - Number(span.start_us) }));
    const places = largestFirst(own, "length")
      .slice(0, MOST_PLACES)
      .map((span) => placeOf(run, span));
    return places.length > 0 ? linkToPlaces(run, places) : undefined;
  };
  const rest = path.slice(MOST_NAMES);
  const rows = [
    pathBar("The whole path", path),
    ...path.slice(0, MOST_NAMES).map((row) => pathBar(`${row.name}`, [row], linkToLongest(row))),
    ...(rest.length > 0 ? [pathBar(countOf(rest.length, "other"), rest)] : []),
  ];
  const tools = spans.length > 0 && (
    <a href={linkTo("timeline", { path: "critical" })}>Show the path in the timeline</a>
  );
  return (
    <Card title="What the steps wait for" tools={tools}>
      <Bars rows={rows} full={sumOf(path, "total_us")} />
      <Legend keys={SIDES.filter(({ side }) => path.some((row) => row.side === side))} />
    </Card>
  );
}
