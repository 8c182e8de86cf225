import { useMemo } from "preact/hooks";
import type { Fields } from "../data/types";
import { countOf, formatCell, formatCount, formatShare, formatTime } from "../format";
import { useSize } from "../hooks";
import { linkToEvents } from "../timeline/links";
import { type Area, Axes } from "./axes";
import { COLOURS } from "./colours";
import { Card, type Key, Legend, type Tip, useTips } from "./parts";
import type { ChartProps } from "./registry";
import { groupBy, mostOf, rowsIn } from "./rows";

const HEIGHT = 380;
/** The table reaches the rest, without hundreds of stops for Tab. */
const MOST_TAB_STOPS = 10;
const MOST_POINTS = 2000;

interface Roof {
  teraflops: number;
  /** Unknown for some devices, whose roof is then flat. */
  terabytes?: number;
}

const figure = (value: unknown) => formatCell(Number(value), "number");
const isPlaced = (op: Fields) => Number(op.flops_per_byte) > 0 && Number(op.tflops_per_second) > 0;
const ridgeOf = ({ teraflops, terabytes }: Roof) => (terabytes ? [teraflops / terabytes] : []);

function roofsOf(ops: readonly Fields[]): Roof[] {
  const roofs = ops.map((op) => ({
    teraflops: Number(op.peak_tflops_per_second),
    terabytes: Number(op.peak_gigabytes_per_second) / 1000 || undefined,
  }));
  const known = roofs.filter(({ teraflops }) => teraflops > 0);
  return [...groupBy(known, (roof) => JSON.stringify(roof)).values()].flatMap((same) =>
    same.slice(0, 1),
  );
}

/** Whole powers of ten around the values, laid between two pixels. */
function logScale(values: readonly number[], from: number, to: number) {
  const MARGIN = 0.1;
  const first = Math.floor(Math.log10(Math.min(...values)) - MARGIN);
  const last = Math.ceil(Math.log10(Math.max(...values)) + MARGIN);
  const at = (value: number) => from + ((Math.log10(value) - first) / (last - first)) * (to - from);
  const ticks = Array.from({ length: last - first + 1 }, (_, i) => {
    const power = first + i;
    return {
      at: at(10 ** power),
      label: power < 0 ? (10 ** power).toFixed(Math.min(-power, 20)) : formatCount(10 ** power),
    };
  });
  return { at, ticks, least: 10 ** first, most: 10 ** last };
}

type Scale = ReturnType<typeof logScale>;

function RoofLine({ roof, x, y }: { roof: Roof; x: Scale; y: Scale }) {
  const { teraflops, terabytes } = roof;
  const [ridge = x.least] = ridgeOf(roof);
  const start = terabytes ? Math.max(x.least, y.least / terabytes) : x.least;
  const [x0, y0] = [x.at(start), y.at(terabytes ? start * terabytes : teraflops)];
  const [x1, y1] = [x.at(ridge), y.at(teraflops)];
  const degrees = (Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI;
  return (
    <g class="roof">
      <path d={`M${x0} ${y0}L${x1} ${y1}H${x.at(x.most)}`} />
      <text x={x.at(x.most) - 4} y={y1 - 6} text-anchor="end">
        {figure(teraflops)} TFLOP/s
      </text>
      {terabytes && (
        <text
          transform={`translate(${x0} ${y0}) rotate(${degrees})`}
          x={Math.min(160, (x1 - x0) / 3)}
          y={-6}
        >
          {figure(terabytes * 1000)} GB/s
        </text>
      )}
    </g>
  );
}

function boundOf({ bound }: Fields): Key {
  if (bound === "compute") return { label: "Bound by compute", colour: COLOURS.device_compute };
  if (bound === "memory") return { label: "Bound by memory", colour: COLOURS.input };
  return { label: "Its limit is unknown", colour: COLOURS.other };
}

function tipOf(op: Fields): Tip {
  return [
    `${op.name}`,
    op.shapes,
    `${figure(op.tflops_per_second)} TFLOP/s at ${figure(op.flops_per_byte)} FLOPs a byte`,
    typeof op.peak_share === "number" &&
      `${formatShare(op.peak_share)} of its limit, under the roof of ${figure(op.peak_tflops_per_second)} TFLOP/s`,
    `${formatTime(Number(op.total_us))} in ${countOf(Number(op.count), "execution")}`,
  ];
}

function Plot({ ops }: { ops: readonly Fields[] }) {
  const [box, { width }] = useSize<HTMLDivElement>();
  const { tooltip, tipped } = useTips();
  const area: Area = { left: 68, top: 10, right: Math.max(width - 20, 69), bottom: HEIGHT - 38 };
  const roofs = useMemo(() => roofsOf(ops), [ops]);
  const column = (name: string) => ops.map((op) => Number(op[name]));
  const x = logScale(
    [...column("flops_per_byte"), ...roofs.flatMap(ridgeOf)],
    area.left,
    area.right,
  );
  const peaks = roofs.map(({ teraflops }) => teraflops);
  const y = logScale([...column("tflops_per_second"), ...peaks], area.bottom, area.top);
  const longest = mostOf(ops, (op) => Number(op.total_us));
  return (
    <div ref={box}>
      <svg width={width} height={HEIGHT} aria-label="Each op's rate against its FLOPs a byte">
        <Axes area={area} across={x.ticks} up={y.ticks}>
          <text x={(area.left + area.right) / 2} y={HEIGHT - 4} text-anchor="middle">
            FLOPs for each byte read or written
          </text>
          <text transform={`translate(11 ${area.bottom / 2}) rotate(-90)`} text-anchor="middle">
            TFLOP/s
          </text>
        </Axes>
        {roofs.map((roof) => (
          <RoofLine key={roof} {...{ roof, x, y }} />
        ))}
        {ops.map((op, i) => (
          <a
            key={op}
            href={linkToEvents(`op:${op.name}`, `${op.side}`)}
            tabindex={i < MOST_TAB_STOPS ? 0 : -1}
            {...tipped(tipOf(op))}
          >
            <circle
              class="point"
              cx={x.at(Number(op.flops_per_byte))}
              cy={y.at(Number(op.tflops_per_second))}
              r={Math.max(12 * Math.sqrt(Number(op.total_us) / longest), 3)}
              fill={boundOf(op).colour}
            />
          </a>
        ))}
      </svg>
      {tooltip}
    </div>
  );
}

export function RooflineChart({ result }: ChartProps) {
  const all = useMemo(() => rowsIn(result, "roofline"), [result]);
  const placed = useMemo(() => all.filter(isPlaced), [all]);
  const ops = useMemo(() => placed.slice(0, MOST_POINTS), [placed]);
  if (all.length === 0) return null;
  const unknown = all.length - placed.length;
  const notes = [
    ops.length > 0 && "A point's area follows its op's time.",
    ops.length < placed.length && `Only the ${countOf(ops.length, "longest op")} are drawn.`,
    unknown > 0 &&
      `Left out: ${formatCount(unknown)} of ${countOf(all.length, "op")}, whose FLOPs or bytes are unknown.`,
    ops.length > 0 &&
      roofsOf(ops).length === 0 &&
      "There is no roof: the device's peak is unknown.",
  ];
  return (
    <Card title="Roofline">
      {ops.length > 0 && <Plot ops={ops} />}
      {ops.length > 0 && <Legend keys={ops.map(boundOf)} />}
      <p class="quiet">{notes.filter(Boolean).join(" ")}</p>
    </Card>
  );
}
