// Times the timeline of the server at the given address in Chromium. bench/serve.py runs it.
import { chromium } from "@playwright/test";
import { launchOptions } from "./chromium.mjs";

const browser = await chromium.launch(launchOptions);
const page = await browser.newPage({ viewport: { width: 1840, height: 1000 } });
const drawn = () => page.waitForSelector('.tracks[aria-busy="false"]');
await page.goto(`${process.argv[2]}#timeline`);
await drawn();
const openMs = await page.evaluate(() => performance.now());

// A tenth of the run, where every pixel is still full.
await page.mouse.move(1000, 500);
await page.keyboard.down("Control");
await page.mouse.wheel(0, -575);
await page.keyboard.up("Control");
await drawn();
await page.keyboard.down("Shift");
await page.mouse.down();
const devtools = await page.context().newCDPSession(page);
await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
// One move a frame, sent from inside the page so that only its own work is timed.
const frames = await page.evaluate(async () => {
  const canvas = document.querySelector(".stage canvas");
  const times = [];
  for (let i = 0; i <= 240; i++) {
    const clientX = 1000 + 600 * Math.sin(i / 20);
    canvas.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY: 500 }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, i) => (time - times[i]) / 1000);
});
const { metrics } = await devtools.send("Performance.getMetrics");
const workS = metrics.find(({ name }) => name === "TaskDuration").value / frames.length;
await browser.close();
frames.sort((a, b) => a - b);
const at = (share) => frames[Math.floor(frames.length * share)];
console.log(
  JSON.stringify({
    open_s: openMs / 1000,
    median_frame_s: at(0.5),
    p95_frame_s: at(0.95),
    work_s: workS,
  }),
);
