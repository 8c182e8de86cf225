import { group } from "d3-array";
import { useMemo, useState } from "preact/hooks";
import type { Fields } from "../data/types";
import { countOf, formatBytes, formatCount, formatTime } from "../format";
import { linkToEventsOf } from "../timeline/links";
import { COLOURS } from "./colours";
import { Card, Legend } from "./parts";
import type { ChartProps } from "./registry";
import { rowsIn, sumOf } from "./rows";
import { type Tip, tipped } from "./tips";

/** Beyond this many regions, each is drawn small, so that a whole network fits a screen. */
const MOST_ROOMY_REGIONS = 8;

/** One transpose can lie on several edges. */
function transposesOf(crossings: readonly Fields[]): Fields[] {
  const edges = group(crossings, ({ transpose }) => transpose);
  return [...edges.values()].flatMap((same) => same.slice(0, 1));
}

function costOf(rows: readonly Fields[]): string {
  const isKnown = (column: string) => rows.every((row) => typeof row[column] === "number");
  const time = sumOf(rows, "total_us");
  if (isKnown("total_us")) return time > 0 ? formatTime(time) : "free";
  return isKnown("bytes") ? formatBytes(sumOf(rows, "bytes")) : "an unknown time";
}

function regionTip(region: Fields, entering: readonly Fields[], leaving: readonly Fields[]): Tip {
  const way = (name: string, rows: readonly Fields[]) =>
    rows.length > 0 && `${name}: ${countOf(rows.length, "transpose")}, ${costOf(rows)}`;
  return [
    `Region ${region.region}: ${countOf(Number(region.ops), "op")}, ${countOf(Number(region.convolutions), "convolution")}`,
    `From ${region.first_op}`,
    `To ${region.last_op}`,
    way("In", entering),
    way("Out", leaving),
    typeof region.ended_by === "string" && `Ended by ${region.ended_by}`,
  ];
}

/** `breaks` are of one type, and end one region. */
function breakTip(breaks: readonly Fields[]): Tip {
  const [first = {}] = breaks;
  const next = [...new Set(breaks.map((each) => each.next_region))].join(", ");
  return [
    `${first.op}${breaks.length > 1 ? ` and ${formatCount(breaks.length - 1)} more` : ""}`,
    `From region ${first.region} to ${next}: ${countOf(sumOf(breaks, "transposes"), "transpose")}, ${costOf(breaks)}`,
    `Not converted: ${first.reason}.`,
    first.instead,
    first.inferred && "Inferred from the order of launches.",
  ];
}

interface StretchProps {
  region: Fields;
  crossings: readonly Fields[];
  breaks: readonly Fields[];
  isLit: boolean;
  linkOf(row: Fields): string | undefined;
  /** Hears which regions the break under the pointer joins. */
  light(regions: readonly unknown[]): void;
}

/** A region, the transposes into and out of it, and the breaks that end it. */
function Stretch({ region, crossings, breaks, isLit, linkOf, light }: StretchProps) {
  const entering = transposesOf(crossings.filter(({ enters }) => enters));
  const leaving = transposesOf(crossings.filter(({ enters }) => !enters));
  const arrow = (sign: string, rows: readonly Fields[]) => (
    <span>
      {rows.length > 0 && `${sign}${rows.length}`}
      {rows.length > 0 && <span class="detail"> · {costOf(rows)}</span>}
    </span>
  );
  const kinds = [...group(breaks, ({ type, avoidable }) => `${type} ${avoidable}`).values()];
  return (
    <li style={{ flexGrow: Math.sqrt(Number(region.ops)) }}>
      <a
        class={isLit ? "region lit" : "region"}
        href={linkOf(region)}
        tabIndex={0}
        {...tipped(regionTip(region, entering, leaving))}
      >
        <strong>{region.region}:</strong> {countOf(Number(region.ops), "op")}
        <span class="detail">, {countOf(Number(region.convolutions), "conv")}</span>
      </a>
      <span class="crossings">
        {arrow("↑", entering)}
        {arrow("↓", leaving)}
      </span>
      <span class="breaks">
        {kinds.map((same) => {
          const [{ op, type, avoidable } = {}] = same;
          const joined = [region.region, ...same.map((each) => each.next_region)];
          return (
            <a
              key={op}
              class={avoidable ? "break avoidable" : "break"}
              href={linkOf(same[0] ?? {})}
              tabIndex={0}
              onPointerEnter={() => light(joined)}
              onPointerLeave={() => light([])}
              {...tipped(breakTip(same))}
            >
              {type ?? "unseen op"}
              {same.length > 1 && ` ×${same.length}`}
              <span class="detail"> → {[...new Set(joined.slice(1))].join(", ")}</span>
            </a>
          );
        })}
      </span>
    </li>
  );
}

export function LayoutMap({ result }: Pick<ChartProps, "result">) {
  const { regions, crossings, breaks } = useMemo(() => {
    const byRegion = (name: string) => group(rowsIn(result, name), ({ region }) => region);
    const regions = rowsIn(result, "regions");
    return { regions, crossings: byRegion("crossings"), breaks: byRegion("breaks") };
  }, [result]);
  const [lit, light] = useState<readonly unknown[]>([]);
  if (regions.length === 0) return null;
  // A graph has no timeline.
  const linkOf = rowsIn(result, "layout")[0]?.predicted ? () => undefined : linkToEventsOf;
  const keys = [
    {
      label: `A region that runs in ${regions[0]?.layout || "the fast layout"}`,
      colour: "#72a7db",
    },
    ...[...breaks.values()]
      .flat()
      .map(({ avoidable }) =>
        avoidable
          ? { label: "A break that can be avoided", colour: "#ee8866" }
          : { label: "A break that cannot be avoided", colour: COLOURS.other },
      ),
  ];
  return (
    <Card
      title="The network's regions and breaks"
      tools={<span class="quiet">in running order; ↑ and ↓ count the transposes in and out</span>}
    >
      <ol class={regions.length > MOST_ROOMY_REGIONS ? "network dense" : "network"}>
        {regions.map((region) => (
          <Stretch
            key={region.region}
            crossings={crossings.get(region.region) ?? []}
            breaks={breaks.get(region.region) ?? []}
            isLit={lit.includes(region.region)}
            {...{ region, linkOf, light }}
          />
        ))}
      </ol>
      <Legend keys={keys} />
    </Card>
  );
}
