import { dot, line, type PlotOptions, scale, text } from "@observablehq/plot";
import { group, ticks } from "d3-array";
import { useCallback, useMemo } from "preact/hooks";
import type { Fields } from "../data/types";
import { countOf, formatCell, formatCount, formatShare, formatTime } from "../format";
import { useLoaded } from "../hooks";
import { linkToEventsOf } from "../timeline/links";
import { BACKDROP, COLOURS } from "./colours";
import { type BarRow, Bars, Card, type Key, Legend } from "./parts";
import { AXIS, interactive, LABEL, MARGINS, Plot } from "./plot";
import type { ChartProps } from "./registry";
import { mostOf, rowsIn, sumOf } from "./rows";
import type { Tip } from "./tips";

const HEIGHT = 380;
const BOTTOM = 38;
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
  return [...group(known, (roof) => JSON.stringify(roof)).values()].flatMap((same) =>
    same.slice(0, 1),
  );
}

/** Whole powers of ten around the values, laid between two pixels. */
function logScale(values: readonly number[], range: readonly [number, number]) {
  const ends = [Math.min(...values) / 1.25, Math.max(...values) * 1.25];
  const { apply, domain = [] } = scale({ x: { type: "log", domain: ends, range, nice: true } });
  const [least, most] = domain;
  const [first, last] = [Math.round(Math.log10(least)), Math.round(Math.log10(most))];
  const powers = ticks(first, last, last - first).map((power) => Number(`1e${power}`));
  const tickFormat = (n: number) => n.toLocaleString("en-US", { maximumSignificantDigits: 3 });
  const options = { ...AXIS, type: "log", domain, range, ticks: powers, tickFormat } as const;
  return { at: apply, least, most, options };
}

type Scale = ReturnType<typeof logScale>;

function roofMarks(roof: Roof, x: Scale, y: Scale) {
  const { teraflops, terabytes } = roof;
  const start = terabytes ? Math.max(x.least, y.least / terabytes) : x.least;
  const foot = [start, terabytes ? start * terabytes : teraflops];
  const ridge = [ridgeOf(roof)[0] ?? x.least, teraflops];
  const end = [x.most, teraflops];
  const slope = Math.atan2(y.at(ridge[1]) - y.at(foot[1]), x.at(ridge[0]) - x.at(foot[0]));
  // A rotated label keeps its line's distance only if the gap turns with it.
  const [dx, dy] = [
    40 * Math.cos(slope) + 9 * Math.sin(slope),
    40 * Math.sin(slope) - 9 * Math.cos(slope),
  ];
  return [
    line([foot, ridge, end], { stroke: "var(--text)", strokeWidth: 1.25 }),
    text([end], {
      ...LABEL,
      text: [`${figure(teraflops)} TFLOP/s`],
      textAnchor: "end",
      dx: -4,
      dy: -9,
    }),
    terabytes
      ? text([foot], {
          ...LABEL,
          text: [`${figure(terabytes * 1000)} GB/s`],
          textAnchor: "start",
          rotate: (slope * 180) / Math.PI,
          dx,
          dy,
        })
      : null,
  ];
}

const KIND_COLOURS: Readonly<Record<string, string>> = {
  matmul: "#0072b2",
  attention: "#d55e00",
  convolution: "#009e73",
  normalization: "#8c6bb1",
  elementwise: "#e69f00",
  reduction: "#56b4e9",
  communication: "#cc79a7",
};

const keyOf = ({ kind }: Fields): Key => ({
  label: `${kind}`,
  colour: KIND_COLOURS[`${kind}`] ?? COLOURS.other,
});

function tipOf(op: Fields): Tip {
  return [
    `${op.name}`,
    op.shapes,
    `${figure(op.tflops_per_second)} TFLOP/s at ${figure(op.flops_per_byte)} FLOPs a byte`,
    typeof op.peak_share === "number" &&
      `${formatShare(op.peak_share)} of its limit by ${op.bound ?? "compute"}, under the roof of ${figure(op.peak_tflops_per_second)} TFLOP/s`,
    `${formatTime(Number(op.total_us))} in ${countOf(Number(op.count), "execution")}`,
  ];
}

function roofline(pixels: number, ops: readonly Fields[]): PlotOptions {
  const { marginLeft, marginTop } = MARGINS;
  const roofs = roofsOf(ops);
  const across = [...ops.map((op) => Number(op.flops_per_byte)), ...roofs.flatMap(ridgeOf)];
  const up = [...ops.map((op) => Number(op.tflops_per_second)), ...roofs.map((r) => r.teraflops)];
  const x = logScale(across, [marginLeft, marginLeft + pixels]);
  const y = logScale(up, [HEIGHT - BOTTOM, marginTop]);
  const longest = mostOf(ops, (op) => Number(op.total_us));
  const titled = { labelAnchor: "center", labelArrow: "none" } as const;
  return {
    height: HEIGHT,
    marginBottom: BOTTOM,
    x: { ...x.options, ...titled, label: "FLOPs for each byte read or written" },
    y: { ...y.options, ...titled, label: "TFLOP/s" },
    r: { type: "identity" },
    marks: [
      roofs.map((roof) => roofMarks(roof, x, y)),
      dot(ops, {
        x: "flops_per_byte",
        y: "tflops_per_second",
        r: (op) => Math.max(12 * Math.sqrt(op.total_us / longest), 3),
        fill: (op) => keyOf(op).colour,
        fillOpacity: 0.75,
        className: "points",
        ...interactive(ops, tipOf, linkToEventsOf),
      }),
    ],
  };
}

export function RooflineChart({ result }: ChartProps) {
  const all = useMemo(() => rowsIn(result, "roofline"), [result]);
  const placed = useMemo(() => all.filter(isPlaced), [all]);
  const ops = useMemo(() => placed.slice(0, MOST_POINTS), [placed]);
  const draw = useCallback((pixels: number) => roofline(pixels, ops), [ops]);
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
      {ops.length > 0 && (
        <Plot label="Each op's rate against its FLOPs a byte" height={HEIGHT} draw={draw} />
      )}
      {ops.length > 0 && <Legend keys={ops.map(keyOf)} />}
      <p class="quiet">{notes.filter(Boolean).join(" ")}</p>
    </Card>
  );
}

/** Every kind of work, with the part of it that the roofline cannot place. */
export function KindsChart({ run, result, options }: ChartProps) {
  const { value: kinds = [] } = useLoaded(JSON.stringify(options), async () =>
    rowsIn(await run.result("model", options), "work_kinds"),
  );
  const placed = useMemo(
    () => group(rowsIn(result, "roofline").filter(isPlaced), ({ kind }) => kind),
    [result],
  );
  if (kinds.length === 0) return null;
  const rows = kinds.map((kind): BarRow => {
    const all = Number(kind.total_us);
    const size = Math.min(sumOf(placed.get(kind.kind) ?? [], "total_us"), all);
    const segments = [
      { size, colour: keyOf(kind).colour, tip: ["On the roofline", formatTime(size)] as const },
      {
        size: all - size,
        colour: BACKDROP,
        tip: ["Its FLOPs or bytes are unknown", formatTime(all - size)] as const,
      },
    ];
    return {
      label: `${kind.kind}`,
      href: linkToEventsOf(kind),
      segments,
      value: `${formatTime(all)} · ${formatShare(Number(kind.total_share))}`,
    };
  });
  return (
    <Card title="Every kind of work" tools={<span class="quiet">grey is not on the roofline</span>}>
      <Bars rows={rows} full={mostOf(kinds, (kind) => Number(kind.total_us))} />
    </Card>
  );
}
