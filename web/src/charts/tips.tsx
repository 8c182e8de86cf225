// Tooltips for the pointer and the keyboard. Plot's own tip mark answers only the pointer.
import { isValidElement } from "preact";
import { useState } from "preact/hooks";
import { Tooltip } from "../components/states";

/** A heading, and the lines under it. Those that are neither text nor elements are left out. */
export type Tip = readonly [heading: string, ...lines: unknown[]];

const tips = new WeakMap<Element, Tip>();

export function attachTip(element: Element | null, tip: Tip): void {
  if (element) tips.set(element, tip);
}

/** What a screen reader says in place of the tip. */
export const labelOf = (tip: Tip) => tip.filter((line) => typeof line === "string").join("; ");

/** The attributes that give an element a tip. */
export function tipped(tip: Tip) {
  return { "aria-label": labelOf(tip), ref: (element: Element | null) => attachTip(element, tip) };
}

/** The tooltip, and the listeners for an element that holds others with tips. */
export function useTips() {
  const [shown, setShown] = useState<{ tip: Tip; at: { clientX: number; clientY: number } }>();
  const show = (event: MouseEvent | FocusEvent) => {
    const element = event.composedPath().find((each) => tips.has(each as Element));
    const tip = element instanceof Element && tips.get(element);
    if (!tip) return setShown(undefined);
    const { left, width, bottom } = element.getBoundingClientRect();
    const below = { clientX: left + width / 2, clientY: bottom };
    setShown({ tip, at: event instanceof MouseEvent ? event : below });
  };
  const hide = () => setShown(undefined);
  const [heading, ...lines] = shown?.tip ?? [];
  const tooltip = shown && (
    <Tooltip at={shown.at}>
      <strong>{heading}</strong>
      {lines.map(
        (line, i) =>
          (typeof line === "string" || isValidElement(line)) && <div key={`${i}`}>{line}</div>,
      )}
    </Tooltip>
  );
  const listeners = { onMouseMove: show, onFocusIn: show, onMouseLeave: hide, onFocusOut: hide };
  return { tooltip, listeners };
}
