import { launchOptions } from "./chromium.mjs";

export default {
  testDir: "tests",
  outputDir: "../build/page-tests",
  reporter: "dot",
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 20_000 },
  use: { launchOptions, viewport: { width: 1440, height: 900 } },
};
