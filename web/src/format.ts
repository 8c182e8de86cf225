// Numbers as the command line prints them, to three significant digits.
import type { Cell, Unit } from "./data/types";

/** Halves go away from zero, by the same arithmetic as in the program's units.cc. */
function fixed(value: number, decimals: number): string {
  const scale = 10 ** decimals;
  return ((Math.sign(value) * Math.round(Math.abs(value) * scale)) / scale).toFixed(decimals);
}

function scaled(amount: number, step: number, units: readonly string[]): string {
  let value = amount;
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  const size = Math.abs(value);
  const decimals = unit === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${fixed(value, decimals)} ${units[unit]}`;
}

export function formatTime(us: number): string {
  return us === 0 ? "0" : scaled(us * 1000, 1000, ["ns", "µs", "ms", "s"]);
}

/** An instant, with as many digits as tell it from one `stepUs` away. */
export function formatInstant(us: number, stepUs: number, scaleUs = us): string {
  const size = Math.abs(scaleUs);
  const [unit, name] = size >= 1e6 ? [1e6, "s"] : size >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  const decimals = Math.min(Math.max(Math.ceil(-Math.log10(stepUs / unit) - 1e-9), 0), 12);
  return us === 0 ? "0" : `${(us / unit).toFixed(decimals)} ${name}`;
}

export function formatBytes(bytes: number): string {
  return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

export function formatShare(share: number): string {
  const percent = share * 100;
  if (percent === 0) return "0%";
  if (percent > 0 && percent < 0.05) return "<0.1%";
  return `${fixed(percent, Math.abs(percent) < 9.95 ? 1 : 0)}%`;
}

/** A share that may be a gain or a loss. */
export function formatChange(share?: Cell): string {
  if (typeof share !== "number") return "–";
  const size = formatShare(Math.abs(share));
  if (size.startsWith("<")) return "0.0%";
  return share === 0 ? size : `${share < 0 ? "-" : "+"}${size}`;
}

export function formatCount(count: number): string {
  return count.toLocaleString("en-US");
}

export function countOf(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** With every digit but those that only binary fractions bring. */
export function formatExact(cell: Cell): string {
  return typeof cell === "number" && !Number.isInteger(cell)
    ? `${Number(cell.toPrecision(15))}`
    : `${cell ?? ""}`;
}

export function formatCell(cell: Cell, unit: Unit): string {
  if (cell === null) return "–";
  if (typeof cell === "string") return cell;
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  if (unit === "us") return formatTime(cell);
  if (unit === "bytes") return formatBytes(cell);
  if (unit === "share") return formatShare(cell);
  if (unit === "count") return formatCount(cell);
  if (unit !== "number" || Number.isInteger(cell)) return formatExact(cell);
  if (Math.abs(cell) >= 100) return cell.toFixed(0);
  // As C's "%.3g", which drops trailing zeros and writes 0.0000123 as 1.23e-05.
  const short = Number(cell.toPrecision(3));
  return Math.abs(short) < 1e-4 ? short.toExponential().replace(/-(\d)$/, "-0$1") : `${short}`;
}

/** 1, 2 or 5 times a power of ten, and at least `least`. */
export function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(value, most));
}
