// format.ts repeats the program's way of printing numbers. Both must print the same text.
import { execFileSync } from "node:child_process";
import { expect } from "@playwright/test";
import { formatBytes, formatCell, formatCount, formatShare, formatTime } from "../src/format";
import { OPSCOPE, test } from "./harness";

const event = (name, ts, rest) => ({ name, pid: 1, tid: 1, ts, ...rest });
const op = (name, ts, dur, args = {}) => event(name, ts, { ph: "X", cat: "cpu_op", dur, args });

/** The cells of the table's row that starts with `name`, as the command prints them. */
function printed(command, traceEvents, name) {
  const input = JSON.stringify({ schemaVersion: 1, traceEvents });
  const lines = execFileSync(OPSCOPE, [command, "-"], { input, encoding: "utf8" }).split("\n");
  return lines.map((line) => line.trim().split(/ {2,}/)).find((cells) => cells[0] === name);
}

test("halves round up", () => {
  for (const [us, text] of [
    [126_500, "127 ms"],
    [12_250, "12.3 ms"],
    [1_125, "1.13 ms"],
  ]) {
    expect(formatTime(us)).toBe(text);
    expect(printed("ops", [op("work", 0, us)], "work")).toContain(text);
  }
});

test("times agree on both sides of each change of unit or digits", () => {
  for (const us of [0.001, 0.999, 1, 9.994, 9.996, 99.94, 99.96, 999.4, 999.5, 999_500, 4e9]) {
    expect(printed("ops", [op("work", 0, us)], "work")).toContain(formatTime(us));
  }
});

test("sizes agree", () => {
  for (const bytes of [1, 999, 1000, 1152, 10_235, 102_349, 1_023_488, 5 * 2 ** 30, 3 * 2 ** 40]) {
    const args = {
      Addr: 16,
      Bytes: bytes,
      "Total Allocated": bytes,
      "Device Type": 0,
      "Device Id": -1,
    };
    const events = [op("work", 0, 10), event("[memory]", 1, { ph: "i", args })];
    expect(printed("memory", events, "work")).toContain(formatBytes(bytes));
  }
});

test("shares agree", () => {
  for (const part of [4, 5, 125, 994, 996, 1250, 9960]) {
    const events = [op("work", 0, part), op("rest", part, 10_000 - part)];
    expect(printed("ops", events, "work")).toContain(formatShare(part / 10_000));
  }
});

test("counts agree", () => {
  for (const count of [999, 1000, 12_345]) {
    const events = Array.from({ length: count }, (_, i) => op("work", 2 * i, 1));
    expect(printed("ops", events, "work")).toContain(formatCount(count));
  }
});

test("plain numbers agree", () => {
  for (const n of [2, 9, 100, 1000, 10_000]) {
    const matrix = [n, n];
    const args = { "Input Dims": [matrix, matrix], "Input type": ["float", "float"] };
    // 2n³ FLOPs in 1,000 µs.
    const teraflops = (2 * n ** 3) / 1e9;
    const cells = printed("roofline", [op("aten::mm", 0, 1000, args)], "aten::mm");
    expect(cells).toContain(formatCell(teraflops, "number"));
  }
});
