// The view lives in the address's fragment, as TensorBoard's does: "#timeline&run=a&t=0,10".
import { useEffect, useState } from "preact/hooks";

export type Params = Readonly<Record<string, string>>;
/** An empty or undefined value removes its key. */
export type Changes = Readonly<Record<string, string | undefined>>;

export interface Address {
  page: string;
  params: Params;
}

const CHANGED = "opscope-address";

export function currentAddress(): Address {
  const [page = "", ...rest] = location.hash.slice(1).split("&");
  return { page, params: Object.fromEntries(new URLSearchParams(rest.join("&"))) };
}

function fragmentOf(page: string, params: Changes): string {
  const encode = (text: string) =>
    encodeURIComponent(text).replace(/%(2C|2F|3A)/g, (code) => decodeURIComponent(code));
  const pairs = Object.entries(params).flatMap(([key, value]) =>
    value ? [`&${encode(key)}=${encode(value)}`] : [],
  );
  return `#${page}${pairs.join("")}`;
}

/** The filters, which hold on every page of a run. */
export const SELECTION = ["ranks", "hosts", "devices", "steps", "match"] as const;

export function selectionOf(params: Params): Params {
  return valuesOf(
    SELECTION.map((name) => ({ name })),
    params,
  );
}

/** To a page of the run that is open, with its selection, unless `params` names another run. */
export function linkTo(page: string, params: Changes = {}): string {
  const now = currentAddress().params;
  const kept = (params.run ?? now.run) === now.run ? selectionOf(now) : {};
  return fragmentOf(page, { run: now.run, ...kept, ...params });
}

/** Each page's address as it was left, the latest last. */
const visits = new Map<string, Address>();

function visitKey(page: string, params: Params): string {
  // A zoom is of no use for other steps.
  return JSON.stringify([page, params.run, page === "timeline" && selectionOf(params)]);
}

/** To the one of `pages` that was open last, as it was left. Or else to the first. */
export function linkBack(pages: readonly string[]): string {
  const now = currentAddress().params;
  const keys = pages.map((page) => visitKey(page, now));
  const last = [...visits].findLast(([key]) => keys.includes(key))?.[1];
  const selection = Object.fromEntries(SELECTION.map((name) => [name, now[name]]));
  return linkTo(last?.page ?? pages[0] ?? "", { ...last?.params, ...selection });
}

/** Those of the address's values that are for these options. */
export function valuesOf(options: readonly { name: string }[], params: Params): Params {
  return Object.fromEntries(
    Object.entries(params).filter(([key]) => options.some(({ name }) => name === key)),
  );
}

/** "replace" is for what Back should pass over, such as each letter typed. */
export function go(fragment: string, mode: "push" | "replace" = "push"): void {
  if (fragment === location.hash) return;
  history[mode === "push" ? "pushState" : "replaceState"](null, "", fragment);
  dispatchEvent(new Event(CHANGED));
}

export function change(changes: Changes, mode: "push" | "replace" = "push"): void {
  const { page, params } = currentAddress();
  go(fragmentOf(page, { ...params, ...changes }), mode);
}

export function useAddress(): Address {
  const [address, setAddress] = useState(currentAddress);
  useEffect(() => {
    const update = () => {
      const next = currentAddress();
      const key = visitKey(next.page, next.params);
      visits.delete(key);
      visits.set(key, next);
      setAddress(next);
    };
    for (const name of ["hashchange", CHANGED]) addEventListener(name, update);
    update();
    return () => {
      for (const name of ["hashchange", CHANGED]) removeEventListener(name, update);
    };
  }, []);
  return address;
}

/** [0, 1, 2, 7] as "0-2,7". The numbers must be in order. */
export function toRanges(numbers: readonly number[]): string {
  const ranges: [number, number][] = [];
  for (const number of numbers) {
    const last = ranges.at(-1);
    if (last?.[1] === number - 1) last[1] = number;
    else ranges.push([number, number]);
  }
  return ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}
