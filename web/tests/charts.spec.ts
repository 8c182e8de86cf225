import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect } from "@playwright/test";
import { EXAMPLES, MODES, param, region, test } from "./harness";
import { MARKUP, training } from "./traces";

const bar = (card, label) => card.getByRole("listitem").filter({ hasText: label });
const widthOf = async (element) => (await element.boundingBox()).width;

/** How many of the timeline's pixels have the light theme's colour for marks, #d55e00. */
function markedPixels(page) {
  return page.locator(".stage canvas").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Uint32Array(data.buffer).filter((pixel) => pixel === 0xff005ed5).length;
  });
}

function kineto(traceEvents, rest = {}) {
  return { "trace.json": JSON.stringify({ schemaVersion: 1, ...rest, traceEvents }) };
}

function op(name, ts, dur, args = {}) {
  return { ph: "X", cat: "cpu_op", name, pid: 1, tid: 1, ts, dur, args };
}

/** 1 MiB is held from 100 to 900 µs, and 3 MiB more from 400 to 500 µs. */
function allocating() {
  const change = (ts, Addr, mebibytes, total) => ({
    ph: "i",
    name: "[memory]",
    pid: 1,
    tid: 1,
    ts,
    args: {
      Addr,
      Bytes: mebibytes * 2 ** 20,
      "Total Allocated": total * 2 ** 20,
      "Device Type": 0,
      "Device Id": -1,
    },
  });
  return kineto([
    op("aten::keep", 0, 200),
    op("aten::spike", 350, 100),
    op("aten::last", 800, 200),
    change(100, 16, 1, 1),
    change(400, 32, 3, 4),
    change(500, 32, -3, 1),
    change(900, 16, -1, 0),
  ]);
}

/** TensorFlow 1's timeline of convolutions that each lead to an LRN. Every op takes 10 µs. */
function brokenNetwork(blocks) {
  const devices = ["/job:localhost/replica:0/task:0/device:GPU:0", "/device:GPU:0/stream:all"];
  const traceEvents: object[] = devices.map((device, pid) => ({
    ph: "M",
    name: "process_name",
    pid,
    args: { name: `${device} Compute` },
  }));
  const nodes = Array.from({ length: blocks }, (_, i) => [
    [`conv${i}-0-TransposeNHWCToNCHW-LayoutOptimizer`, "Transpose"],
    [`conv${i}`, "Conv2D"],
    [`conv${i}-0-0-TransposeNCHWToNHWC-LayoutOptimizer`, "Transpose"],
    [`norm${i}`, "LRN"],
  ]).flat();
  nodes.forEach(([name, type], i) => {
    const event = { ph: "X", cat: "Op", name: type, tid: 0, ts: 100 + 20 * i };
    const input0 = nodes[i - 1]?.[0] ?? "image";
    traceEvents.push(
      { ...event, pid: 0, dur: 5, args: { name, op: type, input0 } },
      { ...event, pid: 1, ts: event.ts + 5, dur: 10, args: { name, op: type } },
    );
  });
  return { "timeline.json": JSON.stringify({ traceEvents }) };
}

test("whatif draws the saving", async ({ page, opscope }) => {
  await page.goto(`${await opscope.address("serve", { "trace.json": training() })}#whatif`);
  await page.getByRole("button", { name: "No wait for input" }).click();
  const card = region(page, "Before and after");
  await expect(bar(card, "With the change")).toContainText("600 µs");
  const [before, after] = ["Replayed unchanged", "With the change"].map((label) =>
    bar(card, label).getByRole("img").first(),
  );
  expect((await widthOf(after)) / (await widthOf(before))).toBeCloseTo(0.6, 2);
});

for (const mode of MODES) {
  test(`${mode}: the critical path leads to the timeline, and idle time has its causes`, async ({
    page,
    opscope,
  }) => {
    const address = await opscope.address(mode, { "trace.json": training() });
    await page.goto(`${address}#whatif`);
    await expect(bar(region(page, "What the steps wait for"), "DataLoader")).toContainText(
      "1.60 ms · 40%",
    );
    await page.getByRole("link", { name: "Show the path in the timeline" }).click();
    await expect(page.getByText("critical path of step 1, the median of all")).toBeVisible();
    // One step, and a quarter of it on either side.
    await expect(page.locator("[data-span]")).toHaveText("1.50 ms");
    await expect.poll(() => markedPixels(page)).toBeGreaterThan(1000);
    await page.keyboard.press("Escape");
    await expect.poll(() => markedPixels(page)).toBe(0);
    await expect(page.getByRole("button", { name: "Critical path", pressed: false })).toBeVisible();

    await page.goto(`${address}#steps`);
    const idle = region(page, "Idle time by cause");
    await expect(idle).toContainText("65% idle");
    await idle.getByRole("img", { name: /^input/ }).hover();
    await expect(page.getByRole("tooltip")).toContainText("1.60 ms, 40% of the steps");

    await page.goto(`${address}#ops`);
    await page.getByLabel("by", { exact: false }).first().selectOption("source");
    await expect(page.getByText("holds no source lines")).toBeVisible();
    await page.getByLabel("by", { exact: false }).first().selectOption("shape");
    await expect(page.getByRole("cell", { name: /aten::linear.*8, ?16/ })).toBeVisible();
  });
}

test("the roofline has a point for each known op, and counts the others", async ({
  page,
  opscope,
}) => {
  const square = (n) => ({
    "Input Dims": [
      [n, n],
      [n, n],
    ],
    "Input type": ["float", "float"],
  });
  const unknown = {
    "Input Dims": [
      [1, 3, 8, 8],
      [4, 3, 3, 3],
    ],
    "Input type": ["float", "float"],
  };
  const files = kineto([
    op("aten::mm", 0, 1000, square(600)),
    op("aten::mm", 1000, 100, square(60)),
    op("aten::convolution", 2000, 100, unknown),
  ]);
  await page.goto(`${await opscope.address("serve", files)}#roofline`);
  const card = region(page, "Roofline");
  await expect(card).toContainText("Left out: 1 of 3 ops");
  // 2n³ FLOPs over 12n² bytes.
  const large = card.getByRole("link", { name: "0.432 TFLOP/s at 100 FLOPs a byte" });
  const small = card.getByRole("link", { name: "0.00432 TFLOP/s at 10 FLOPs a byte" });
  for (const [point, label] of [
    [large, "100"],
    [small, "10"],
  ]) {
    const [dot, tick] = [
      await point.boundingBox(),
      await card.getByText(label, { exact: true }).boundingBox(),
    ];
    expect(Math.abs(dot.x + dot.width / 2 - tick.x - tick.width / 2)).toBeLessThan(2);
  }
});

test("one slow step among thousands has a bar, at any width and by keyboard", async ({
  page,
  opscope,
}) => {
  const steps = Array.from({ length: 5000 }, (_, i) => ({
    ...op(`ProfilerStep#${i}`, 1000 * i, i === 3210 ? 900 : 100),
    cat: "user_annotation",
  }));
  await page.goto(`${await opscope.address("serve", kineto(steps))}#steps`);
  const card = region(page, "Every step");
  const bars = card.getByRole("link");
  const slow = card.getByRole("link", { name: "Step 3210: 900 µs" });
  await expect(slow).toHaveCount(1);
  await expect(card).toContainText("each bar is the slowest of");
  const wide = await bars.count();
  expect(wide).toBeLessThan(720);

  await page.setViewportSize({ width: 500, height: 900 });
  await expect.poll(() => bars.count()).toBeLessThan(Math.min(wide, 250));
  await slow.focus();
  await page.keyboard.press("ArrowLeft");
  await expect(page.getByRole("tooltip")).toContainText(/^Step 31\d\d: 100 µs/);
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("Enter");
  await expect.poll(() => param(page, "marks")).toMatch(/^3210000:3210900:/);
});

for (const mode of MODES) {
  test(`${mode}: a name in a plot stays text`, async ({ page, opscope }) => {
    const trace = gunzipSync(
      readFileSync(`${EXAMPLES}/jax/plugins/profile/run/example.trace.json.gz`),
    );
    const name = JSON.stringify(MARKUP).slice(1, -1);
    const files = { "host.trace.json": `${trace}`.replaceAll("train_step", name) };
    await page.goto(`${await opscope.address(mode, files)}#shapes`);
    await region(page, "When new shapes cost time").getByRole("link").first().hover();
    await expect(page.getByRole("tooltip")).toContainText(MARKUP);
    await expect(page.locator("img")).toHaveCount(0);
  });
}

test("a click or a key on the memory curve shows what is alive then", async ({ page, opscope }) => {
  await page.goto(`${await opscope.address("serve", allocating())}#memory`);
  const card = region(page, "Use over time");
  await expect(card).toContainText("Alive at the peak: 4.00 MiB");
  await expect(bar(card, "aten::spike")).toContainText("3.00 MiB");
  await expect(page.getByText("█")).toHaveCount(0);

  const curve = card.getByRole("slider");
  await curve.click({ position: { x: 0.75 * (await widthOf(curve)), y: 100 } });
  await expect(card.getByRole("heading", { name: /Alive at [67]\d\d µs: 1.00 MiB/ })).toBeVisible();
  await expect(card.getByRole("listitem")).toHaveText([/aten::keep/]);
  await page.keyboard.press("Home");
  await expect(card).toContainText("Alive at 100 µs: 1.00 MiB");
  await card.getByRole("button", { name: "Back to the peak" }).click();
  expect(param(page, "at")).toBeNull();

  // The page reads an instant's unit as the program does.
  await page.goto(`${page.url()}&at=0.45ms`);
  await expect(card).toContainText("Alive at 450 µs: 4.00 MiB");
});

test("fifty regions and their breaks fit on one screen", async ({ page, opscope }) => {
  await page.goto(`${await opscope.address("serve", brokenNetwork(50))}#layout`);
  const card = region(page, "The network's regions and breaks");
  await expect(card.getByRole("link", { name: /^Region/ })).toHaveCount(50);
  await expect(card.getByRole("link", { name: /^norm/ })).toHaveCount(49);
  expect((await card.boundingBox()).height).toBeLessThan(600);
  await card.getByRole("link", { name: /^norm6;/ }).focus();
  await expect(page.getByRole("tooltip")).toContainText(
    "From region 7 to 8: 2 transposes, 20.0 µs",
  );
  await page.keyboard.press("Enter");
  await expect(page.getByRole("complementary", { name: "Selection" })).toContainText("Opnorm6");
});

test("the examples show their bottleneck, variables and recompilation", async ({
  page,
  opscope,
}) => {
  await page.goto(`${await opscope.serve(`${EXAMPLES}/tensorflow-slow-input`)}#input`);
  await expect(bar(region(page, "Where the pipeline blocks"), "bottleneck")).toContainText("Map");

  await page.goto(`${await opscope.serve(`${EXAMPLES}/embedding/run_metadata.pb`)}#placement`);
  const second = bar(region(page, "Variables by device and memory"), "CPU:1, host memory");
  await expect(second.getByRole("img", { name: /shards/ }).first()).toBeVisible();

  await page.goto(`${await opscope.serve(`${EXAMPLES}/jax`)}#shapes`);
  const compiling = region(page, "When new shapes cost time").getByRole("link", {
    name: /Compiling for .* in step 3/,
  });
  await compiling.first().click();
  await expect(page.locator("[data-span]")).toBeVisible();
});

test("a row of transposes leads to them, and a group of breaks adds theirs up", async ({
  page,
  opscope,
}) => {
  await page.goto(
    `${await opscope.address("serve", brokenNetwork(3))}#layout&breaks.all=1&breaks.group=type`,
  );
  await expect(page.locator('[data-table="breaks"] tr.group')).toContainText(/LRN \(2\).*440.0 µs/);
  await page.locator('[data-table="transposes"]').getByRole("link").first().click();
  await expect(page.locator(".search output")).toHaveText("1 of 1");
});
