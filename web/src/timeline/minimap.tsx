import { useState } from "preact/hooks";
import type { Layout, Span } from "../data/timeline_types";
import { clamp, formatTime } from "../format";
import { useCanvas, useSize } from "../hooks";
import { useTheme } from "../theme";
import { lengthOf, panned } from "./spans";
import type { View } from "./use_view";

const GRIP_PIXELS = 5;

/** What a drag to `time` makes of the view, by where it began. */
function dragFrom(start: number, { span, whole }: View, grip: number): (time: number) => Span {
  const between = (a: number, b: number) => ({ start: Math.min(a, b), end: Math.max(a, b) });
  const isInside = start > span.start - grip && start < span.end + grip;
  if (!isInside || lengthOf(span) > lengthOf(whole) * 0.98) return (time) => between(start, time);
  if (lengthOf(span) > 3 * grip) {
    if (start < span.start + grip) return (time) => between(time, span.end);
    if (start > span.end - grip) return (time) => between(span.start, time);
  }
  return (time) => panned(span, (time - start) / lengthOf(span));
}

/** The whole run, with how busy it is and the part in sight. */
export function Minimap({ layout, view }: { layout: Layout; view: View }) {
  const [box, size] = useSize<HTMLDivElement>();
  const [own] = useState<{ drag?: (time: number) => Span; from: number }>({ from: 0 });
  const theme = useTheme();
  const { whole, span } = view;
  const x = (time: number) => ((time - whole.start) / lengthOf(whole)) * size.width;
  const timeAt = (at: number) => whole.start + clamp(at / size.width, 0, 1) * lengthOf(whole);
  const sides = [
    { name: "Device use", shares: layout.device_activity, colour: "#0072b2" },
    { name: "Host events", shares: layout.host_activity, colour: "#56b4e9" },
  ].filter(({ shares }) => shares.some((share) => share > 0));

  const canvas = useCanvas(size, (context) => {
    const height = size.height / sides.length;
    sides.forEach(({ shares, colour }, side) => {
      const bottom = (side + 1) * height - 1;
      const edge = (i: number) =>
        Math.round(x(layout.start_us + ((layout.end_us - layout.start_us) * i) / shares.length));
      context.fillStyle = colour;
      shares.forEach((share, i) => {
        const bar = Math.ceil((share / 100) * (height - 3));
        context.fillRect(edge(i), bottom - bar, edge(i + 1) - edge(i), bar);
      });
    });
    const [left, right] = [Math.round(x(span.start)), Math.round(x(span.end))];
    context.fillStyle = theme.surface;
    context.globalAlpha = 0.6;
    context.fillRect(0, 0, left, size.height);
    context.fillRect(right, 0, size.width, size.height);
    context.globalAlpha = 1;
    context.strokeStyle = theme.text;
    context.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), size.height - 1);
  });

  return (
    <div class="minimap">
      <div class="about">
        <span>
          Showing <strong data-span>{formatTime(lengthOf(span))}</strong>
          <br />
          of {formatTime(lengthOf(whole))}
        </span>
        <span class="sides">
          {sides.map(({ name }) => (
            <span key={name}>{name}</span>
          ))}
        </span>
      </div>
      <div class="plot" ref={box}>
        <canvas
          ref={canvas}
          aria-label="The whole run. Drag to choose what to show."
          onPointerDown={(event) => {
            event.currentTarget.setPointerCapture(event.pointerId);
            own.from = event.offsetX;
            own.drag = dragFrom(timeAt(event.offsetX), view, timeAt(GRIP_PIXELS) - whole.start);
          }}
          onPointerMove={({ offsetX }) => {
            const { drag } = own;
            if (drag && Math.abs(offsetX - own.from) > 2) view.move(() => drag(timeAt(offsetX)));
          }}
          onPointerUp={({ offsetX }) => {
            own.drag = undefined;
            if (Math.abs(offsetX - own.from) > 2) return;
            view.move((old) => panned(old, (timeAt(offsetX) - old.start) / lengthOf(old) - 0.5));
          }}
        />
      </div>
    </div>
  );
}
