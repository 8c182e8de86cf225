// Prints the text of the overview at an address, once it has a finding.
import { chromium } from "@playwright/test";
import { launchOptions } from "../chromium.mjs";

const browser = await chromium.launch(launchOptions);
try {
  const page = await browser.newPage();
  await page.goto(process.argv[2]);
  await page.locator(".finding").first().waitFor();
  console.log(await page.locator("body").innerText());
} finally {
  await browser.close();
}
