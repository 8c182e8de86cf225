import { expect } from "@playwright/test";
import { EXAMPLES, MODES, panel, param, rowsOf, test } from "./harness";
import { opsNamed, training } from "./traces";

const drawn = (page) => page.waitForSelector('.tracks[aria-busy="false"]');
const heading = (page, name) => page.locator(".heading", { hasText: name }).first();
const title = (page) => panel(page).getByRole("heading").first();
const viewOf = (page) => (param(page, "t") ?? "0,4000").split(",").map(Number);

async function open(page, address, params = "&t=0,4000") {
  await page.goto(`${address}#timeline${params}`);
  await drawn(page);
}

/** The point of a track at that time and depth. */
async function at(page, track, time, depth = 0) {
  await drawn(page);
  const canvas = await page.locator(".stage canvas").boundingBox();
  const [start, end] = viewOf(page);
  const top = track === "ruler" ? canvas.y : (await heading(page, track).boundingBox()).y;
  return [canvas.x + (canvas.width * (time - start)) / (end - start), top + 12 + 18 * depth];
}

async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 4 });
  await page.mouse.up();
}

async function holding(page, key, act) {
  await page.keyboard.down(key);
  await act();
  await page.keyboard.up(key);
}

/** The view once `act` has changed it. */
async function viewAfter(page, act) {
  const before = param(page, "t");
  await act();
  // On a slow machine, the address is also written in the middle of a gesture.
  await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 400)));
  await expect.poll(() => param(page, "t")).not.toBe(before);
  const [start, end] = viewOf(page);
  return { start, end, length: end - start };
}

/** Red, green, blue and opacity. */
function colourAt(page, [x, y]) {
  return page.locator(".stage canvas").evaluate(
    (canvas, [x, y]) => {
      const { left, top } = canvas.getBoundingClientRect();
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy.drawImage(canvas, -Math.round(x - left), -Math.round(y - top));
      return [...copy.getImageData(0, 0, 1, 1).data];
    },
    [x, y],
  );
}

for (const mode of MODES) {
  test.describe(mode, () => {
    test.beforeEach(async ({ page, opscope }) => {
      await open(page, await opscope.address(mode, { "trace.json": training() }));
    });

    test("nested and overlapping events are each drawn, and a hover names them", async ({
      page,
    }) => {
      expect(await colourAt(page, await at(page, "stream 7", 840))).toHaveProperty("3", 255);
      expect(await colourAt(page, await at(page, "stream 7", 300))).toHaveProperty("3", 0);
      for (const [track, time, depth, text] of [
        ["main", 1600, 1, "aten::linear300 µs (self 100 µs)"],
        ["main", 1600, 2, "aten::addmm200 µs"],
        ["worker", 600, 0, "early200 µs"],
        ["worker", 600, 1, "late200 µs"],
        ["stream 7", 700, 0, "gemm_kernel250 µsOp: aten::addmm"],
        ["queue", 2500, 0, /queue.*7$/],
        ["ruler", 2500, 1, "Step 2: 1.00 ms"],
      ]) {
        await page.mouse.move(...(await at(page, track, time, depth)));
        await expect(page.getByRole("tooltip")).toHaveText(text);
      }
    });

    test("a click shows arguments, and arrows lead between a launch and its kernel", async ({
      page,
    }) => {
      await page.mouse.click(...(await at(page, "main", 1420, 1)));
      await expect(panel(page)).toContainText("Input Dims[[8,16]]");
      await expect(panel(page)).toContainText("Start1.400000 msStep1");
      await page.mouse.click(...(await at(page, "stream 7", 1700)));
      await expect(panel(page)).toContainText("launched by cudaLaunchKernel");
      await panel(page).getByRole("button", { name: "cudaLaunchKernel" }).click();
      await expect(panel(page)).toContainText("Start1.500000 ms");
      await page.keyboard.press("]");
      await expect(title(page)).toHaveText("gemm_kernel");
      const zoomed = await viewAfter(page, () => page.keyboard.press("f"));
      expect([zoomed.start, zoomed.end]).toEqual([1562.5, 1887.5]);
      await page.keyboard.press("Escape");
      await expect(panel(page)).toBeHidden();
    });

    test("a range, and a step, add up the time inside them", async ({ page }) => {
      await page.mouse.click(...(await at(page, "ruler", 1500, 1)));
      await expect
        .poll(() => rowsOf(panel(page)))
        .toContain("device | aten::addmm | aten::addmm | 1 | 250 µs");
      expect(await rowsOf(panel(page))).toContain(
        "host | aten::linear | aten::linear | 1 | 100 µs",
      );

      await drag(page, await at(page, "stream 7", 200), await at(page, "stream 7", 2200));
      await expect
        .poll(() => rowsOf(panel(page)))
        .toEqual([
          "device | aten::addmm | aten::addmm | 2 | 500 µs",
          "device | aten::relu | aten::relu | 2 | 200 µs",
        ]);
      await panel(page).getByRole("button", { name: "All events" }).click();
      await expect
        .poll(() => rowsOf(panel(page)))
        .toContain("device | gemm_kernel | kernel | 2 | 500 µs");

      await open(page, page.url().split("#")[0], "&range=420,500");
      await panel(page).getByRole("button", { name: "Ops" }).click();
      await expect
        .poll(() => rowsOf(panel(page)))
        .toEqual([
          "host | aten::addmm | aten::addmm | 1 | 50.0 µs",
          "host | aten::linear | aten::linear | 1 | 30.0 µs",
        ]);
    });

    test("search counts, dims the rest, and goes to the next and the previous", async ({
      page,
    }) => {
      const status = page.locator(".search output");
      await page.keyboard.press("/");
      await page.keyboard.type("GEMM");
      await expect(status).toHaveText("4 matches");
      expect((await colourAt(page, await at(page, "stream 7", 800, -0.4)))[3]).toBe(255);
      expect((await colourAt(page, await at(page, "stream 7", 900, -0.4)))[3]).toBeLessThan(100);
      await page.keyboard.press("Enter");
      await page.keyboard.press("Enter");
      await expect(status).toHaveText("2 of 4");
      await expect(panel(page)).toContainText("Start1.600000 ms");
      await page.getByRole("button", { name: "Previous match" }).click();
      await expect(status).toHaveText("1 of 4");
      await page.keyboard.press("Shift+N");
      await expect(status).toHaveText("4 of 4");
      await page.getByRole("searchbox").fill("absent");
      await expect(status).toHaveText("No match");
    });

    test("a tensor leads to its consumers", async ({ page, opscope }) => {
      const address = await opscope[mode](`${EXAMPLES}/tensorflow1-session/run_metadata.pb`);
      await page.goto("about:blank");
      await open(page, address, "&find=op:hidden/Relu");
      await expect(panel(page)).toContainText("Type_FusedMatMul");
      // It crosses to another device, which renames it.
      await page.keyboard.press("]");
      await expect(panel(page)).toContainText(/hidden\/Relu\/_\d+ from hidden\/Relu/);
    });
  });
}

test("the wheel, a drag and WASD move the view as in Perfetto", async ({ page, opscope }) => {
  await open(page, await opscope.address("serve", { "trace.json": training() }));
  const [x, y] = await at(page, "main", 1000);
  await page.mouse.move(x, y);
  const wheeled = await viewAfter(page, () =>
    holding(page, "Control", () => page.mouse.wheel(0, -300)),
  );
  expect(wheeled.length).toBeLessThan(2000);
  expect((1000 - wheeled.start) / wheeled.length).toBeCloseTo(0.25, 1);

  const dragged = await viewAfter(page, () =>
    holding(page, "Shift", () => drag(page, [x, y], [x - 120, y])),
  );
  expect((dragged.start - wheeled.start) / wheeled.length).toBeCloseTo(0.1, 1);
  const swiped = await viewAfter(page, () => page.mouse.wheel(120, 0));
  expect(swiped.start).toBeGreaterThan(dragged.start);

  const press = (key) => viewAfter(page, () => page.keyboard.press(key));
  const closer = await press("w");
  expect(closer.length).toBeLessThan(swiped.length);
  const right = await press("d");
  expect(right.start).toBeGreaterThan(closer.start);
  expect((await press("a")).start).toBeLessThan(right.start);
  expect((await press("s")).length).toBeGreaterThan(closer.length);
  expect((await press("0")).length).toBe(4000);
});

test("the minimap chooses and moves the view", async ({ page, opscope }) => {
  await open(page, await opscope.address("serve", { "trace.json": training() }));
  const box = await page.locator(".minimap canvas").boundingBox();
  const point = (share) => [box.x + box.width * share, box.y + 10];
  const chosen = await viewAfter(page, () => drag(page, point(0.25), point(0.5)));
  expect([chosen.start, chosen.end].map(Math.round)).toEqual([1000, 2000]);
  const moved = await viewAfter(page, () => drag(page, point(0.4), point(0.65)));
  expect([moved.start, moved.end].map(Math.round)).toEqual([2000, 3000]);
});

test("hosts, groups and tracks fold, pin and filter", async ({ page, opscope }) => {
  const files = { "rank0.json": training(), "rank1.json": training({ rank: 1 }) };
  await open(page, await opscope.address("serve", files));
  const streams = page.locator(".heading.row", { hasText: "stream 7" });
  await expect(streams).toHaveCount(2);
  await heading(page, "rank 0").getByRole("button").click();
  await expect(streams).toHaveCount(1);
  await heading(page, "GPU:0").getByRole("button").click();
  await expect(streams).toHaveCount(0);
  await page.getByRole("button", { name: "main", exact: true }).click();
  await expect(heading(page, "main")).toHaveCSS("height", "24px");
  await page.getByRole("button", { name: "Unfold" }).click();

  await page.getByRole("button", { name: "Pin worker" }).last().click();
  await expect(page.locator(".heading").first()).toHaveText(/worker · rank 1/);
  await page.getByLabel("Filter tracks").fill("gpu stream");
  await expect(page.locator(".heading.row")).toHaveText([/worker/, "stream 7", "stream 7"]);
});

test("a link shows the same view, and Back the one before @firefox", async ({
  page,
  context,
  opscope,
}) => {
  await open(page, await opscope.address("serve", { "trace.json": training() }));
  await page.mouse.click(...(await at(page, "stream 7", 2900)));
  await expect(title(page)).toHaveText("relu_kernel");
  await page.keyboard.press("f");
  await expect(page.locator("[data-span]")).toHaveText("130 µs");

  const other = await context.newPage();
  await other.goto(page.url());
  await expect(title(other)).toHaveText("relu_kernel");
  await expect(other.locator("[data-span]")).toHaveText("130 µs");

  await page.goBack();
  await expect(page.locator("[data-span]")).toHaveText("4.00 ms");
  await page.goBack();
  await expect(panel(page)).toBeHidden();
});

test("the wheel scrolls many tracks, and a match is scrolled to", async ({ page, opscope }) => {
  const names = Array.from({ length: 300 }, (_, i) => `op_${i}_`);
  await open(page, await opscope.address("serve", { "trace.json": opsNamed(names, 300) }));
  await page.mouse.move(800, 500);
  await page.mouse.wheel(0, 1000);
  await expect.poll(() => param(page, "y")).toMatch(/^\d+@/);
  await page.reload();
  await drawn(page);
  await expect(page.locator(".tracks")).toHaveJSProperty("scrollTop", 1000);
  await page.getByRole("searchbox").fill("op_299_");
  await page.keyboard.press("Enter");
  await expect(heading(page, "299")).toBeInViewport();
});

test("a report too large for every event says so, and keeps typical steps", async ({
  page,
  opscope,
}) => {
  await open(
    page,
    await opscope.address("report", { "trace.json": training({ steps: 270, fillers: 3000 }) }),
    "",
  );
  await expect(page.getByRole("status").first()).toContainText("cut to 5 typical steps (0 to 4)");
  await expect(page.locator("[data-span]")).toHaveText("5.00 ms");
});

test("a file that is cut short is drawn with a warning", async ({ page, opscope }) => {
  await open(page, await opscope.address("serve", { "trace.json": training().slice(0, -300) }));
  await expect(page.locator(".warnings")).toContainText("the file is cut short");
});
