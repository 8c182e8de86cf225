import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { change, currentAddress } from "../address";
import type { TimelineSource } from "../data/source";
import type { Layout, Query } from "../data/timeline_types";
import { useCanvas, useLatest, useSize, useWindowEvent } from "../hooks";
import { useTheme } from "../theme";
import { useFrame } from "./frame";
import { type Drag, useGestures } from "./gestures";
import { Headings } from "./headings";
import { Hover } from "./hover";
import { LEVEL_PIXELS, type Stack } from "./lines";
import type { Range } from "./names";
import { type Overlay, OverlayPainter } from "./paint_overlay";
import { TrackPainter } from "./paint_tracks";
import { Scene, type Target } from "./scene";
import type { View } from "./use_view";

/** Lines this far out of sight are fetched too, so that scrolling finds them drawn. */
const MARGIN_PIXELS = 120;
const SETTLE_MS = 300;

interface Props {
  source: TimelineSource;
  layout: Layout;
  stack: Stack;
  view: View;
  query: Query;
  overlay: Overlay;
  /** A height in the stack to bring into sight. */
  reveal?: number;
  pick(target?: Target): void;
  select(drag: Drag): void;
  rangeOf(drag: Drag): Range;
  zoomToSelection(): void;
  toggle(list: "fold" | "pin", key: string): void;
}

/**
 * The box that scrolls. The address holds how far as `y`: some pixels into a line. Without that,
 * what is to be revealed comes into sight.
 */
function useScroller({ reveal, stack }: Props) {
  const [element, size] = useSize<HTMLElement>();
  const [scroll, setScroll] = useState(0);
  const [own] = useState({ timer: 0, isPlaced: false, placedAt: 0, height: 0 });
  const latest = useLatest(stack);
  const write = () => {
    const { lines, fixedHeight } = latest.current;
    const top = Math.round(element.current?.scrollTop ?? 0) + fixedHeight;
    const line = lines.findLast((each) => !each.isPinned && each.top <= top);
    if (line) change({ y: `${top - line.top}@${line.key}` }, "replace");
  };
  const restore = () => {
    clearTimeout(own.timer);
    const [, pixels, key] = /^(\d+)@(.*)$/s.exec(currentAddress().params.y ?? "") ?? [];
    const line = stack.lines.find((each) => each.key === key);
    element.current?.scrollTo(0, line ? line.top - stack.fixedHeight + Number(pixels) : 0);
    own.placedAt = element.current?.scrollTop ?? 0;
  };
  // Back may change which lines there are, so this waits for them to be drawn.
  useWindowEvent("hashchange", () => {
    clearTimeout(own.timer);
    own.isPlaced = false;
  });
  useLayoutEffect(() => () => clearTimeout(own.timer), [own]);
  useLayoutEffect(() => {
    const box = element.current;
    if (!box || size.height === 0) return;
    // A panel that opens makes room to scroll further.
    if (!own.isPlaced || (own.height !== size.height && currentAddress().params.y)) restore();
    Object.assign(own, { isPlaced: true, height: size.height });
    if (reveal === undefined || currentAddress().params.y) return;
    const y = reveal - box.scrollTop;
    if (y < stack.fixedHeight || y + LEVEL_PIXELS > box.clientHeight)
      box.scrollTop = reveal - (stack.fixedHeight * 2 + box.clientHeight) / 3;
    write();
  });
  const onScroll = () => {
    setScroll(Math.round(element.current?.scrollTop ?? 0));
    clearTimeout(own.timer);
    if (element.current?.scrollTop === own.placedAt) return;
    own.placedAt = -1;
    own.timer = setTimeout(write, SETTLE_MS);
  };
  return { element, size, scroll, onScroll };
}

export function Stage(props: Props) {
  const { source, layout, stack, view, query } = props;
  const scroller = useScroller(props);
  const headings = useMemo(
    () => scroller.element.current?.querySelector<HTMLElement>(".headings")?.offsetWidth ?? 0,
    [scroller.size],
  );
  const size = {
    width: Math.max(scroller.size.width - headings, 0),
    height: scroller.size.height,
  };
  const scene = new Scene(layout, stack, view.span, size, scroller.scroll);
  const { frame, error, isFresh, retry } = useFrame(source, {
    query,
    ...scene.wanted(MARGIN_PIXELS),
    span: view.span,
    pixels: size.width,
  });
  const { handlers, hover, dragged } = useGestures(scene, view, {
    click: ({ x, y }) => props.pick(scene.targetAt(x, y, frame)),
    select: props.select,
    scrollBy: (pixels) => scroller.element.current?.scrollBy(0, pixels),
  });
  const hovered = hover && scene.targetAt(hover.x, hover.y, frame);
  const theme = useTheme();
  const canvas = useCanvas(size, (context) => {
    const overlay = {
      ...props.overlay,
      hovered,
      range: dragged ? props.rangeOf(dragged) : props.overlay.range,
    };
    const painter = new OverlayPainter(context, scene, theme);
    painter.tint(overlay);
    new TrackPainter(context, scene, theme, frame).paint();
    painter.paint(overlay);
  });
  useLayoutEffect(() => {
    // Someone who has just changed the selection may type on.
    if (!document.activeElement?.closest(".selection")) scroller.element.current?.focus();
  }, [scroller.element]);

  return (
    <section
      class="tracks"
      aria-label="Tracks"
      aria-busy={!isFresh && !error}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keys scroll and zoom it.
      tabIndex={0}
      ref={scroller.element}
      onScroll={scroller.onScroll}
    >
      <div style={{ height: `${Math.max(stack.height, size.height)}px` }}>
        <div class="stage" style={{ height: `${size.height}px` }}>
          <Headings scene={scene} toggle={props.toggle} />
          <canvas
            ref={canvas}
            class={hovered ? "pointing" : ""}
            aria-label="Events over time. Search to reach one from the keyboard."
            onDblClick={props.zoomToSelection}
            {...handlers}
          />
          {stack.lines.length === 0 && (
            <p class="floating">No track has those words in its name.</p>
          )}
          {error && (
            <p class="floating problem" role="alert">
              {error.message}{" "}
              <button type="button" onClick={retry}>
                Try again
              </button>
            </p>
          )}
        </div>
      </div>
      {hover && hovered && <Hover {...{ source, layout }} target={hovered} at={hover} />}
    </section>
  );
}
