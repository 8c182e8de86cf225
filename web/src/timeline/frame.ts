// Fetches what the stage shows, and a margin around it so that a drag has something to draw.
import { useLayoutEffect, useState } from "preact/hooks";
import type { TimelineSource } from "../data/source";
import type { Span, WindowAnswer, WindowRequest } from "../data/timeline_types";
import { useLatest } from "../hooks";
import { lengthOf, widened } from "./spans";

const MARGIN = 0.25;
/** A frame serves until the zoom has changed by this factor. */
const TOLERANCE = 1.2;

export interface Slice extends Span {
  event: number;
  /** Over 1 where narrow events are merged; `event` is then one of them. */
  count: number;
  colour: number;
  /** How much of a narrow slice's bucket is busy, from 0 to 15. */
  fill: number;
  isFound: boolean;
  name?: string;
}

export interface Point {
  time: number;
  highest: number;
  last: number;
}

export interface Frame {
  request: WindowRequest;
  levels: ReadonlyMap<number, readonly Slice[]>;
  counters: ReadonlyMap<number, readonly Point[]>;
}

function decode(request: WindowRequest, answer: WindowAnswer): Frame {
  const time = (ticks: number) => answer.start_us + ticks * answer.tick_us;
  const levels = answer.levels.map(({ level, slices: numbers }) => {
    const at = (i: number) => numbers[i] ?? 0;
    const slices: Slice[] = [];
    for (let i = 0, ticks = 0; i < numbers.length; i += 6) {
      ticks += at(i);
      slices.push({
        start: time(ticks),
        end: time(ticks + at(i + 1)),
        event: at(i + 2),
        count: at(i + 3),
        colour: at(i + 4) & 15,
        fill: (at(i + 4) >> 4) & 15,
        isFound: at(i + 4) >= 256,
        name: answer.names[at(i + 5) - 1],
      });
    }
    return [level, slices] as const;
  });
  const counters = answer.counters.map(({ counter, points: numbers }) => {
    const points = Array.from({ length: numbers.length / 3 }, (_, i) => {
      const [ticks = 0, highest = 0, last = 0] = numbers.slice(i * 3, i * 3 + 3);
      return { time: time(ticks), highest, last };
    });
    return [counter, points] as const;
  });
  return { request, levels: new Map(levels), counters: new Map(counters) };
}

function serves({ request, levels, counters }: Frame, wanted: WindowRequest): boolean {
  const scale = (each: WindowRequest) => lengthOf(each.span) / each.pixels;
  const change = scale(request) / scale(wanted);
  const needed = widened(wanted.span, MARGIN / 2.5);
  return (
    JSON.stringify(request.query) === JSON.stringify(wanted.query) &&
    Math.max(change, 1 / change) < TOLERANCE &&
    request.span.start <= needed.start &&
    request.span.end >= needed.end &&
    wanted.levels.every((level) => levels.has(level)) &&
    wanted.counters.every((counter) => counters.has(counter))
  );
}

interface State {
  frame?: Frame;
  error?: Error;
}

/** One request is under way at a time; when it ends, the next is for wherever the view is then. */
export function useFrame(
  source: TimelineSource,
  wanted: WindowRequest,
): State & { isFresh: boolean; retry(): void } {
  const [state, setState] = useState<State>({});
  const [own] = useState({ isAsking: false, failed: "" });
  const isFresh = Boolean(state.frame && serves(state.frame, wanted));
  const latest = useLatest(state);
  useLayoutEffect(() => {
    const key = JSON.stringify(wanted);
    if (isFresh || own.isAsking || own.failed === key || wanted.pixels <= 0) return;
    const request = {
      ...wanted,
      span: widened(wanted.span, MARGIN),
      pixels: wanted.pixels * (1 + 2 * MARGIN),
    };
    const finish = (next: State) => {
      Object.assign(own, { isAsking: false, failed: next.error ? key : "" });
      setState(next);
    };
    own.isAsking = true;
    source.window(request).then(
      (answer) => finish({ frame: decode(request, answer) }),
      (error: Error) => finish({ frame: latest.current.frame, error }),
    );
  });
  const retry = () => {
    own.failed = "";
    setState({ frame: state.frame });
  };
  return { ...state, isFresh, retry };
}
