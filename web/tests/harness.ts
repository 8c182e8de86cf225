import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { test as base, expect } from "@playwright/test";
import { embeddedSource } from "../src/data/embedded";
import { liveSource } from "../src/data/live";

const ROOT = resolve(import.meta.dirname, "../..");
export const OPSCOPE = resolve(process.env.OPSCOPE ?? join(ROOT, "build/checked/opscope"));
export const EXAMPLES = join(ROOT, "examples");

/** Starts servers and writes report files for one test, and watches what its page does. */
class Opscope {
  servers = [];
  addresses = [];
  /** Chromium logs each request that is refused, which some tests are about. */
  expectsRefusals = false;

  constructor(readonly scratch) {}

  /** The files are old enough not to be taken for half-written. */
  folder(files) {
    const folder = join(this.scratch, "logs");
    mkdirSync(folder, { recursive: true });
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), content);
      utimesSync(join(folder, name), 1.7e9, 1.7e9);
    }
    return folder;
  }

  async serve(folder, ...flags) {
    const server = spawn(OPSCOPE, [
      "serve",
      "--logdir",
      folder,
      "--host",
      "127.0.0.1",
      "--port",
      "0",
      ...flags,
    ]);
    this.servers.push(server);
    const [line] = await once(server.stdout, "data");
    const address = /http:\S+/.exec(line)[0];
    this.addresses.push(new URL(address).origin);
    return address;
  }

  report(folder) {
    const file = join(this.scratch, "report.html");
    execFileSync(OPSCOPE, ["report", folder, "--html", file], { stdio: "pipe" });
    this.addresses.push(pathToFileURL(file).href);
    return this.addresses.at(-1);
  }

  /** The same files, from a server or as a report file. */
  address(mode, files) {
    return this[mode](this.folder(files));
  }
}

export const MODES = ["serve", "report"];

export const test = base.extend({
  opscope: async ({ context }, use, info) => {
    const opscope = new Opscope(info.outputPath());
    const faults = [];
    context.on("weberror", (error) => faults.push(error.error().message));
    context.on("console", (message) => {
      const isExpected = opscope.expectsRefusals && message.text().startsWith("Failed to load");
      if (message.type() === "error" && !isExpected) faults.push(message.text());
    });
    context.on("request", (request) => {
      const isOwn = [...opscope.addresses, "data:", "blob:"].some((own) =>
        request.url().startsWith(own),
      );
      if (!isOwn) faults.push(`asked for ${request.url()}`);
    });
    await use(opscope);
    await context.close();
    for (const server of opscope.servers) server.kill();
    expect(faults).toEqual([]);
  },
});

/** Gives a run as the page holds it, from a server and from a report file. */
export async function withRuns(opscope, folder, use) {
  const html = readFileSync(new URL(opscope.report(folder)), "utf8");
  const embedded = await embeddedSource(/id="data">([^<]*)/.exec(html)[1]);
  const address = await opscope.serve(folder, "--no-token");
  const realFetch = globalThis.fetch;
  // The page's addresses are relative, and Node has no page.
  globalThis.fetch = (route, init) => realFetch(new URL(route, address), init);
  try {
    const open = (source) => source.open(embedded.fixed.run, () => true);
    await use({
      registry: embedded.registry,
      server: await open(await liveSource()),
      file: await open(embedded),
    });
  } finally {
    globalThis.fetch = realFetch;
  }
}

export function param(page, name) {
  return new URLSearchParams(new URL(page.url()).hash.slice(1)).get(name);
}

export function tab(page, name) {
  return page.getByRole("link", { name, exact: true }).first();
}

export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const panel = (page) => page.getByRole("complementary", { name: "Selection" });

/** Each row's cells as one text, without those that are bars. */
export function rowsOf(table) {
  return table.locator("tbody tr").evaluateAll((rows) =>
    rows.map((row) =>
      [...row.cells]
        .map((cell) => cell.textContent)
        .filter(Boolean)
        .join(" | "),
    ),
  );
}
