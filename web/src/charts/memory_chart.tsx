import { group } from "d3-array";
import { useMemo } from "preact/hooks";
import { change } from "../address";
import type { Fields } from "../data/types";
import { countOf, formatBytes, formatCount, formatTime } from "../format";
import { hasTimeline, linkToEventsOf } from "../timeline/links";
import { COLOURS } from "./colours";
import { colourOfRole, type Level, MemoryCurve } from "./memory_curve";
import { type BarRow, Bars, Card } from "./parts";
import type { ChartProps } from "./registry";
import { largestFirst, namer, rowsIn, sumOf } from "./rows";

const MOST_HOLDINGS = 6;
const MOST_STACKS = 3;
const MICROSECONDS = { ns: 1e-3, us: 1, µs: 1, ms: 1e3, s: 1e6, m: 6e7, min: 6e7, h: 3.6e9 };

/** As the option `at` is read, which has already accepted it. */
function parseInstant(text: string): number {
  const unit = Object.entries(MICROSECONDS).find(([name]) => text.trim().endsWith(name));
  return Number.parseFloat(text) * (unit?.[1] ?? 1);
}

function holdingBar(label: string, rows: readonly Fields[], colour: string): BarRow {
  const size = sumOf(rows, "allocated_bytes");
  const value = formatBytes(size);
  return { label, value, segments: [{ size, colour, tip: [label, value] }] };
}

interface HoldingsProps {
  title: string;
  rows: readonly Fields[];
  isLowerBound: boolean;
  hasEvents: boolean;
}

function Holdings({ title, rows, isLowerBound, hasEvents }: HoldingsProps) {
  const sorted = largestFirst(rows, "allocated_bytes");
  const bars = sorted.slice(0, MOST_HOLDINGS).map((row): BarRow => {
    const { op, shape, count, category, source } = row;
    const times = Number(count) > 1 && `× ${formatCount(Number(count))}`;
    const role = category !== "unknown" && `${category}:`;
    const label = [role, op ?? "(no op)", shape, times, source].filter(Boolean).join(" ");
    return {
      ...holdingBar(label, [row], colourOfRole(`${category}`)),
      href: hasEvents ? linkToEventsOf(row) : undefined,
    };
  });
  const rest = sorted.slice(MOST_HOLDINGS);
  if (rest.length > 0) bars.push(holdingBar(countOf(rest.length, "other"), rest, COLOURS.other));
  const total = sumOf(rows, "allocated_bytes");
  return (
    <>
      <h3 aria-live="polite">
        {title}: {formatBytes(total)}
        {isLowerBound && " or more"}
      </h3>
      <Bars rows={bars} full={total} />
    </>
  );
}

export function MemoryChart({ run, result, options }: ChartProps) {
  const { allocators, nameOf, usages } = useMemo(() => {
    const allocators = rowsIn(result, "allocators");
    const nameOf = namer(allocators, "allocator");
    return { allocators, nameOf, usages: group(rowsIn(result, "usage"), nameOf) };
  }, [result]);
  const isAsked = ({ allocator, rank, host }: Fields) =>
    [allocator, `${allocator}@${rank ?? host}`].includes(options.allocator ?? "");
  const allocator = allocators.find(isAsked) ?? allocators[0];
  const name = allocator && nameOf(allocator);
  const usage = usages.get(name ?? "");
  const own = (table: string) => rowsIn(result, table).filter((row) => nameOf(row) === name);
  const roles = useMemo(() => own("categories"), [result, name]);
  if (!allocator || !usage) return null;

  const peak = { time: Number(allocator.peak_at_us), bytes: Number(allocator.peak_bytes) };
  const chosen = options.at ? parseInstant(options.at) : undefined;
  // Rounded up, so that the allocation which was pointed at has been made.
  const choose = ({ time, bytes }: Level, mode?: "replace") => {
    const isPeak = time === peak.time && bytes === peak.bytes;
    change({ at: isPeak ? "" : `${Math.ceil(time * 1000) / 1000}us` }, mode);
  };
  const tools = (
    <>
      {chosen !== undefined && (
        <button type="button" onClick={() => change({ at: "" })}>
          Back to the peak
        </button>
      )}
      <span class="quiet">{name}</span>
    </>
  );
  const stacks = own(chosen === undefined ? "peak_stacks" : "stacks_at_time").filter(
    ({ stack }) => stack,
  );
  return (
    <Card title="Use over time" tools={tools}>
      <MemoryCurve
        {...{ usage, roles, peak, chosen }}
        capacity={Number(allocator.capacity_bytes)}
        choose={run.get && choose}
      />
      <Holdings
        title={`Alive at ${chosen === undefined ? "the peak" : formatTime(chosen)}`}
        hasEvents={hasTimeline(run)}
        isLowerBound={Boolean(allocator.lower_bound)}
        rows={own(chosen === undefined ? "at_peak" : "at_time")}
      />
      {largestFirst(stacks, "bytes")
        .slice(0, MOST_STACKS)
        .map(({ stack, category, bytes }) => (
          <details key={`${stack} ${category}`}>
            <summary>
              {formatBytes(Number(bytes))} of {category} from {`${stack}`.split(" < ")[0]}
            </summary>
            <pre>{`${stack}`.replaceAll(" < ", "\n")}</pre>
          </details>
        ))}
    </Card>
  );
}
