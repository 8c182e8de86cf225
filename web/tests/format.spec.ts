import { execFileSync } from "node:child_process";
import { expect } from "@playwright/test";
import { formatTime } from "../src/format";
import { OPSCOPE, test } from "./harness";

for (const [us, text] of [
  [126_500, "127 ms"],
  [12_250, "12.3 ms"],
  [1_125, "1.13 ms"],
]) {
  test(`the page and the command line both round ${us} µs up`, () => {
    const op = { ph: "X", cat: "cpu_op", name: "work", pid: 1, tid: 1, ts: 0, dur: us };
    const input = JSON.stringify({ traceEvents: [op] });

    expect(formatTime(us)).toBe(text);
    expect(execFileSync(OPSCOPE, ["ops", "-"], { input, encoding: "utf8" })).toContain(text);
  });
}
