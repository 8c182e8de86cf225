import { expect } from "@playwright/test";
import { MODES, param, region, tab, test } from "./harness";
import { training } from "./traces";

/** A GraphDef in text: float32 convolutions, with an LRN between each two. */
function brokenGraph(convolutions) {
  const fed = (name, sizes) => `node { name: "${name}" op: "Placeholder"
    attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape { ${sizes.map((n) => `dim { size: ${n} }`).join(" ")} } } } }`;
  const layers = Array.from(
    { length: convolutions },
    (_, i) => `node { name: "conv${i}" op: "Conv2D" input: ["norm${i}", "filter"]
      attr { key: "padding" value { s: "SAME" } }
      attr { key: "strides" value { list { i: [1, 1, 1, 1] } } } }
    node { name: "norm${i + 1}" op: "LRN" input: "conv${i}" }`,
  );
  return [fed("norm0", [-1, 16, 16, 8]), fed("filter", [3, 3, 8, 8]), ...layers].join("\n");
}

test("a served graph opens on its regions, for the GPU that is chosen", async ({
  page,
  opscope,
}) => {
  await page.goto(await opscope.address("serve", { "model.pbtxt": brokenGraph(53) }));
  const card = region(page, "The network's regions and breaks");
  await expect(card.locator(".region")).toHaveCount(53);
  await expect(card.locator(".break")).toHaveCount(52);
  expect((await card.boundingBox()).height).toBeLessThan(600);
  await expect(page.getByRole("navigation").getByRole("link")).toHaveText(["Layout"]);
  await expect(page.locator('a[href^="#timeline"]')).toHaveCount(0);

  await page.getByRole("textbox", { name: "batch" }).fill("4");
  await page.keyboard.press("Enter");
  await expect(page.locator('[data-table="transposes"]')).toContainText("[4,16,16,8]");
  await page.getByRole("link", { name: "Show the table" }).first().click();
  expect(param(page, "batch")).toBe("4");

  await page.getByRole("combobox", { name: "GPU" }).selectOption("A100");
  await expect(page.getByText("aims for NHWC, and has nothing to convert")).toBeVisible();
  await expect(card).toHaveCount(0);
});

test("graphs are listed beside runs, and can be dropped", async ({ page, opscope }) => {
  const files = { "trace.json": training(), "model.pbtxt": brokenGraph(2) };
  await page.goto(await opscope.address("serve", files));
  await expect(tab(page, "Timeline")).toBeVisible();
  await page.getByRole("combobox", { name: "Run" }).selectOption("graph: model.pbtxt");
  await expect(page.locator(".network .region")).toHaveCount(2);

  await tab(page, "Runs").click();
  await expect(page.getByRole("link", { name: "graph: model.pbtxt" })).toBeVisible();
  const file = { name: "other", mimeType: "text/plain", buffer: Buffer.from(brokenGraph(3)) };
  await page.locator("input[type=file]").setInputFiles(file);
  await expect(page.locator(".network .region")).toHaveCount(3);
});

/** Twelve steps of 10 ms, each of which first compiles for 30 ms for a new length. */
function churning() {
  const span = (cat, name, ts, dur, args = {}) => ({
    ph: "X",
    cat,
    name,
    pid: 1,
    tid: 1,
    ts,
    dur,
    args,
  });
  const traceEvents = Array.from({ length: 12 }, (_, step) => [
    span("user_annotation", `ProfilerStep#${step}`, 40_000 * step, 40_000),
    span("user_annotation", "_compile.compile_inner (dynamo_timed)", 40_000 * step, 30_000),
    span("cpu_op", "aten::linear", 40_000 * step + 30_000, 10_000, {
      "Input Dims": [[8, 10 * (step + 1)]],
      "Input type": ["float"],
    }),
  ]).flat();
  return { "trace.json": JSON.stringify({ schemaVersion: 1, traceEvents }) };
}

for (const mode of MODES) {
  test(`${mode}: each number of buckets has a column as tall as its cost`, async ({
    page,
    opscope,
  }) => {
    await page.goto(`${await opscope.address(mode, churning())}#shapes`);
    const card = region(page, "What each number of buckets costs over the run");
    const column = (count) => card.locator(`[aria-label^="${count} bucket"]`);
    const padding = async (count) =>
      Number(
        await card
          .locator('rect[fill="#9aa3ad"]')
          .nth(count - 1)
          .getAttribute("height"),
      );
    // Lengths 10 to 120 sum to 780. One bucket adds 660 to that, and two add 300.
    await expect(column(12)).toHaveAttribute("aria-label", /This is the plan/);
    expect((await padding(2)) / (await padding(1))).toBeCloseTo(300 / 660, 3);
    if (mode === "report") return;
    await column(3).click();
    await expect(column(3)).toHaveAttribute("aria-label", /This is the plan/);
    // The plot is drawn again for the new plan, and the keyboard keeps its place.
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("Enter");
    await expect(column(4)).toHaveAttribute("aria-label", /This is the plan/);
  });
}
