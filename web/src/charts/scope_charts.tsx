// Time as trees: by name scope, by layer, and by line of Python.
import { cumsum } from "d3-array";
import { useMemo } from "preact/hooks";
import { change } from "../address";
import type { Fields } from "../data/types";
import { formatTime } from "../format";
import { useLoaded } from "../hooks";
import { linkOfRow, linkToEventsOf } from "../timeline/links";
import { addTo, Flames, rootScope, type Scope } from "./flame_graph";
import { Card, Legend } from "./parts";
import type { ChartProps } from "./registry";
import { rowsIn } from "./rows";

function partsOf(name: string): string[] {
  // A JAX primitive's parameters can hold slashes of their own.
  const end = name.endsWith("]") ? Math.max(name.lastIndexOf("["), 0) : name.length;
  const parts = name.slice(0, end).split("/");
  parts.push(parts.pop() + name.slice(end));
  return parts;
}

export function OpScopes({ run, result, options, params }: ChartProps) {
  const { value: ops } = useLoaded(JSON.stringify(options), async () =>
    rowsIn(options.by ? await run.result("ops", { ...options, by: "name" }) : result, "ops"),
  );
  const sides = useMemo(() => [...new Set(ops?.map(({ side }) => `${side}`))], [ops]);
  const side = sides.find((each) => each === params.flame) ?? sides[0];
  const root = useMemo(() => {
    const all = rootScope(`All on the ${side}`);
    for (const op of ops?.filter((each) => each.side === side) ?? []) {
      const scope = addTo(all, partsOf(`${op.name}`), Number(op.self_us));
      scope.href ??= linkToEventsOf(op);
    }
    return all;
  }, [ops, side]);
  if (root.time <= 0) return null;
  const tools =
    sides.length > 1 &&
    sides.map((each) => (
      <button
        key={each}
        type="button"
        aria-pressed={each === side}
        onClick={() => change({ flame: each, scope: "" })}
      >
        {each}
      </button>
    ));
  return (
    <Card title="Self time by name scope" tools={tools}>
      <Flames root={root} param="scope" params={params} />
    </Card>
  );
}

const PASSES = [
  { label: "forward", column: "forward_us", colour: "#7ccdf2" },
  { label: "backward", column: "backward_us", colour: "#f0c06a" },
  { label: "other phases", column: "other_us", colour: "#d3cfc4" },
];

/** Each box is split by pass, for the layer with all that is inside it. */
function layerScopes(layers: readonly Fields[]): Scope {
  const root = rootScope("The whole model");
  const passes = new Map<Scope, number[]>();
  const [paths, names]: [string[], string[]] = [[], []];
  for (const layer of layers) {
    const [path, depth] = [`${layer.path}`, Number(layer.depth)];
    const above = paths[depth - 1];
    paths.splice(depth, Infinity, path);
    names.splice(
      depth,
      Infinity,
      above && path.startsWith(above) ? path.slice(above.length + 1) : path,
    );
    const own = PASSES.map(({ column }) => Number(layer[column]));
    const scope = addTo(
      root,
      names,
      own.reduce((a, b) => a + b),
    );
    scope.href = linkToEventsOf(layer);
    for (let up: Scope | undefined = scope; up; up = up.parent) {
      const before = passes.get(up);
      passes.set(
        up,
        own.map((time, i) => time + (before?.[i] ?? 0)),
      );
    }
  }
  for (const [scope, times] of passes) {
    const ends = [0, ...cumsum(times)].map((time) => `${(100 * time) / scope.time}%`);
    scope.paint = `linear-gradient(to right, ${PASSES.map(({ colour }, i) => `${colour} ${ends[i]} ${ends[i + 1]}`)})`;
    scope.note = PASSES.flatMap(({ label }, i) =>
      times[i] ? `${label} ${formatTime(times[i])}` : [],
    ).join(", ");
  }
  return root;
}

export function LayerIcicle({ result, params }: ChartProps) {
  const root = useMemo(() => layerScopes(rowsIn(result, "layers")), [result]);
  if (root.time <= 0) return null;
  return (
    <Card title="Layers, forward and backward">
      <Flames root={root} param="layer" params={params} />
      <Legend keys={PASSES} />
    </Card>
  );
}

export function PythonFlames({ run, result, params }: ChartProps) {
  const root = useMemo(() => {
    const all = rootScope("Python, outside the ops");
    for (const line of rowsIn(result, "python")) {
      const file = `${line.source ?? "no line"}`.replace(/:\d+$/, "");
      const cause = { gc: "garbage collection", blocked: "blocked" }[`${line.cause}`];
      const names = [
        file,
        line.function,
        line.source && `line ${`${line.source}`.slice(file.length + 1)}`,
        cause,
      ];
      const scope = addTo(all, names.filter(Boolean).map(String), Number(line.total_us));
      scope.href = linkOfRow(run, line);
      if (line.callee) scope.note = `Its longest piece is in ${line.callee}`;
    }
    return all;
  }, [run, result]);
  if (root.time <= 0) return null;
  return (
    <Card title="Python by file, function and line">
      <Flames root={root} param="line" params={params} />
    </Card>
  );
}
