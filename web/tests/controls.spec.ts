// Tables, options and waiting.
import { readFileSync, writeFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { param, region, rowsOf, tab, test } from "./harness";
import { opsNamed, training, twoRanks } from "./traces";

test("a query's numbers are exact, add up in groups, and can be filtered @firefox", async ({
  page,
  opscope,
}) => {
  const query = `SELECT 'b' AS label, 2 AS transposes, 0.1 + 0.2 AS mean_us, 9007199254740993 AS big
    UNION ALL SELECT 'b', 2, 1, 110 UNION ALL SELECT 'a', 1, 1, 7`;
  await page.goto(
    `${await opscope.address("serve", { "trace.json": training() })}#sql&query=${encodeURIComponent(query)}`,
  );
  const table = region(page, "Result");
  await expect(table).toContainText("9007199254740993");
  await expect(table.locator('td[title="0.3"]')).toHaveCount(1);
  await table.getByLabel("Filter rows").fill("110");
  await expect(table.locator("tbody tr")).toHaveCount(1);
  await table.getByLabel("Filter rows").fill("");

  await table.getByLabel("Group by").selectOption("label");
  await table.getByRole("button", { name: "label" }).click();
  await expect
    .poll(() => rowsOf(table))
    .toEqual([
      expect.stringMatching(/^a \(1\) \| 1 /),
      expect.stringMatching(/^b \(2\) \| 4 \| – /),
    ]);
});

test("a filter finds a flag, and sorting shows the top rows", async ({ page, opscope }) => {
  const names = Array.from({ length: 500 }, (_, i) => `op_${i}_`);
  const address = await opscope.address("serve", {
    "a/trace.json": opsNamed(names),
    "b/trace.json": training(),
  });
  await page.goto(`${address}#ops&run=a`);
  const table = region(page, "On the host");
  await table.locator(".grid").evaluate((grid) => grid.scrollTo(0, 6000));
  await table.getByRole("button", { name: "op", exact: true }).click();
  await expect(table.getByRole("link", { name: "op_0_" })).toBeInViewport();

  await page.goto(`${address}#input&run=b&stages.all=1&stages.filter=yes`);
  await expect(page.locator('[data-table="stages"]')).toContainText("1 of 1 row");
});

test("a field keeps the keys after Enter, and a click on a preset after typing counts", async ({
  page,
  opscope,
}) => {
  await page.goto(`${await opscope.address("serve", { "trace.json": training() })}#whatif`);
  const speedup = page.getByRole("textbox", { name: "speedup" });
  await speedup.fill("3");
  await speedup.press("Enter");
  await expect(page.getByText("3 times as fast")).toBeVisible();
  await page.keyboard.type("1");
  await expect(speedup).toHaveValue("31");
  await page.getByRole("button", { name: "No wait for input" }).click({ delay: 300 });
  await expect.poll(() => param(page, "without")).toBe("input");
});

test("where the program names a flag, the page offers its control", async ({ page, opscope }) => {
  await page.goto(`${await opscope.address("serve", twoRanks())}#whatif`);
  await expect(page.locator("main")).toContainText("To predict a change");
  await expect(page.locator("main")).not.toContainText("--");
  await page.getByRole("button", { name: "speedup 2" }).click();
  await expect(page.getByText("2 times as fast")).toBeVisible();
});

test("a tab remembers a draft and a zoom", async ({ page, opscope }) => {
  await page.goto(
    `${await opscope.address("serve", { "trace.json": training() })}#timeline&t=100,400`,
  );
  await tab(page, "SQL").click();
  await page.getByRole("textbox", { name: "Query" }).fill("SELECT 1");
  await tab(page, "Timeline").click();
  await expect(page.locator("[data-span]")).toHaveText("300 µs");
  await tab(page, "SQL").click();
  await expect(page.getByRole("textbox", { name: "Query" })).toHaveValue("SELECT 1");
});

test("a slow answer shows no old totals, and a lost one can be asked for again", async ({
  page,
  opscope,
}) => {
  opscope.expectsRefusals = true;
  const address = await opscope.address("serve", { "trace.json": training() });
  await page.goto(`${address}#timeline&range=0,1000`);
  const panel = page.getByRole("complementary", { name: "Selection" });
  await expect(panel).toContainText("250 µs");
  const held = [];
  await page.route("**/totals?*", (route) => held.push(route), { times: 1 });
  await page.goto(page.url().replace("0,1000", "0,2000"));
  await expect(panel.getByRole("status")).toContainText("Adding up");
  await expect(panel).not.toContainText("250 µs");

  await expect.poll(() => held.length).toBe(1);
  await held[0].abort();
  await panel.getByRole("button", { name: "Try again" }).click();
  await expect(panel).toContainText("500 µs");
});

test("a report file that is cut short says so", async ({ page, opscope }) => {
  const address = await opscope.address("report", { "trace.json": training() });
  const html = readFileSync(new URL(address), "utf8");
  writeFileSync(new URL(address), html.slice(0, html.indexOf('id="data">') + 500));
  await page.goto(address);
  await expect(page.getByText("may be cut short")).toBeVisible();
});
