// Opens reports in Chromium. `tests/e2e/cli/export/html/browser.rs` makes them, and runs these tests.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const { REPORTS, CHROMIUM } = process.env;
assert(REPORTS && CHROMIUM, "run these tests with `.ci/peer-tests browser`");

let browser;
before(async () => {
  browser = await chromium.launch({ executablePath: CHROMIUM });
});
after(() => browser.close());

/** What a command printed for the same input as a report. */
export function printed(name) {
  return readFileSync(join(REPORTS, name), "utf8");
}

/** Runs `check` on a report. It fails if the page has an error, opens a dialog or fetches anything. */
export async function visit(address, check, options = {}) {
  const [name, hash = ""] = address.split("#");
  const url = pathToFileURL(join(REPORTS, `${name}.html`)).href;
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => problems.push(message.text()));
  page.on("dialog", (dialog) => dialog.dismiss().then(problems.push(dialog.message())));
  page.on("request", (request) => request.url().startsWith(url) || problems.push(request.url()));
  await page.goto(`${url}#${hash}`);
  await check(page);
  await page.close();
  assert.deepEqual(problems, []);
}

/** Does something that changes the address, and waits until the page has drawn the new view. */
export async function navigate(page, action) {
  await page.evaluate(() => {
    window.changed = new Promise((done) => addEventListener("hashchange", done, { once: true }));
  });
  await action();
  await page.evaluate(() => window.changed.then(() => new Promise(requestAnimationFrame)));
}

export function follow(page, link) {
  return navigate(page, () => link.click());
}

export function tab(page, name) {
  return page.getByRole("navigation", { name: "Views" }).getByRole("link", { name });
}

export async function search(page, query) {
  await page.getByRole("searchbox", { name: "Search by field" }).fill(query);
  await navigate(page, () => page.keyboard.press("Enter"));
  return page.getByRole("status").innerText();
}

/** The text of each cell of a table, by row, with the headings first. */
export function cells(page) {
  const read = (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim()));
  return page.locator("tr").evaluateAll(read);
}

/** Calls `check` on every tab, every finding, and the slowest request. */
export async function everyView(page, check) {
  const links = (selector) => page.locator(selector).evaluateAll((all) => all.map((a) => a.hash));
  const show = async (hash) => {
    await navigate(page, () => page.evaluate((hash) => location.assign(hash), hash));
    await check(hash);
  };
  const findings = await links(".findings a");
  for (const hash of [...(await links(".top nav a")), ...findings]) {
    await show(hash);
    for (const request of hash === "#requests" ? await links("tr:first-child a") : []) {
      await show(request);
    }
  }
}
