// The SQL and Diff pages, and the Capture button.
import { once } from "node:events";
import { createServer } from "node:net";
import { expect } from "@playwright/test";
import { SQL_EXAMPLES } from "../src/pages/sql_examples";
import { param, region, rowsOf, tab, test } from "./harness";
import { MARKUP, training } from "./traces";

const button = (page, name) => page.getByRole("button", { name, exact: true });

/** The same program at half the speed, with aten::relu under another name. */
function slowed(trace, renamed) {
  const { traceEvents, ...rest } = JSON.parse(trace);
  for (const event of traceEvents) {
    if (event.ph === "X") Object.assign(event, { ts: event.ts * 2, dur: event.dur * 2 });
    if (event.name === "aten::relu") event.name = renamed;
  }
  return JSON.stringify({ ...rest, traceEvents });
}

test("a query is typed, run, kept in the address and corrected", async ({ page, opscope }) => {
  opscope.expectsRefusals = true;
  await page.goto(`${await opscope.address("serve", { "trace.json": training() })}#sql`);
  const editor = page.getByRole("textbox", { name: "Query" });
  const query = `SELECT count(*) + 1 AS n, NULL AS z, '${MARKUP}' AS t FROM events WHERE kind = 'kernel'`;
  await editor.fill(query.slice(0, -4));
  await editor.pressSequentially(`${query.slice(-4)} --1`);
  await editor.press("Control+Enter");
  await expect.poll(() => rowsOf(region(page, "Result"))).toEqual([`9 | – | ${MARKUP}`]);
  expect(param(page, "query")).toBe(`${query} --1`);

  await editor.fill("SELECT nothing_such FROM events");
  await button(page, "Run").click();
  await expect(page.getByRole("alert")).toContainText("no such column: nothing_such");
  await page.goBack();
  await expect(editor).toHaveValue(`${query} --1`);

  for (const [title, text] of Object.entries(SQL_EXAMPLES)) {
    const answered = page.waitForResponse(
      (r) => new URL(r.url()).searchParams.get("query") === text,
    );
    await button(page, title).click();
    expect((await (await answered).json()).tables[0].rows.length, title).toBeGreaterThan(0);
  }
});

test("two runs stand side by side, either way round", async ({ page, opscope }) => {
  const fast = training({ steps: 8 });
  const files = { "fast/t.json": fast, "other/t.json": fast, "slow/t.json": slowed(fast, MARKUP) };
  await page.goto(await opscope.address("serve", files));
  await page.getByRole("link", { name: "slow" }).click();
  await tab(page, "Compare").click();
  const before = page.getByRole("combobox", { name: "Before" });
  await before.selectOption(await before.getByRole("option", { name: "fast" }).textContent());
  const first = async () => (await rowsOf(region(page, "Summary")))[0];
  await expect
    .poll(first)
    .toMatch(/^Median step \| 1.00 ms \| 2.00 ms \| \+100% \| .* to .* \| worse$/);
  const bars = region(page, "Summary").locator(".bar span");
  expect(
    (await bars.nth(1).boundingBox()).width / (await bars.nth(0).boundingBox()).width,
  ).toBeCloseTo(2, 1);
  await expect(
    region(page, "Steps after").getByRole("img", { name: /^Step \d: 2.00 ms$/ }),
  ).toHaveCount(8);
  const ops = await rowsOf(region(page, "Every op, per step"));
  expect(ops).toContainEqual(expect.stringContaining(`${MARKUP} | device | new | 0 | 200 µs`));
  expect(ops).toContainEqual(expect.stringContaining("aten::relu | device | gone | 100 µs | 0"));

  await button(page, "Swap").click();
  await expect
    .poll(first)
    .toMatch(/^Median step \| 2.00 ms \| 1.00 ms \| -50% \| .* to .* \| better$/);
});

test("Capture says when nothing is listening", async ({ page, opscope }) => {
  opscope.expectsRefusals = true;
  await page.goto(await opscope.address("serve", {}));
  const own = createServer().listen(0, "127.0.0.1");
  await once(own, "listening");
  const target = `127.0.0.1:${own.address().port}`;
  await once(own.close(), "close");
  await button(page, "Capture").click();
  await page.getByLabel("Profiler servers").fill(target);
  await button(page, "Start").click();
  await expect(page.getByRole("alert")).toContainText(`${target}: nothing is listening there`);
});

test("a report file offers none of them", async ({ page, opscope }) => {
  await page.goto(await opscope.address("report", { "trace.json": training() }));
  await expect(tab(page, "Timeline")).toBeVisible();
  await expect(tab(page, "SQL").or(tab(page, "Compare")).or(button(page, "Capture"))).toHaveCount(
    0,
  );
});
