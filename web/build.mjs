// Bundles the page into one script and one style sheet, as the C++ file that the argument names.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { buildSync } from "esbuild";

/** A comment with the licence of every package that has code among `inputs`. */
function licencesOf(inputs) {
  const folders = Object.entries(inputs)
    .filter(([, { bytesInOutput }]) => bytesInOutput > 0)
    .flatMap(([path]) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const notices = [...new Set(folders)].sort().map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    if (!file) throw new Error(`${folder} has no licence file to put in the bundle.`);
    // A browser drops carriage returns before it checks the script's hash.
    const text = readFileSync(`${folder}/${file}`, "utf8").replaceAll("\r", "");
    return `/* Includes ${folder.split("node_modules/").at(-1)}.\n${text}*/\n`;
  });
  return notices.join("");
}

function bundle(entry) {
  const { outputFiles, metafile } = buildSync({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    write: false,
    target: ["chrome111", "firefox113", "safari16.4"],
    metafile: true,
  });
  const text = licencesOf(Object.values(metafile.outputs)[0].inputs) + outputFiles[0].text;
  if (/<\/(script|style)|<!--|\)bundle"/i.test(text)) {
    throw new Error(`${entry} holds text that would end its element or its C++ string.`);
  }
  const hash = createHash("sha256").update(text).digest("base64");
  return `R"bundle(${text})bundle"sv,\n      "sha256-${hash}"`;
}

const target = process.argv[2];
mkdirSync(dirname(target), { recursive: true });
writeFileSync(
  target,
  `#include "app/server/bundle.h"

const opscope::server::Bundle& opscope::server::bundle() {
  using namespace std::string_view_literals;
  static constexpr Bundle kBundle{
      ${bundle("src/main.tsx")},
      ${bundle("src/style.css")}};
  return kBundle;
}
`,
);
