// A report file has no server, so the page answers its timeline's questions. Both must agree.
import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { embeddedSource } from "../src/data/embedded";
import { liveSource } from "../src/data/live";
import { EXAMPLES, test } from "./harness";
import { training } from "./traces";

const realFetch = globalThis.fetch;
test.afterEach(() => {
  globalThis.fetch = realFetch;
});

/** The server's timeline and the report file's, as the page asks them. */
async function timelinesOf(opscope, folder) {
  const html = readFileSync(new URL(opscope.report(folder)), "utf8");
  const embedded = await embeddedSource(/id="data">([^<]*)/.exec(html)[1]);
  const address = await opscope.serve(folder, "--no-token");
  // The page's addresses are relative, and Node has no page.
  globalThis.fetch = (route, init) => realFetch(new URL(route, address), init);
  const live = await liveSource();
  const open = async (source) => (await source.open(embedded.fixed.run, () => true)).timeline;
  return [await open(live), await open(embedded)];
}

/** Without the page's private fields, the last digits of sums, and the order of equal totals. */
function comparable(answer) {
  const rounded = (key, value) => {
    if (key === "record" || key === "side") return undefined;
    return typeof value === "number" ? Number(value.toFixed(4)) : value;
  };
  const copy = JSON.parse(JSON.stringify(answer, rounded));
  for (const totals of copy.ops ? [copy.ops, copy.events] : []) {
    const times = totals.map((total) => total.at(-1));
    expect(times).toEqual(times.toSorted((a, b) => b - a));
    totals.sort();
  }
  return copy;
}

const upTo = (count) => Array.from({ length: count }, (_, i) => i);

const PROFILES = {
  "a GPU trace": (opscope) => opscope.folder({ "trace.json": training() }),
  TensorFlow: () => `${EXAMPLES}/tensorflow1-session/run_metadata.pb`,
  PyTorch: () => `${EXAMPLES}/pytorch`,
};

for (const [name, folderOf] of Object.entries(PROFILES)) {
  test(`a report file answers as the server does, for ${name}`, async ({ opscope }) => {
    const timelines = await timelinesOf(opscope, folderOf(opscope));
    const same = async (question, ...args) => {
      const [server, file] = await Promise.all(timelines.map((each) => each[question](...args)));
      expect
        .soft(comparable(file), `${question} ${JSON.stringify(args)}`)
        .toEqual(comparable(server));
      return server;
    };

    const { start_us, end_us, rows, counters } = await same("layout");
    const at = (share) => start_us + share * (end_us - start_us);
    const levels = upTo(rows.at(-1).first_level + rows.at(-1).levels);
    const ids = new Set();
    for (const [from, to] of [
      [0, 1],
      [0.13, 0.47],
      [0.4493, 0.4571],
    ]) {
      const span = { start: at(from), end: at(to) };
      await same("totals", span, upTo(rows.length));
      for (const find of ["", "mm"]) {
        const request = {
          span,
          pixels: 997,
          levels,
          counters: upTo(counters.length),
          find,
          side: "",
        };
        const answer = await same("window", request);
        for (const { slices } of answer.levels) if (slices.length > 0) ids.add(slices[2]);
      }
    }
    expect(ids.size).toBeGreaterThan(5);
    for (const id of ids) {
      const event = await same("details", id);
      const scope = event.op.split("/")[0];
      for (const find of [
        event.name.toUpperCase(),
        `name:${event.name}`,
        `op:${event.op || "(no op)"}`,
        `type:${event.type}`,
        `scope:${scope}`,
      ]) {
        await same("search", { find, side: "" }, event, false);
        await same("search", { find, side: "host" }, event, true);
      }
    }
  });
}
