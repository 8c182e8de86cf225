import { useMemo } from "preact/hooks";
import { change, go } from "../address";
import { columnIndex, type Table, tableIn } from "../data/types";
import { formatCount, formatShare, formatTime } from "../format";
import { useLoaded, useSize } from "../hooks";
import { colourOf, EVENT_COLOURS } from "../palette";
import { linkToEvents } from "../timeline/links";
import { Card } from "./parts";
import type { ChartProps } from "./registry";
import { attachTip, type Tip } from "./tips";

const LEVEL_PIXELS = 21;
const NARROWEST_PIXELS = 3;

interface Scope {
  name: string;
  path: string;
  /** The self time of every op in it. */
  time: number;
  parent?: Scope;
  children: Map<string, Scope>;
}

function partsOf(name: string): string[] {
  // A JAX primitive's parameters can hold slashes of their own.
  const end = name.endsWith("]") ? Math.max(name.lastIndexOf("["), 0) : name.length;
  const parts = name.slice(0, end).split("/");
  parts.push(parts.pop() + name.slice(end));
  return parts;
}

function scopesOf(table: Table, side: string): Scope {
  const [sides, names, times] = ["side", "name", "self_us"].map((name) => columnIndex(table, name));
  const root: Scope = { name: `All on the ${side}`, path: "", time: 0, children: new Map() };
  for (const row of table.rows) {
    if (row[sides ?? 0] !== side) continue;
    const time = Number(row[times ?? 0]);
    let scope = root;
    root.time += time;
    for (const name of partsOf(`${row[names ?? 0]}`)) {
      const path = scope === root ? name : `${scope.path}/${name}`;
      const child = scope.children.get(name) ?? {
        name,
        path,
        time: 0,
        parent: scope,
        children: new Map(),
      };
      scope.children.set(name, child);
      child.time += time;
      scope = child;
    }
  }
  return root;
}

interface Box {
  scope: Scope;
  depth: number;
  /** If set, it stands for this many of the scope's children, too narrow to draw. */
  rest?: number;
  /** As shares of the width. */
  left: number;
  width: number;
}

/** The focus fills the width, under the scopes around it. */
function boxesOf(focus: Scope, narrowest: number): Box[] {
  const around: Scope[] = [];
  for (let scope = focus.parent; scope; scope = scope.parent) around.unshift(scope);
  const boxes: Box[] = [...around, focus].map((scope, depth) => ({
    scope,
    depth,
    left: 0,
    width: 1,
  }));
  for (let i = around.length, box = boxes[i]; box; box = boxes[++i]) {
    if (box.rest) continue;
    const children = [...box.scope.children.values()].sort((a, b) => b.time - a.time);
    const depth = box.depth + 1;
    let left = box.left;
    for (const [index, scope] of children.entries()) {
      const width = scope.time / focus.time;
      if (!(width >= narrowest)) {
        const time = children.slice(index).reduce((sum, child) => sum + child.time, 0);
        const rest = { rest: children.length - index, width: time / focus.time };
        if (rest.width >= narrowest) boxes.push({ scope: box.scope, depth, left, ...rest });
        break;
      }
      boxes.push({ scope, depth, left, width });
      left += width;
    }
  }
  return boxes;
}

function tipOf({ name, path, time, children }: Scope, root: Scope): Tip {
  const hint = (
    <span class="quiet">Click to {children.size > 0 ? "zoom" : "see it in the timeline"}</span>
  );
  return [path || name, `${formatTime(time)}, ${formatShare(time / root.time)} of all`, hint];
}

function Flames({ root, path, side }: { root: Scope; path?: string; side: string }) {
  const [element, { width }] = useSize<HTMLDivElement>();
  const focus = (path ? partsOf(path) : []).reduce(
    (scope, name) => scope.children.get(name) ?? scope,
    root,
  );
  const boxes = useMemo(
    () => boxesOf(focus, NARROWEST_PIXELS / Math.max(width, 1)),
    [focus, width],
  );
  const open = (scope: Scope) => {
    if (scope.children.size > 0) change({ scope: scope.path });
    else go(linkToEvents(`op:${scope.path}`, side));
  };
  const height = `${((boxes.at(-1)?.depth ?? 0) + 1) * LEVEL_PIXELS}px`;
  return (
    <div class="flames" ref={element} style={{ height }}>
      {boxes.map(({ scope, depth, left, width: share, rest }) => {
        const place = {
          top: `${depth * LEVEL_PIXELS}px`,
          left: `${left * 100}%`,
          width: `${share * 100}%`,
        };
        if (rest) {
          return (
            <span
              key={`${depth} ${left}`}
              class="rest"
              style={place}
              title={`${formatCount(rest)} smaller`}
            >
              {share * width >= 70 && `${formatCount(rest)} smaller`}
            </span>
          );
        }
        return (
          <button
            key={scope}
            type="button"
            aria-label={`${scope.name}, ${formatTime(scope.time)}`}
            tabIndex={share * width < 30 ? -1 : 0}
            style={{
              ...place,
              background: scope === root ? EVENT_COLOURS[0] : colourOf(scope.name),
            }}
            onClick={() => open(scope)}
            ref={(button) => attachTip(button, tipOf(scope, root))}
          >
            {share * width >= 24 && scope.name}
          </button>
        );
      })}
    </div>
  );
}

export function FlameGraph({ run, result, options, params }: ChartProps) {
  const { value: table } = useLoaded(JSON.stringify(options), async () =>
    tableIn(options.by ? await run.result("ops", { ...options, by: "name" }) : result, "ops"),
  );
  const sides = useMemo(
    () => [...new Set(table?.rows.map((row) => `${row[columnIndex(table, "side")]}`))],
    [table],
  );
  const side = sides.find((each) => each === params.flame) ?? sides[0];
  const root = useMemo(() => (table && side ? scopesOf(table, side) : undefined), [table, side]);
  if (!root || !side || root.time <= 0) return null;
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
      <Flames root={root} path={params.scope} side={side} />
    </Card>
  );
}
