// A tree of times as nested boxes, which a click zooms into.
import { useMemo } from "preact/hooks";
import { change, go, type Params } from "../address";
import { formatCount, formatShare, formatTime } from "../format";
import { useSize } from "../hooks";
import { colourOf, EVENT_COLOURS } from "../palette";
import { attachTip, type Tip } from "./tips";

const LEVEL_PIXELS = 21;
const NARROWEST_PIXELS = 3;

export interface Scope {
  name: string;
  path: string;
  /** With that of all the scopes in it. */
  time: number;
  parent?: Scope;
  children: Map<string, Scope>;
  href?: string;
  /** Its background, if that is not to follow from its name. */
  paint?: string;
  note?: string;
}

export const rootScope = (name: string): Scope => ({
  name,
  path: "",
  time: 0,
  children: new Map(),
});

/** Adds a time to each scope on the way, and returns the last. */
export function addTo(root: Scope, names: readonly string[], time: number): Scope {
  root.time += time;
  return names.reduce((parent, name) => {
    const path = parent === root ? name : `${parent.path}/${name}`;
    const child = parent.children.get(name) ?? { ...rootScope(name), path, parent };
    parent.children.set(name, child);
    child.time += time;
    return child;
  }, root);
}

function scopeAt(scope: Scope, path: string): Scope {
  const inner = [...scope.children.values()].find((child) =>
    `${path}/`.startsWith(`${child.path}/`),
  );
  return inner ? scopeAt(inner, path) : scope;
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

function tipOf({ name, path, time, children, href, note }: Scope, root: Scope): Tip {
  const hint = (children.size > 0 || href) && (
    <span class="quiet">Click to {children.size > 0 ? "zoom" : "see it in the timeline"}</span>
  );
  return [path || name, `${formatTime(time)}, ${formatShare(time / root.time)} of all`, note, hint];
}

/** The address holds the scope that fills the width, under the name `param`. */
export function Flames({ root, param, params }: { root: Scope; param: string; params: Params }) {
  const [element, { width }] = useSize<HTMLDivElement>();
  const focus = scopeAt(root, params[param] ?? "");
  const boxes = useMemo(
    () => boxesOf(focus, NARROWEST_PIXELS / Math.max(width, 1)),
    [focus, width],
  );
  const open = (scope: Scope) => {
    if (scope.children.size > 0) change({ [param]: scope.path });
    else if (scope.href) go(scope.href);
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
              background: scope.paint ?? (scope === root ? EVENT_COLOURS[0] : colourOf(scope.name)),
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
