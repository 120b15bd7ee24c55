// What must hold in every view.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import axe from "axe-core";
import { everyView, follow, search, visit } from "./support.js";

const PHONE = { viewport: { width: 340, height: 700 } };

test("names and fields stay text", () =>
  visit("hostile", async (page) => {
    let text = "";
    await everyView(page, async () => {
      assert.equal(await page.locator("#page :is(img, script, b)").count(), 0);
      text += await page.locator("main").textContent();
    });
    assert(text.includes("</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>"));
    assert(text.includes("</script><b>Documented</b>") && text.includes("&amp; @DATA@"));
    assert.doesNotMatch(text, /[\p{Cc}\u202e]/u);
  }));

test("64-bit numbers stay exact", () =>
  visit("hostile#counters", async (page) => {
    assert.match(await page.locator("main").innerText(), /max\s+18,446,744,073,709,551,615/);
    assert.match(await search(page, "id>18446744073709551613"), /^2 match/);
    assert.match(await search(page, "id=18446744073709551614"), /^1 matches/);
    await follow(page, page.locator("tbody a"));
    const fields = /id=18446744073709551614 least=-9223372036854775808/;
    assert.match(await page.locator("h1").innerText(), fields);
  }));

for (const name of ["http", "hostile", "later", "crash", "counters", "ocaml", "empty"]) {
  const check = (page) =>
    everyView(page, async (view) => {
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340, view);
      const markup = await page.locator("#page").innerHTML();
      assert.doesNotMatch(markup, /="[^"]*(NaN|Infinity)|undefined|>NaN [mµn]?s/, view);
    });
  test(`every view of \`${name}\` fits a phone`, () => visit(name, check, PHONE));
}

for (const colorScheme of ["light", "dark"]) {
  const check = async (page) => {
    await page.evaluate(axe.source);
    await everyView(page, async (view) => {
      const { violations } = await page.evaluate(() => window.axe.run());
      const found = violations.map(({ help, nodes }) => `${help}: ${nodes[0].html}`);
      assert.deepEqual(found, [], view);
      const file = `${view.replace(/\W/g, "")}-${colorScheme}.png`;
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: join(process.env.SCREENSHOTS, file) });
    });
  };
  test(`axe finds no barrier in ${colorScheme} colours`, () =>
    visit("http", check, { colorScheme }));
}

test("the colours follow the system until the button switches them", async () => {
  const check = async (page) => {
    const red = () => page.evaluate(() => /\d+/.exec(getComputedStyle(document.body).color)[0]);
    assert((await red()) > 200);
    await page.getByRole("button", { name: "light and dark" }).click();
    assert((await red()) < 50);
  };
  await visit("http", check, { colorScheme: "dark" });
});
