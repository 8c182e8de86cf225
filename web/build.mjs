// Bundles the page into one script and one style sheet, as the C++ file that the argument names.
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { buildSync } from "esbuild";

function bundle(entry, options = {}) {
  const { outputFiles } = buildSync({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    write: false,
    target: ["chrome111", "firefox113", "safari16.4"],
    ...options,
  });
  const text = outputFiles[0].text;
  if (/<\/(script|style)|<!--|\)bundle"/i.test(text)) {
    throw new Error(`${entry} holds text that would end its element or its C++ string.`);
  }
  const hash = createHash("sha256").update(text).digest("base64");
  return `R"bundle(${text})bundle"sv,\n      "sha256-${hash}"`;
}

const licence = readFileSync("node_modules/preact/LICENSE", "utf8");
const script = bundle("src/main.tsx", { banner: { js: `/* Includes Preact.\n${licence}*/` } });
const target = process.argv[2];
mkdirSync(dirname(target), { recursive: true });
writeFileSync(
  target,
  `#include "app/server/bundle.h"

const opscope::server::Bundle& opscope::server::bundle() {
  using namespace std::string_view_literals;
  static constexpr Bundle kBundle{
      ${script},
      ${bundle("src/style.css")}};
  return kBundle;
}
`,
);
