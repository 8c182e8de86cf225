// The pointer, the wheel and WASD, which work as they do in Perfetto.
import { useEffect, useState } from "preact/hooks";
import type { Span } from "../data/timeline_types";
import { clamp } from "../format";
import { useLatest, useShortcuts, useWindowEvent } from "../hooks";
import type { Scene } from "./scene";
import { panned, zoomed } from "./spans";
import type { View } from "./use_view";

/** A press that moves less than this is a click. */
const CLICK_PIXELS = 4;
const ZOOM_PER_WHEEL_PIXEL = 0.004;
const ZOOM_PER_MS = 0.005;
const PAN_PER_MS = 0.0015;
/** A tap on a key does as much as holding it for this long. */
const TAP_MS = 50;

export interface Pointer {
  x: number;
  y: number;
  clientX: number;
  clientY: number;
}

function pointerOf(event: MouseEvent): Pointer {
  const { left, top } = (event.currentTarget as Element).getBoundingClientRect();
  const { clientX, clientY } = event;
  return { x: clientX - left, y: clientY - top, clientX, clientY };
}

/** A stretch of time on some lines, by their keys. With none, it is on all. */
export interface Drag {
  span: Span;
  keys: ReadonlySet<string>;
}

function dragBetween(scene: Scene, from: Pointer, to: Pointer): Drag {
  const times = [from.x, clamp(to.x, 0, scene.size.width)].map((x) => scene.time(x));
  const span = { start: Math.min(...times), end: Math.max(...times) };
  if (from.y < scene.stack.rulerHeight) return { span, keys: new Set() };
  const [top, bottom] = [Math.min(from.y, to.y), Math.max(from.y, to.y)];
  const lines = scene
    .visible()
    .filter((line) => line.top <= bottom && line.top + line.height > top)
    .filter((line) => line.isPinned || bottom >= scene.stack.fixedHeight);
  // An open heading counts only if the drag touches nothing else.
  const rows = lines.filter((line) => line.kind === "row" || line.isFolded);
  return { span, keys: new Set((rows.length > 0 ? rows : lines.slice(-1)).map(({ key }) => key)) };
}

function useHeldKeys(act: (key: string, ms: number) => void): void {
  const [held] = useState(new Set<string>());
  const latest = useLatest(act);
  useShortcuts((event) => {
    // By place on the keyboard, whatever its layout.
    if (!/^Key[WASD]$/.test(event.code) || held.has(event.code)) return;
    held.add(event.code);
    act(event.code, TAP_MS);
    let last = performance.now() + TAP_MS;
    const tick = () => {
      if (!held.has(event.code)) return;
      const now = performance.now();
      if (now > last) latest.current(event.code, Math.min(now - last, TAP_MS));
      last = Math.max(now, last);
      requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
  });
  useWindowEvent("keyup", (event) => held.delete(event.code));
  useWindowEvent("blur", () => held.clear());
  useEffect(() => () => held.clear(), [held]);
}

interface Actions {
  click(pointer: Pointer): void;
  select(drag: Drag): void;
  scrollBy(pixels: number): void;
}

export function useGestures(scene: Scene, view: View, actions: Actions) {
  const [pointer, setPointer] = useState<Pointer>();
  const [own] = useState<{ from?: Pointer; last?: Pointer; pans?: boolean; hasMoved?: boolean }>(
    {},
  );
  const { width } = scene.size;
  const zoom = (factor: number, x: number) =>
    view.move((span) => zoomed(span, factor, x / width, view.whole));

  useHeldKeys((key, ms) => {
    const sign = key === "KeyW" || key === "KeyA" ? -1 : 1;
    if (key === "KeyA" || key === "KeyD") view.move((span) => panned(span, sign * ms * PAN_PER_MS));
    else zoom(Math.exp(sign * ms * ZOOM_PER_MS), pointer?.x ?? width / 2);
  });

  const handlers = {
    onPointerDown(event: PointerEvent) {
      if (event.button > 1) return;
      if (event.button === 1) event.preventDefault();
      (event.currentTarget as Element).setPointerCapture(event.pointerId);
      const from = pointerOf(event);
      const pans = event.shiftKey || event.button === 1 || event.pointerType === "touch";
      Object.assign(own, { from, last: from, pans, hasMoved: false });
    },
    onPointerMove(event: PointerEvent) {
      const at = pointerOf(event);
      const { from, last } = own;
      if (from && last) {
        own.hasMoved ||= Math.hypot(at.x - from.x, at.y - from.y) >= CLICK_PIXELS;
        if (own.pans && own.hasMoved) {
          view.move((span) => panned(span, (last.x - at.x) / width));
          actions.scrollBy(last.y - at.y);
          own.last = at;
        }
      }
      setPointer(at);
    },
    onPointerUp(event: PointerEvent) {
      const at = pointerOf(event);
      const { from, pans, hasMoved } = own;
      own.from = undefined;
      setPointer(at);
      if (from && !hasMoved) actions.click(at);
      else if (from && !pans && at.x !== from.x) actions.select(dragBetween(scene, from, at));
    },
    onPointerCancel() {
      own.from = undefined;
    },
    onPointerLeave: () => setPointer(undefined),
    onWheel(event: WheelEvent) {
      const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
      const { x, y } = pointerOf(event);
      const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
      const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
      if (isSideways) view.move((span) => panned(span, (sideways * scale) / width));
      else if (event.ctrlKey || event.metaKey || y < scene.stack.rulerHeight) {
        zoom(Math.exp(event.deltaY * scale * ZOOM_PER_WHEEL_PIXEL), x);
      } else return;
      event.preventDefault();
    },
  };
  const isDragging = Boolean(own.from && own.hasMoved);
  const dragged =
    isDragging && !own.pans && own.from && pointer
      ? dragBetween(scene, own.from, pointer)
      : undefined;
  return { handlers, hover: isDragging ? undefined : pointer, dragged };
}
