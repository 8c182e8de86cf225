import { group } from "d3-array";
import type { Fields } from "../data/types";
import { countOf, formatBytes, formatCount } from "../format";
import { colourOf } from "../palette";
import { COLOURS } from "./colours";
import { type BarRow, Bars, Card, type Segment } from "./parts";
import type { ChartProps } from "./registry";
import { largestFirst, mostOf, namer, rowsIn, sumOf } from "./rows";

/** A variable under this share of the fullest bar would be a sliver. */
const LEAST_SHARE = 0.004;

function segmentOf(variable: Fields): Segment {
  const { name, dtype, shape, shards, allocator, requested_bytes } = variable;
  const size = Number(variable.bytes);
  return {
    size,
    colour: colourOf(`${name}`),
    text: `${name}`,
    tip: [
      `${name}: ${formatBytes(size)}`,
      [dtype, shape, Number(shards) > 1 && `in ${shards} shards`].filter(Boolean).join(" "),
      typeof requested_bytes === "number" &&
        `${formatBytes(requested_bytes)} requested${allocator ? ` of ${allocator}` : ""}`,
    ],
  };
}

export function PlacementChart({ result }: ChartProps) {
  // As the table of devices counts them.
  const all = rowsIn(result, "variables").map(
    (row): Fields => ({ ...row, bytes: row.allocated_bytes ?? row.requested_bytes }),
  );
  const sized = all.filter(({ bytes }) => typeof bytes === "number");
  if (sized.length === 0) return null;
  const deviceOf = namer(sized, "device");
  const places = group(
    largestFirst(sized, "bytes"),
    (row) => `${deviceOf(row) || "Unknown device"}${row.memory ? `, ${row.memory} memory` : ""}`,
  );
  const full = mostOf([...places.values()], (own) => sumOf(own, "bytes"));
  const rows = [...places].map(([label, own]): BarRow => {
    const large = own.filter((row) => Number(row.bytes) >= full * LEAST_SHARE);
    const size = sumOf(own.slice(large.length), "bytes");
    const text = `${formatCount(own.length - large.length)} smaller`;
    const rest: Segment = { size, text, colour: COLOURS.other, tip: [text, formatBytes(size)] };
    return {
      label,
      segments: [...large.map(segmentOf), rest],
      value: `${formatBytes(sumOf(own, "bytes"))} in ${countOf(own.length, "variable")}`,
    };
  });
  return (
    <Card title="Variables by device and memory">
      <Bars rows={rows} full={full} />
      {sized.length < all.length && (
        <p class="quiet">
          Left out: {countOf(all.length - sized.length, "variable")} of unknown size.
        </p>
      )}
    </Card>
  );
}
