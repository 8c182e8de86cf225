import { useLayoutEffect, useState } from "preact/hooks";
import { change, currentAddress } from "../address";
import type { TimelineSource } from "../data/source";
import type { Layout, Query } from "../data/timeline_types";
import { useCanvas, useSize } from "../hooks";
import { useTheme } from "../theme";
import { useFrame } from "./frame";
import { useGestures } from "./gestures";
import { Headings } from "./headings";
import { Hover } from "./hover";
import { LEVEL_PIXELS, type Stack } from "./lines";
import { type Overlay, OverlayPainter, type Range } from "./paint_overlay";
import { TrackPainter } from "./paint_tracks";
import { Scene, type Target } from "./scene";
import type { View } from "./use_view";

/** As the style sheet has it. */
const HEADINGS_PIXELS = 240;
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
  /** A height in the stack to bring into sight, once for each key. */
  reveal?: { key: string; top: number };
  pick(target?: Target): void;
  select(range: Range): void;
  zoomToSelection(): void;
  toggle(list: "fold" | "pin", key: string): void;
}

/** The box that scrolls. The address holds how far, as `y`. */
function useScroller({ reveal, stack }: Props) {
  const [element, size] = useSize<HTMLElement>();
  const [scroll, setScroll] = useState(0);
  const [own] = useState({ timer: 0, revealed: "" });
  useLayoutEffect(() => {
    const box = element.current;
    if (box && size.height > 0 && !own.timer)
      box.scrollTop = Number(currentAddress().params.y) || box.scrollTop;
  }, [element, own, size.height]);
  useLayoutEffect(() => () => clearTimeout(own.timer), [own]);
  useLayoutEffect(() => {
    const box = element.current;
    const key = `${reveal?.key} ${size.height}`;
    if (!box || !reveal || own.revealed === key || size.height === 0) return;
    own.revealed = key;
    const y = reveal.top - box.scrollTop;
    if (y >= stack.fixedHeight && y + LEVEL_PIXELS <= box.clientHeight) return;
    box.scrollTop = reveal.top - (stack.fixedHeight * 2 + box.clientHeight) / 3;
  });
  const onScroll = () => {
    const top = Math.round(element.current?.scrollTop ?? 0);
    setScroll(top);
    clearTimeout(own.timer);
    own.timer = setTimeout(() => change({ y: top > 0 ? `${top}` : "" }, "replace"), SETTLE_MS);
  };
  return { element, size, scroll, onScroll };
}

export function Stage(props: Props) {
  const { source, layout, stack, view, query } = props;
  const scroller = useScroller(props);
  const size = {
    width: Math.max(scroller.size.width - HEADINGS_PIXELS, 0),
    height: scroller.size.height,
  };
  const scene = new Scene(layout, stack, view.span, size, scroller.scroll);
  const { frame, error, isFresh } = useFrame(source, {
    ...query,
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
    const overlay = { ...props.overlay, hovered, range: dragged ?? props.overlay.range };
    const painter = new OverlayPainter(context, scene, theme);
    painter.tint(overlay);
    new TrackPainter(context, scene, theme, frame).paint();
    painter.paint(overlay);
  });
  useLayoutEffect(() => scroller.element.current?.focus(), [scroller.element]);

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
              {error.message}
            </p>
          )}
        </div>
      </div>
      {hover && hovered && <Hover {...{ source, layout }} target={hovered} at={hover} />}
    </section>
  );
}
