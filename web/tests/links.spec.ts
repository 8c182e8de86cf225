// A row leads to its own events, and an address to the same screen.
import { utimesSync, writeFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { fieldsOf } from "../src/data/types";
import { MODES, panel, param, region, rowsOf, tab, test, withRuns } from "./harness";
import { jobRank, twoRanks } from "./traces";

const found = (page) => page.locator(".search output");
const headings = (page) => page.locator(".heading.host");

/** What each row's events must add up to: how many they are, or how long they last. */
const TRUTH = {
  kernels: ({ count, total_us }) => ({ count, time: total_us }),
  copies: ({ count, total_us }) => ({ count, time: total_us }),
  ops: ({ side, count, total_us }) => (side === "host" ? { count } : { time: total_us }),
  roofline: ({ total_us }) => ({ time: total_us }),
  phases: ({ total_us }) => ({ time: total_us }),
  work_kinds: ({ total_us }) => ({ time: total_us }),
  layers: ({ total_us }) => ({ time: total_us }),
  layer_types: ({ forward_us, backward_us }) => ({ time: forward_us + backward_us }),
  stages: ({ count, self_us }) => ({ count, time: self_us }),
  collectives: ({ count, transfer_us, waiting_us }) =>
    waiting_us === null
      ? { count, time: transfer_us }
      : { count: 2 * count, time: 2 * (transfer_us + waiting_us) },
  // Each step runs aten::mm twice, and each run has a kernel.
  at_peak: ({ rank }) => ({ count: 16, time: 4 * (80 + 180 * (1 + rank)) }),
  op_placement: ({ name }) => ({ op: name }),
};
const ALIKE = {
  top_kernels: "kernels",
  top_ops: "ops",
  top_types: "ops",
  layer_tree: "layers",
  top_layers: "layers",
};

async function eventsOf(timeline, query) {
  const events = [];
  for (
    let hit = await timeline.search(query, { start_us: -1, id: -1 }, "next");
    events.length < hit.count;
  ) {
    events.push(hit.event);
    hit = await timeline.search(query, hit.event, "next");
  }
  return events;
}

test("every row of every table has exactly its own events", async ({ opscope }) => {
  await withRuns(opscope, opscope.folder(twoRanks()), async ({ registry, server, file }) => {
    const checked = new Set();
    for (const [run, selection] of [
      [server, {}],
      [server, { ranks: "1", steps: "1:2" }],
      [file, {}],
    ]) {
      for (const { name, options } of registry.analyses) {
        for (const by of options.find((each) => each.name === "by")?.choices ?? [undefined]) {
          const { tables } = await run.result(name, { ...selection, ...(by && { by }) });
          for (const table of tables.filter(({ link }) => link)) {
            const kind = ALIKE[table.name] ?? table.name;
            for (const row of table.rows
              .map((cells) => fieldsOf(table, cells))
              .filter(({ $row }) => $row)) {
              if (kind === "at_peak" && selection.steps) continue;
              const events = await eventsOf(run.timeline, {
                ...selection,
                of: row.$link,
                row: row.$row,
              });
              const time = events.reduce((sum, event) => sum + event.duration_us, 0);
              const op = [...new Set(events.map((event) => event.op))].join();
              expect
                .soft({ count: events.length, time, op }, `${table.name} ${JSON.stringify(row)}`)
                .toMatchObject(TRUTH[kind](row));
              checked.add(kind);
            }
          }
        }
      }
    }
    expect([...checked].sort()).toEqual(Object.keys(TRUTH).sort());
  });
});

/** All the text, and the timeline's picture, once they have stopped changing. */
async function screenOf(page) {
  const now = () =>
    page.evaluate(() => {
      const isBusy =
        document.querySelector('[aria-busy="true"], .waiting') || !document.querySelector("main");
      const picture = document.querySelector(".stage canvas")?.toDataURL() ?? "";
      return isBusy
        ? ""
        : `${location.hash}\n${document.querySelector(".app").textContent}\n${picture.length}`;
    });
  await page.mouse.move(0, 0);
  for (let [last, next] = ["", await now()]; ; [last, next] = [next, await now()]) {
    if (next && next === last) return next;
    await page.waitForTimeout(350);
  }
}

const shows = (page, screen) => expect.poll(() => screenOf(page)).toBe(screen);

for (const name of [
  "overview",
  "steps",
  "model",
  "ops",
  "kernels",
  "roofline",
  "input",
  "collectives",
  "memory",
  "placement",
]) {
  test(`${name}: a reload, a copied address and Back give the same screen`, async ({
    page,
    context,
    opscope,
  }) => {
    await page.goto(`${await opscope.address("serve", twoRanks())}#${name}`);
    await expect(page.locator("tbody a").first()).toBeVisible();
    const before = await screenOf(page);
    await page.locator("tbody a").last().click();
    await expect.poll(() => param(page, "y")).toBeTruthy();
    const after = await screenOf(page);
    expect(after).not.toContain("No match");

    await page.reload();
    await shows(page, after);
    const other = await context.newPage();
    await other.goto(page.url());
    await shows(other, after);
    await page.goBack();
    await shows(page, before);
  });
}

test("the selection holds across pages, links and Back @firefox", async ({ page, opscope }) => {
  await page.goto(`${await opscope.address("serve", twoRanks())}#kernels`);
  const ranks = page.locator('.selection [name="ranks"]');
  await ranks.fill("1");
  await ranks.press("Enter");
  await expect
    .poll(() => rowsOf(region(page, "Kernels")))
    .toContainEqual(expect.stringContaining("aten::addmm | 4 | 806 µs"));
  await region(page, "Kernels").getByRole("row", { name: "aten::addmm" }).getByRole("link").click();
  await expect(found(page)).toHaveText("4 of 4");
  await expect(panel(page)).toContainText("Duration203 µs");
  await expect(page.locator(".heading.row", { hasText: "stream 7" })).toHaveCount(1);

  await tab(page, "Memory").click();
  await expect(page.getByText(/peaks at .*2.00 MiB/)).toBeVisible();
  await expect(ranks).toHaveValue("1");
  await page.getByRole("button", { name: "Clear" }).click();
  await expect(ranks).toHaveValue("");
  await page.goBack();
  await expect(ranks).toHaveValue("1");
});

test("a shared event stays the same when another rank's file arrives @firefox", async ({
  page,
  opscope,
}) => {
  const folder = opscope.folder({ "rank1.json": jobRank(1) });
  const address = await opscope.serve(folder);
  await page.goto(`${address}#timeline&find=name:aten::linear`);
  await expect(panel(page)).toContainText("seed9007199254740993");
  const event = param(page, "event");

  writeFileSync(`${folder}/rank0.json`, jobRank(0));
  utimesSync(`${folder}/rank0.json`, 1.7e9, 1.7e9);
  await page.goto("about:blank");
  await page.goto(`${await opscope.serve(folder)}#timeline&event=${encodeURIComponent(event)}`);
  await expect(panel(page)).toContainText("Opaten::linear");
  await expect(panel(page)).toContainText("Trackrank 1");
});

test("the ruler is of the rank that fills the stage, and Back restores the scroll", async ({
  page,
  opscope,
}) => {
  await page.setViewportSize({ width: 1440, height: 480 });
  await page.goto(`${await opscope.address("serve", twoRanks())}#timeline&t=2000,4000`);
  const first = await screenOf(page);
  await page.keyboard.press("0");
  await page.locator(".tracks").evaluate((box) => box.scrollTo(0, box.scrollHeight));
  await expect(page.locator(".corner")).toHaveText("Steps of rank 1");
  await expect.poll(() => param(page, "y")).toContain("@rank 1");

  const canvas = await page.locator(".stage canvas").boundingBox();
  await page.mouse.click(canvas.x + canvas.width * 0.6, canvas.y + 30);
  await expect(panel(page).getByRole("heading").first()).toContainText("Step 2 · rank 1");
  await expect
    .poll(() => rowsOf(panel(page)))
    .toContain("device | aten::addmm | aten::addmm | 1 | 202 µs");
  await page.getByRole("button", { name: "Critical path" }).click();
  await expect(page.getByText("critical path of step 2.")).toBeVisible();

  for (let i = 0; i < 3; i++) await page.goBack();
  await shows(page, first);
});

for (const mode of MODES) {
  test(`${mode}: a range counts its own rows once, and its table leads into it`, async ({
    page,
    opscope,
  }) => {
    await page.goto(
      `${await opscope.address(mode, twoRanks())}#timeline&t=0,8000&fold=rank 0|rank 1`,
    );
    await screenOf(page);
    const canvas = await page.locator(".stage canvas").boundingBox();
    const y = (await headings(page).last().boundingBox()).y + 10;
    await page.mouse.move(canvas.x + canvas.width * 0.26, y);
    await page.mouse.down();
    await page.mouse.move(canvas.x + canvas.width * 0.74, y, { steps: 3 });
    await page.mouse.up();
    const row = panel(page).getByRole("row", { name: /^device aten::addmm/ });
    await expect(row).toContainText("403 µs");

    await row.getByRole("link").click();
    await expect(found(page)).toHaveText("2 of 2");
    await expect(panel(page)).toContainText("Duration202 µs");
    await panel(page).getByRole("button", { name: "Close" }).click();
    await expect(row).toContainText("403 µs");
  });

  test(`${mode}: the timeline opens on a step, with layers and the causes of idle time`, async ({
    page,
    opscope,
  }) => {
    await page.goto(`${await opscope.address(mode, twoRanks())}#timeline`);
    await expect(page.locator("[data-span]")).toHaveText("2.20 ms");
    await screenOf(page);
    const canvas = await page.locator(".stage canvas").boundingBox();
    const hover = async (track, time, depth) => {
      const { y } = await page.locator(".heading.row", { hasText: track }).first().boundingBox();
      await page.mouse.move(canvas.x + (canvas.width * (time + 100)) / 2200, y + 12 + 18 * depth);
    };
    await hover("layers", 450, 2);
    await expect(page.getByRole("tooltip")).toContainText("Linear");
    await hover("stream 7", 150, 0);
    await expect(page.getByRole("tooltip")).toContainText("waiting for the next batch");

    // As it is drawn, and as a paste brings it.
    await page.getByRole("searchbox").fill("cutlass_80_tensorop_s1688gemm_128x64 ");
    await expect(found(page)).toHaveText("24 matches");
  });

  test(`${mode}: presets change the headline, the chart and the tables`, async ({
    page,
    opscope,
  }) => {
    const address = await opscope.address(mode, twoRanks());
    await page.goto(`${address}#memory`);
    await expect(page.locator(".strong")).toContainText(/rank 1 peaks at .*2.00 MiB/);
    await page.getByRole("button", { name: /of rank 0/ }).click();
    await expect(page.locator(".strong")).toContainText(/rank 0 peaks at .*1.00 MiB/);
    await expect(region(page, "Use over time")).toContainText("Alive at the peak: 1.00 MiB");

    await page.goto(`${address}#whatif`);
    await page.getByRole("button", { name: "No wait for input" }).click();
    await expect(region(page, "Before and after")).toContainText("With the change");
  });
}

test("the new analyses have their pictures @firefox", async ({ page, opscope }) => {
  await page.goto(`${await opscope.address("serve", twoRanks())}#model`);
  // 100 and 200 µs in each of four steps, and 0 to 3 more.
  await expect(
    region(page, "Layers, forward and backward").getByRole("button", {
      name: /^Linear.*, 1.21 ms/,
    }),
  ).toBeVisible();
  await expect(region(page, "Python by file, function and line")).toContainText(
    /train\.py.*log.*line 7/,
  );
  await tab(page, "Ranks").click();
  const cells = region(page, "Who waits in which collective").getByRole("link");
  await expect(cells).toHaveCount(8);
  await expect(cells.first()).toHaveAttribute(
    "aria-label",
    "rank 0; Waits 150 µs in this all_reduce",
  );
  await expect(cells.last()).toHaveAttribute("aria-label", "rank 1; Waits 0 in this all_reduce");
});

test("files that are dropped together make one run", async ({ page, opscope }) => {
  await page.goto(await opscope.serve(opscope.folder({})));
  const files = Object.entries(twoRanks()).map(([name, text]) => ({
    name,
    mimeType: "text/plain",
    buffer: Buffer.from(text),
  }));
  await page.locator("input[type=file]").setInputFiles(files);
  await expect(page.getByText("2 ranks").first()).toBeVisible();
  await expect(page.getByLabel("Run", { exact: true }).getByRole("option")).toHaveCount(1);
});

test("no page is wider than a phone", async ({ page, opscope }) => {
  await page.setViewportSize({ width: 390, height: 800 });
  const address = await opscope.address("serve", twoRanks());
  for (const name of ["overview", "timeline", "model", "kernels", "memory", "collectives", "sql"]) {
    await page.goto(`${address}#${name}`);
    await screenOf(page);
    const main = await page
      .locator("main")
      .evaluate((each) => [each.scrollWidth, each.getBoundingClientRect().top]);
    expect(main[0], name).toBeLessThanOrEqual(390);
    expect(main[1], name).toBeLessThan(170);
  }
});
