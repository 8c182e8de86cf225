// A report file has no server, so the page answers its timeline's questions. Both must agree.
import { expect } from "@playwright/test";
import { EXAMPLES, test, withRuns } from "./harness";
import { training } from "./traces";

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
    await withRuns(opscope, folderOf(opscope), async ({ server, file }) => {
      const timelines = [server.timeline, file.timeline];
      const same = async (question, ...args) => {
        const [server, file] = await Promise.all(timelines.map((each) => each[question](...args)));
        expect
          .soft(comparable(file), `${question} ${JSON.stringify(args)}`)
          .toEqual(comparable(server));
        return server;
      };

      const { start_us, end_us, rows, counters } = await same("layout", {});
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
            query: { find },
          };
          const answer = await same("window", request);
          for (const { slices } of answer.levels) if (slices.length > 0) ids.add(slices[2]);
        }
      }
      expect(ids.size).toBeGreaterThan(5);
      for (const id of ids) {
        const event = await same("details", await same("summary", id));
        const scope = event.op.split("/")[0];
        for (const find of [
          event.name.toUpperCase(),
          `name:${event.name}`,
          `op:${event.op || "(no op)"}`,
          `type:${event.type}`,
          `scope:${scope}`,
        ]) {
          await same("search", { find }, event, "next");
          await same(
            "search",
            {
              find,
              within: { span: { start: at(0.2), end: at(0.8) }, rows: upTo(rows.length).slice(1) },
            },
            event,
            "back",
          );
        }
      }
    });
  });
}
