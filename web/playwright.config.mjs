import { launchOptions } from "./chromium.mjs";

export default {
  testDir: "tests",
  outputDir: "../build/page-tests",
  reporter: "dot",
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 20_000 },
  use: { viewport: { width: 1440, height: 900 } },
  projects: [
    { name: "chromium", use: { launchOptions } },
    {
      name: "firefox",
      grep: /@firefox/,
      // The system's own, over WebDriver BiDi. From 1.65, Playwright sends a command that it lacks.
      use: {
        browserName: "firefox",
        channel: "moz-firefox",
        launchOptions: { executablePath: process.env.FIREFOX ?? "/usr/bin/firefox-esr" },
      },
    },
  ],
};
