// Bundles src/ into the one page that `rte` embeds. The result is committed, so that installing
// `rte` needs no Node. With `--check`, this fails if the committed page is out of date.

import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const PAGE = "../runtime-events-cli/src/export/html/page.html";

/** @param {string} entry */
function bundle(entry) {
  const options = { bundle: true, minify: true, write: false, target: "es2022" };
  const { outputFiles = [] } = buildSync({ ...options, entryPoints: [entry] });
  return outputFiles.map((file) => file.text).join("");
}

/** @param {string} text */
function hash(text) {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

const [script, style] = [bundle("src/main.tsx"), bundle("src/styles/index.css")];
const licence = readFileSync("node_modules/preact/LICENSE", "utf8");
// The browser then runs no other script and fetches nothing, whatever the data holds.
const policy = `default-src 'none'; script-src ${hash(script)}; style-src ${hash(style)}`;

const page = `<!doctype html>
<!-- Built from the folder report/ of runtime-events. It includes Preact:

${licence}-->
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rte report</title>
<style>${style}</style>
<div id="page"></div>
<noscript>This report needs JavaScript. Save the file, and open it in a browser.</noscript>
<script type="application/json" id="data">@DATA@</script>
<script>${script}</script>
</html>
`;

if (!process.argv.includes("--check")) {
  writeFileSync(PAGE, page);
} else if (readFileSync(PAGE, "utf8") !== page) {
  console.error(`error: ${PAGE} is out of date; run \`npm run build\` in report/`);
  process.exit(1);
}
