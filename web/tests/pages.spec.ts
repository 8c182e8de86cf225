import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { EXAMPLES, MODES, panel, param, rowsOf, tab, test } from "./harness";
import { MARKUP, opsNamed, training } from "./traces";

const region = (page, name) => page.getByRole("region", { name });

async function csvOf(page, table) {
  const download = page.waitForEvent("download");
  await table.getByRole("button", { name: "CSV" }).click();
  return readFileSync(await (await download).path(), "utf8").split("\n");
}

for (const mode of MODES) {
  test.describe(mode, () => {
    test("the overview has the step, its parts, and findings that lead to evidence", async ({
      page,
      opscope,
    }) => {
      await page.goto(`${await opscope.address(mode, { "trace.json": training() })}#profile`);
      await expect(page.getByText("A step takes 1.00 ms")).toContainText("works for 35%");
      await expect(page.locator(".figure")).toContainText("Waiting for input400 µs40%");

      const thirdBar = region(page, "Every step").getByRole("link").nth(2);
      await thirdBar.hover();
      await expect(page.getByRole("tooltip")).toContainText(
        "Step 2: 1.00 ms Device compute: 350 µs (35%)",
      );
      await thirdBar.click();
      await expect(page.locator("[data-span]")).toHaveText("1.50 ms");
      await page.goBack();

      await page
        .locator(".finding", { hasText: "input" })
        .getByText("Show in the timeline")
        .first()
        .click();
      await expect(page.locator("[data-span]")).toHaveText("600 µs");
    });

    test("every page of a real profile opens, by key too @firefox", async ({ page, opscope }) => {
      await page.goto(await opscope[mode](`${EXAMPLES}/tensorflow-slow-input`));
      const sections = page.getByRole("navigation", { name: "Sections" }).getByRole("link");
      await expect(page.getByText("A step takes")).toBeVisible();
      await expect(sections).toContainText(["Overview", "Timeline", "Time", "Memory"]);
      await expect(sections.filter({ hasText: "Ranks" })).toHaveCount(0);
      const opens = async (link) => {
        await link.click();
        await expect(link).toHaveAttribute("aria-current", "page");
        await expect(page.locator('[aria-busy="false"]')).toBeVisible();
        await expect(page.getByRole("alert")).toHaveCount(0);
      };
      for (const section of await sections.all()) {
        await opens(section);
        for (const link of await page
          .getByRole("navigation", { name: "Pages" })
          .getByRole("link")
          .all())
          await opens(link);
      }
      await page.keyboard.press("3");
      await expect(sections.nth(2)).toHaveAttribute("aria-current", "page");
      await page.getByLabel("Pages with no data").selectOption("kernels");
      await expect(page.getByText("holds no kernels")).toBeVisible();
    });

    test("a row leads to its events, and an option asks again", async ({ page, opscope }) => {
      await page.goto(`${await opscope.address(mode, { "trace.json": training() })}#kernels`);
      await page.getByRole("combobox", { name: "by", exact: true }).selectOption("name");
      await expect.poll(() => param(page, "by")).toBe("name");
      await region(page, "Kernels").getByRole("link", { name: "relu_kernel" }).click();
      await expect(page.locator(".search output")).toHaveText("1 of 4");
      await expect(panel(page)).toContainText("Start850.000 µs");
      await page.goBack();
      await tab(page, "Ops").click();
      await region(page, "On the host").getByRole("link", { name: "aten::addmm" }).click();
      await expect(panel(page)).toContainText("Start450.000 µs");
    });

    test("names stay text, in the page and in CSV", async ({ page, opscope }) => {
      const files = { "<b>x/trace.json": opsNamed([MARKUP, 'a;@b,"c"', "=1+1"]) };
      await page.goto(`${await opscope.address(mode, files)}#ops`);
      const table = region(page, "On the host");
      const csv = await csvOf(page, table);
      expect(csv[1]).toMatch(/^host,'=1\+1,/);
      expect(csv[2]).toMatch(/^host,"a;'@b,""c""",/);
      await table.getByRole("link", { name: MARKUP }).click();
      await expect(panel(page).getByRole("heading").first()).toHaveText(MARKUP);
      await expect(page.locator("img, b")).toHaveCount(0);
    });
  });
}

test("a table sorts, filters, groups and exports", async ({ page, opscope }) => {
  await page.goto(`${await opscope.address("serve", { "trace.json": training() })}#kernels`);
  const table = region(page, "Kernels");
  const names = table.getByRole("link");
  await expect(names).toHaveText(["gemm_kernel", "relu_kernel"]);
  await table.getByRole("button", { name: "total" }).click();
  await table.getByRole("button", { name: "total" }).click();
  await expect(names).toHaveText(["relu_kernel", "gemm_kernel"]);
  await page.reload();
  await expect(names).toHaveText(["relu_kernel", "gemm_kernel"]);

  await table.getByLabel("Filter rows").fill("ADDMM");
  await expect(names).toHaveText(["gemm_kernel"]);
  const csv = await csvOf(page, table);
  expect(csv).toHaveLength(3);
  expect(csv[1]).toMatch(/^gemm_kernel,gemm_kernel,aten::addmm,4,1000,/);

  await tab(page, "Ops").click();
  const ops = region(page, "On the device");
  await ops.getByRole("button", { name: "All columns" }).click();
  await ops.getByLabel("Group by").selectOption("side");
  await expect
    .poll(() => rowsOf(ops))
    .toEqual([expect.stringMatching(/^device \(3\) .* 1.40 ms \| 100%$/)]);
  await ops.getByRole("button", { name: "device (3)" }).click();
  await expect(ops.locator("tbody tr")).toHaveCount(4);
});

test("a table of 100,000 rows draws only those in sight", async ({ page, opscope }) => {
  const names = Array.from({ length: 100_000 }, (_, i) => `op_${i}_`);
  await page.goto(`${await opscope.address("serve", { "trace.json": opsNamed(names) })}#ops`);
  const table = region(page, "On the host");
  await expect(table).toContainText("100,000 rows");
  expect(await table.locator("tr").count()).toBeLessThan(100);
  await table.locator(".grid").evaluate((grid) => grid.scrollTo(0, grid.scrollHeight));
  await expect(table.getByRole("link", { name: "op_0_" })).toBeAttached();
  await table.getByLabel("Filter rows").fill("op_54321_");
  await expect(table.getByRole("link")).toHaveText(["op_54321_"]);
});

test("the flame graph adds up by scope, zooms, and leads to the timeline", async ({
  page,
  opscope,
}) => {
  const files = { "trace.json": opsNamed(["net/conv/a", "net/conv/b", "net/dense", "loss"]) };
  await page.goto(`${await opscope.address("serve", files)}#ops`);
  const box = (name) => page.locator(".flames").getByRole("button", { name });
  const share = async (name) =>
    (await box(name).boundingBox()).width / (await box("All on").boundingBox()).width;
  expect(await share("net, 6.00 µs")).toBeCloseTo(0.6, 2);
  await box("conv, 3.00 µs").click();
  await expect(box("loss")).toBeHidden();
  expect(await share("b, 2.00 µs")).toBeCloseTo(2 / 3, 2);
  await box("b, 2.00 µs").click();
  await expect(panel(page)).toContainText("Opnet/conv/b");
});

test("filters are controls, and a wrong one says what there is", async ({ page, opscope }) => {
  opscope.expectsRefusals = true;
  await page.goto(`${await opscope.address("serve", { "trace.json": training() })}#steps`);
  const steps = page.locator('.selection [name="steps"]');
  await steps.fill("1:2");
  await steps.press("Enter");
  await expect(region(page, "Steps").getByRole("link")).toHaveText(["1", "2"]);
  await steps.fill("9");
  await steps.press("Enter");
  await expect(page.getByRole("alert")).toContainText("Its steps run from 0 to 3");
  await page.getByRole("button", { name: "Clear" }).click();
  await expect(region(page, "Steps").getByRole("link")).toHaveCount(4);
  await expect(steps).toHaveValue("");
});

test("a profile appears once it is whole, and a change to it is offered", async ({
  page,
  opscope,
}) => {
  const folder = opscope.folder({});
  await page.goto(`${await opscope.serve(folder)}#runs`);
  await expect(page.getByText("No profile yet")).toBeVisible();
  const text = training();
  writeFileSync(`${folder}/trace.json`, text.slice(0, 2000));
  await expect(page.getByText("is still being written")).toBeVisible();
  await expect(region(page, "Runs")).toBeHidden();
  appendFileSync(`${folder}/trace.json`, text.slice(2000));
  await region(page, "Runs").getByRole("link").click();
  await expect(page.getByText("4 steps").first()).toBeVisible();

  writeFileSync(`${folder}/trace.json`, training({ steps: 6 }));
  await page.getByRole("button", { name: "Show the new version" }).click();
  await expect(page.getByText("6 steps").first()).toBeVisible();
});

test("a file can be dropped or chosen, and one that is no profile says so", async ({
  page,
  opscope,
}) => {
  opscope.expectsRefusals = true;
  await page.goto(await opscope.serve(opscope.folder({})));
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("hello") });
  await expect(page.getByRole("alert")).toContainText("notes.txt is text with no profile in it");
  const dataTransfer = await page.evaluateHandle((text) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], "mine.json"));
    return transfer;
  }, training());
  await page.dispatchEvent("main", "dragover", { dataTransfer });
  await expect(page.locator(".drop")).toBeVisible();
  await page.dispatchEvent("main", "drop", { dataTransfer });
  await expect(page.getByText("A step takes 1.00 ms")).toBeVisible();
  expect(param(page, "run")).toBe("upload 1: mine.json");
});

test("runs are switched in place, and a bad one or a lost server says what to do", async ({
  page,
  opscope,
}) => {
  opscope.expectsRefusals = true;
  const files = { "good/trace.json": training(), "bad/trace.json": '{"traceEvents": []}' };
  await page.goto(await opscope.address("serve", files));
  await region(page, "Runs").getByRole("link", { name: "bad" }).click();
  await expect(page.getByRole("alert")).toContainText("holds no events");
  await page.getByLabel("Run", { exact: true }).selectOption("good");
  await expect(page.getByText("A step takes 1.00 ms")).toBeVisible();
  opscope.servers[0].kill();
  await expect(page.getByRole("alert")).toContainText("still running");
});

test("progress shows while a run is read", async ({ page, opscope }) => {
  const address = await opscope.address("serve", { "trace.json": training() });
  let release = () => {};
  const released = new Promise((resolve) => {
    release = resolve;
  });
  await page.route("**/internal/open?*", (route) => released.then(() => route.continue()));
  await page.goto(address);
  await expect(page.getByRole("status")).toContainText("Reading");
  await expect(page.getByRole("progressbar")).toBeVisible();
  release();
  await expect(page.getByText("A step takes 1.00 ms")).toBeVisible();
});

test("the token is asked for once, under a path prefix too, and the view survives", async ({
  page,
  opscope,
}) => {
  opscope.expectsRefusals = true;
  const folder = opscope.folder({ "trace.json": training() });
  const [address, token] = (await opscope.serve(folder, "--token", "--path_prefix=/a/b")).split(
    "?token=",
  );
  await page.goto(`${address}#profile&tag=trace_viewer@`);
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toHaveText("That is not the token.");
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await expect(region(page, "Tracks")).toBeVisible();
  expect(page.url()).not.toContain(token);
  await page.reload();
  await expect(region(page, "Tracks")).toBeVisible();
});

test("the theme follows the system until it is chosen, and ? lists the shortcuts", async ({
  page,
  opscope,
}) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(await opscope.address("serve", { "trace.json": training() }));
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  await page.getByRole("button", { name: "Light or dark" }).click();
  await page.reload();
  await expect(page.getByText("A step takes 1.00 ms")).toBeVisible();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "light");
  await page.keyboard.press("?");
  await expect(page.getByRole("dialog")).toContainText("Zoom in and out");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toBeHidden();
});

test("evidence in a table leads to it, even if its page tucks it away", async ({
  page,
  opscope,
}) => {
  const address = await opscope.address("serve", { "trace.json": training() });
  await page.route("**/results/report?*", async (route) => {
    const json = await (await route.fetch()).json();
    json.notes.findings[0].evidence[0].table = "device_steps";
    await route.fulfill({ json });
  });
  await page.goto(address);
  await page.getByText("Show the table").first().click();
  await expect(page.locator('[data-table="device_steps"]')).toBeInViewport();
});
