import { useLayoutEffect, useState } from "preact/hooks";
import { type Changes, change, currentAddress, type Params } from "../address";
import type { Span } from "../data/timeline_types";
import { confined, parseSpan, printSpan } from "./spans";

/** A gesture has ended after this long, and becomes one step for Back. */
const SETTLE_MS = 300;

export interface View {
  span: Span;
  whole: Span;
  /** For each frame of a gesture. The address follows when it ends. */
  move(next: (span: Span) => Span): void;
  /** Changes the address now, together with the span if one is given. */
  commit(changes: Changes, span?: Span, mode?: "push" | "replace"): void;
}

/** The stretch of time in sight. The address holds it as `t`; without that, it is `opening`. */
export function useView(params: Params, whole: Span, opening: Span): View {
  const asked = () => confined(parseSpan(params.t) ?? opening, whole);
  const [own] = useState(() => ({ span: asked(), timer: 0, t: params.t, opening }));
  const [, redraw] = useState({});
  const stop = () => {
    clearTimeout(own.timer);
    own.timer = 0;
  };
  // Back, or a link, has changed the address.
  if (own.t !== params.t || (!params.t && own.opening !== opening)) {
    stop();
    Object.assign(own, { span: asked(), t: params.t, opening });
  }
  useLayoutEffect(() => stop, []);

  const commit: View["commit"] = (changes, span, mode) => {
    stop();
    if (span) own.span = confined(span, whole);
    if (currentAddress().page === "timeline") change({ t: printSpan(own.span), ...changes }, mode);
    redraw({});
  };
  const move: View["move"] = (next) => {
    stop();
    own.span = confined(next(own.span), whole);
    own.timer = setTimeout(() => commit({}), SETTLE_MS);
    redraw({});
  };
  return { span: own.span, whole, move, commit };
}
