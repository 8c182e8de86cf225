import { group } from "d3-array";
import { useMemo } from "preact/hooks";
import { change } from "../address";
import { Choice } from "../components/controls";
import type { Fields } from "../data/types";
import { countOf, formatBytes, formatCount, formatTime } from "../format";
import { linkToOp } from "../timeline/links";
import { COLOURS } from "./colours";
import { type Level, MemoryCurve } from "./memory_curve";
import { type BarRow, Bars, Card } from "./parts";
import type { ChartProps } from "./registry";
import { largestFirst, namer, rowsIn, sumOf } from "./rows";

const MOST_HOLDINGS = 6;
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
}

function Holdings({ title, rows, isLowerBound }: HoldingsProps) {
  const sorted = largestFirst(rows, "allocated_bytes");
  const bars = sorted.slice(0, MOST_HOLDINGS).map((row): BarRow => {
    const { op, shape, count, category } = row;
    const times = Number(count) > 1 && `× ${formatCount(Number(count))}`;
    const role = category !== "unknown" && `${category}:`;
    const label = [role, op ?? "(no op)", shape, times].filter(Boolean).join(" ");
    return { ...holdingBar(label, [row], COLOURS.device_compute), href: linkToOp(op) };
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

export function MemoryChart({ run, result, options, params }: ChartProps) {
  const { allocators, nameOf, usages } = useMemo(() => {
    const allocators = rowsIn(result, "allocators");
    const nameOf = namer(allocators, "allocator");
    return { allocators, nameOf, usages: group(rowsIn(result, "usage"), nameOf) };
  }, [result]);
  const names = [...usages.keys()];
  const name = names.find((each) => each === params.allocator) ?? names[0];
  const allocator = allocators.find((each) => nameOf(each) === name);
  const usage = usages.get(name ?? "");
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
      {names.length > 1 ? (
        <Choice
          label="Allocator"
          names={names}
          chosen={name}
          choose={(allocator) => change({ allocator })}
        />
      ) : (
        <span class="quiet">{name}</span>
      )}
    </>
  );
  const alive = rowsIn(result, chosen === undefined ? "at_peak" : "at_time");
  return (
    <Card title="Use over time" tools={tools}>
      <MemoryCurve
        {...{ usage, peak, chosen }}
        capacity={Number(allocator.capacity_bytes)}
        choose={run.get && choose}
      />
      <Holdings
        title={`Alive at ${chosen === undefined ? "the peak" : formatTime(chosen)}`}
        isLowerBound={Boolean(allocator.lower_bound)}
        rows={alive.filter((row) => nameOf(row) === name)}
      />
    </Card>
  );
}
