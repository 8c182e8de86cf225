import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

export interface Loaded<T> {
  /** The last answer, kept while the next is on its way. */
  value?: T;
  error?: Error;
  loading: boolean;
  retry(): void;
}

/** Asks again whenever `question` changes, and drops answers that come too late. */
export function useLoaded<T>(question: string, load: () => Promise<T> | T): Loaded<T> {
  const [attempt, setAttempt] = useState(0);
  const key = `${attempt} ${question}`;
  const [state, setState] = useState<{ key?: string; value?: T; error?: Error }>({});
  const latest = useLatest(load);
  useLayoutEffect(() => {
    let wanted = true;
    Promise.resolve()
      .then(latest.current)
      .then(
        (value) => wanted && setState({ key, value }),
        (error: Error) => wanted && setState({ key, error }),
      );
    return () => {
      wanted = false;
    };
  }, [key, latest]);
  const loading = state.key !== key;
  return {
    value: state.value,
    error: loading ? undefined : state.error,
    loading,
    retry: () => setAttempt(attempt + 1),
  };
}

/** For listeners and timers that outlive one rendering. */
export function useLatest<T>(value: T): { current: T } {
  const [box] = useState({ current: value });
  box.current = value;
  return box;
}

export function useWindowEvent<K extends keyof WindowEventMap>(
  name: K,
  listener: (event: WindowEventMap[K]) => void,
): void {
  const latest = useLatest(listener);
  useEffect(() => {
    const call = (event: WindowEventMap[K]) => latest.current(event);
    addEventListener(name, call);
    return () => removeEventListener(name, call);
  }, [name, latest]);
}

/** Keys that are not meant for a field, a dialog or the browser. */
export function useShortcuts(listener: (event: KeyboardEvent) => void): void {
  useWindowEvent("keydown", (event) => {
    const taken =
      event.target instanceof Element && event.target.closest("input, select, textarea, dialog");
    if (!taken && !event.ctrlKey && !event.metaKey && !event.altKey) listener(event);
  });
}

export interface Size {
  width: number;
  height: number;
}

export function useSize<T extends HTMLElement>(): [RefObject<T | null>, Size] {
  const element = useRef<T>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = () => setSize({ width: target.clientWidth, height: target.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, []);
  return [element, size];
}

const FONT = "11px Inter, system-ui, sans-serif";

/** Paints after every rendering, in CSS pixels and as sharply as the screen allows. */
export function useCanvas(
  size: Size,
  paint: (context: CanvasRenderingContext2D) => void,
): RefObject<HTMLCanvasElement | null> {
  const element = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const canvas = element.current;
    const context = canvas?.getContext("2d");
    if (!canvas || !context || size.width <= 0 || size.height <= 0) return;
    const [width, height] = [size.width, size.height].map((n) => Math.round(n * devicePixelRatio));
    if (width && height && (canvas.width !== width || canvas.height !== height)) {
      Object.assign(canvas, { width, height });
      Object.assign(canvas.style, { width: `${size.width}px`, height: `${size.height}px` });
    }
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, size.width, size.height);
    context.font = FONT;
    context.textBaseline = "middle";
    context.textAlign = "left";
    paint(context);
  });
  return element;
}
