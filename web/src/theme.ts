import { useEffect, useState } from "preact/hooks";

const NAMES = ["surface", "sunken", "line", "text", "quiet", "accent", "mark"] as const;
/** The style sheet's colours, for canvases. */
export type Theme = Record<(typeof NAMES)[number], string>;

const KEY = "opscope-theme";
const CHANGED = "opscope-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

function apply(name: string): void {
  document.documentElement.dataset.theme = name;
  dispatchEvent(new Event(CHANGED));
}

// Storage is refused in some frames, and a choice then lasts until the page is left.
function stored(choice?: string): string | null {
  try {
    if (choice) localStorage.setItem(KEY, choice);
    return localStorage.getItem(KEY);
  } catch {
    return null;
  }
}

export function followTheme(): void {
  const update = () => apply(stored() ?? (system.matches ? "dark" : "light"));
  system.addEventListener("change", update);
  update();
}

export function toggleTheme(): void {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  stored(other);
  apply(other);
}

function readTheme(): Theme {
  const style = getComputedStyle(document.documentElement);
  return Object.fromEntries(
    NAMES.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]),
  ) as Theme;
}

export function useTheme(): Theme {
  const [theme, setTheme] = useState(readTheme);
  useEffect(() => {
    const update = () => setTheme(readTheme());
    addEventListener(CHANGED, update);
    return () => removeEventListener(CHANGED, update);
  }, []);
  return theme;
}
