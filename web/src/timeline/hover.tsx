import { Tooltip } from "../components/states";
import type { TimelineSource } from "../data/source";
import type { Layout } from "../data/timeline_types";
import { formatBytes, formatCount, formatTime } from "../format";
import { useLoaded } from "../hooks";
import type { Slice } from "./frame";
import type { Pointer } from "./gestures";
import type { Target } from "./scene";
import { hasChildren } from "./spans";

interface Props {
  source: TimelineSource;
  layout: Layout;
  target: Target;
  at: Pointer;
}

function SliceSummary({ source, slice }: { source: TimelineSource; slice: Slice }) {
  const { value, loading } = useLoaded(`${slice.event}`, () => source.summary(slice.event));
  const event = loading ? undefined : value;
  return (
    <>
      <strong>{event?.caption ?? slice.name ?? "…"}</strong>
      {event && (
        <div>
          {formatTime(event.duration_us)}
          {hasChildren(event) && ` (self ${formatTime(event.self_us ?? 0)})`}
        </div>
      )}
      {event?.op && !event.caption.startsWith(event.op) && <div>Op: {event.op}</div>}
      {slice.count > 1 && (
        <div class="quiet">One of {formatCount(slice.count)} here. Zoom in to see each.</div>
      )}
    </>
  );
}

export function Hover({ source, layout, target, at }: Props) {
  const content = () => {
    if (target.kind === "slice") return <SliceSummary source={source} slice={target.slice} />;
    if (target.kind === "idle") {
      return (
        <>
          <div class="quiet">The device is idle. The host is</div>
          <SliceSummary source={source} slice={target.slice} />
        </>
      );
    }
    if (target.kind === "step") {
      const [number, start, end] = target.step;
      return <strong>{`Step ${number}: ${formatTime(end - start)}`}</strong>;
    }
    const format = layout.counters[target.line.index]?.is_bytes ? formatBytes : formatCount;
    const { last, highest } = target.point;
    return (
      <>
        <strong>{target.line.title}</strong>
        <div>
          {format(last)}
          {highest > last && `, after a peak of ${format(highest)}`}
        </div>
      </>
    );
  };
  return <Tooltip at={at}>{content()}</Tooltip>;
}
