import type { EventPlace, EventSummary, Span } from "../data/timeline_types";
import { clamp } from "../format";

export const lengthOf = (span: Span) => span.end - span.start;

export function spanOf(event: EventPlace): Span {
  return { start: event.start_us, end: event.start_us + event.duration_us };
}

/** Whether other ops take up some of its time, beyond rounding. */
export function hasChildren({ duration_us, self_us = duration_us }: EventSummary): boolean {
  return duration_us - self_us > 1e-4;
}

export function parseSpan(text = ""): Span | undefined {
  const [start = 0, end = 0] = text.split(",").map(Number);
  return Number.isFinite(start) && Number.isFinite(end) && end > start ? { start, end } : undefined;
}

/** With only as many digits as a screen can tell apart. */
export function printSpan(span: Span): string {
  const decimals = clamp(Math.ceil(5 - Math.log10(lengthOf(span))), 0, 9);
  return [span.start, span.end].map((time) => Number(time.toFixed(decimals))).join(",");
}

/** Longer by that share of itself on each side. */
export function widened(span: Span, share: number): Span {
  const margin = (lengthOf(span) || 1) * share;
  return { start: span.start - margin, end: span.end + margin };
}

/** Moves and scales a view so that it lies within `whole`. */
export function confined(span: Span, whole: Span): Span {
  const length = clamp(lengthOf(span), shortestIn(whole), lengthOf(whole));
  const start = clamp((span.start + span.end - length) / 2, whole.start, whole.end - length);
  return { start, end: start + length };
}

// Ten nanoseconds, or what a double can still divide into pixels.
const shortestIn = (whole: Span) => Math.max(0.01, Math.abs(whole.end) * 1e-11);

/** `anchor`, a share of the width, keeps its place. A factor below 1 zooms in. */
export function zoomed(span: Span, factor: number, anchor: number, whole: Span): Span {
  const length = clamp(lengthOf(span) * factor, shortestIn(whole), lengthOf(whole));
  const start = span.start + (lengthOf(span) - length) * anchor;
  return { start, end: start + length };
}

/** By that share of its length. */
export function panned(span: Span, share: number): Span {
  const shift = lengthOf(span) * share;
  return { start: span.start + shift, end: span.end + shift };
}

/** The view that shows `target`, changing the zoom only if it could not be made out otherwise. */
export function revealing(view: Span, target: Span): Span {
  const share = lengthOf(target) / lengthOf(view);
  const closer = widened(target, 10);
  if (share < 0.004 && lengthOf(closer) < lengthOf(view)) return closer;
  if (share > 1) return widened(target, 0.15);
  if (target.start >= view.start && target.end <= view.end) return view;
  return panned(view, (target.start + target.end - view.start - view.end) / 2 / lengthOf(view));
}
