// From the first view to a request's waterfall.

import assert from "node:assert/strict";
import { test } from "node:test";
import { follow, navigate, printed, tab, visit } from "./support.js";

const firstFinding = (page) => page.locator(".findings a").first();

test("it opens on the verdicts of `rte explain`", () =>
  visit("http", async (page) => {
    const { findings } = JSON.parse(printed("http.explain"));
    const verdicts = findings.map((finding) => finding.verdict.replaceAll("`", ""));
    assert(verdicts.length > 1);
    const shown = await page.locator(".findings .verdict").allInnerTexts();
    assert.deepEqual(shown.slice(0, verdicts.length), verdicts);
  }));

test("a click shows the request beside a typical one, with log lines and the culprit", () =>
  visit("http", async (page) => {
    await follow(page, page.getByRole("link", { name: /waited .* for the lock/ }));
    const [slow, typical] = await page.locator(".waterfall").all();
    assert.match(await slow.innerText(), /This one: 2\d\d ms[\s\S]*started processing request/);
    assert.match(await typical.innerText(), /A typical one: [\d.]+ µs[\s\S]*uri=\/checkout/);
    assert.equal((await slow.boundingBox()).y, (await typical.boundingBox()).y);
    assert.match(await slow.locator("details.culprit").innerText(), /sync\.wait/);
    assert.match(await page.locator(".columns").innerText(), /holder\s+reloader/);

    const width = async () => (await typical.locator(".bar").first().boundingBox()).width;
    assert((await width()) > 100);
    await page.getByLabel("One time scale").check();
    assert((await width()) < 5);
  }));

test("a wait says what it was for", () =>
  visit("waits", async (page) => {
    await follow(page, page.getByRole("link", { name: /auth.* waited/ }));
    const wait = await page.locator("details.wait.culprit").innerText();
    assert.match(wait, /waited for a tokio Mutex, released by \S*refresh/);
  }));

test("a crash comes first, with its native frames", () =>
  visit("crash", async (page) => {
    assert.match(await firstFinding(page).innerText(), /^crash[\s\S]*SIGSEGV/);
    await follow(page, firstFinding(page));
    assert.match(await page.locator(".waterfall").first().innerText(), /request id=50/);
    assert.match(await page.locator(".frames .own").first().innerText(), /scenario::/);
  }));

test("a hang comes first", () =>
  visit("stuck", async (page) => {
    assert.match(await firstFinding(page).innerText(), /^hang/);
  }));

test("each view has a link, and Back returns through them", () =>
  visit("http", async (page) => {
    const seen = [];
    for (const link of [firstFinding(page), page.getByText("Next"), tab(page, "Spans")]) {
      seen.push(await page.locator("main").innerText());
      await follow(page, link.first());
    }
    assert.equal(new Set(seen).size, seen.length);
    for (const text of seen.reverse()) {
      await navigate(page, () => page.goBack());
      assert.equal(await page.locator("main").innerText(), text);
      await page.reload();
      assert.equal(await page.locator("main").innerText(), text);
    }
  }));

test("a link that leads nowhere says so", async () => {
  for (const hash of ["finding?id=99", "request?id=x", "latency?span=none", "gc", "constructor"]) {
    await visit(`http#${hash}`, async (page) => {
      assert.equal(await page.locator("h1").innerText(), "Not in this report");
    });
  }
});

test("the keyboard reaches a finding, a row's fields and the search", () =>
  visit("http", async (page) => {
    async function tabTo(selector) {
      for (let presses = 0; presses < 30; presses++) {
        await page.keyboard.press("Tab");
        if ((await page.locator(`${selector}:focus`).count()) > 0) return;
      }
      assert.fail(`Tab does not reach ${selector}`);
    }
    await tabTo(".findings a");
    await navigate(page, () => page.keyboard.press("Enter"));
    await tabTo("summary");
    await page.keyboard.press("Enter");
    assert.match(await page.locator("details[open] dl").innerText(), /version\s+HTTP\/1\.1/);
    await page.keyboard.type("/uri=/report");
    await navigate(page, () => page.keyboard.press("Enter"));
    assert.match(await page.locator("tbody tr").first().innerText(), /uri=\/report/);
  }));

test("an empty recording says what to do", () =>
  visit("empty", async (page) => {
    assert.match(await page.locator("main").innerText(), /Nothing to show[\s\S]*RUNTIME_EVENTS_/);
  }));
