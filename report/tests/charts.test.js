// The heat map, the tables, the counters and the flame graph.

import assert from "node:assert/strict";
import { test } from "node:test";
import { cells, follow, navigate, printed, search, tab, visit } from "./support.js";

const figure = (page, name) => page.locator(`.figures dt:text-is("${name}") + dd`).innerText();

test("the table of spans has the figures that `rte stats` prints", () =>
  visit("http#spans", async (page) => {
    const [headings, ...rows] = await cells(page);
    const lines = printed("http.stats").split("\n");
    assert(rows.length > 5);
    for (const [name, ...figures] of rows) {
      const line = lines.find((line) => line.startsWith(`${name.replace(" idle", "")}  `));
      const inOrder = figures.slice(0, headings.indexOf("max"));
      const all = line.split(/ {2,}/).filter((cell) => !/%$|^idle$/.test(cell));
      assert.deepEqual(all.slice(1, inOrder.length + 1), inOrder);
    }
    assert.equal(await page.locator(".distribution").count(), rows.length);
  }));

test("a heading sorts the table, and again reverses it", () =>
  visit("http#spans", async (page) => {
    const counts = async () =>
      (await cells(page)).slice(1).map(([, count]) => Number(count.replace(",", "")));
    const ascending = (await counts()).sort((a, b) => a - b);
    await follow(page, page.getByRole("link", { name: /^count/ }));
    assert.deepEqual(await counts(), [...ascending].reverse());
    await follow(page, page.getByRole("link", { name: /^count/ }));
    assert.deepEqual(await counts(), ascending);
    await navigate(page, () => page.getByLabel("Filter by name").fill("CHECK"));
    await follow(page, page.locator("tbody a"));
    assert.equal(await page.getByRole("combobox").inputValue(), "checkout");
  }));

test("dragging across the heat map chooses a period, and so does typing it", () =>
  visit("served#latency?span=request", async (page) => {
    assert.equal(await figure(page, "count"), "300");
    const { x, y, width } = await page.locator(".surface").boundingBox();
    async function drag(from, to) {
      await page.mouse.move(x + from * width, y + 60);
      await page.mouse.down();
      await page.mouse.move(x + to * width, y + 70, { steps: 3 });
      await navigate(page, () => page.mouse.up());
      return [Number(await figure(page, "count")), (await cells(page))[1]];
    }
    const [early, slowestEarly] = await drag(0.001, 0.3);
    assert(early > 80 && early < 130, `${early}`);
    assert.match(slowestEarly[1], /uri=\/report/);
    assert.match((await drag(0.9, 0.4))[1][1], /id=200 /);
    assert.match(await page.locator("main").innerText(), /rte stats SOURCE --from \S+Z --to \S+Z/);

    await page.getByLabel("From second").fill("0");
    await page.getByLabel("to", { exact: true }).fill("100");
    await navigate(page, () => page.keyboard.press("Enter"));
    assert.equal(await figure(page, "count"), "300");
  }));

test("an hour later, kept incidents are marked and the records still have room", () =>
  visit("later#latency", async (page) => {
    const map = await page.locator(".surface").boundingBox();
    const kept = await page.locator(".mark.kept").first().boundingBox();
    const split = await page.locator(".split").evaluate((line) => line.getBoundingClientRect().x);
    assert(kept.x < split && split < map.x + 0.6 * map.width);
    await follow(page, page.locator(".mark.finding").first());
    assert.match(await page.locator(".waterfall").first().innerText(), /The history kept/);
    await follow(page, page.getByText("records are missing", { exact: true }));
    assert.match(await page.locator("main").innerText(), /Lost\s+[\d,]+ records/);
  }));

test("a search finds a request by any field, and says why it found none", () =>
  visit("served", async (page) => {
    for (const query of ["id=200", "ID = 0200", 'key="200"', "id=200 uri=/it*"]) {
      assert.match(await search(page, query), /^1 matches/, query);
    }
    await follow(page, page.locator("tbody a"));
    assert.match(await page.locator(".waterfall").first().innerText(), /db\.query[\s\S]*300 ms/);
    assert.match(await search(page, "report"), /^30 match/);
    assert.match(await search(page, "id>=290 uri!=/report"), /^9 match/);
    assert.match(await search(page, "id>5ms"), /only plain numbers.*--where 'id>5ms'/);
    assert.equal(await search(page, "id=300"), "0 match id=300.");
    assert.match(
      await search(page, "url=/item"),
      /None has a field url\. The nearest names are uri/,
    );
  }));

test("a report that lacks some requests says how to find the others", () =>
  visit("many", async (page) => {
    await search(page, `text="it's"`);
    const advice = /has only [\d,]+ of the [\d,]+ [\s\S]*--where 'text=it'\\''s'/;
    assert.match(await page.locator("main").innerText(), advice);
  }));

test("counters are drawn with their units", () =>
  visit("counters#counters", async (page) => {
    const card = (name) => page.locator(".counter", { has: page.getByRole("heading", { name }) });
    assert.match(await card("pause").locator("svg").textContent(), /10 ms/);
    assert.match(await card("load").locator("h2").innerText(), /ratio/);
    await card("size").locator(".surface").hover();
    assert.match(await card("size").innerText(), /"B"[\s\S]*\): 4,096/);
  }));

test("the flame graph zooms", () =>
  visit("served", async (page) => {
    await follow(page, tab(page, "Flame graph"));
    const query = page.locator(".flame a", { hasText: "db.query" });
    const whole = (await page.locator(".flame").boundingBox()).width;
    // About 600 ms of the 1,440 are in queries.
    assert(Math.abs((await query.boundingBox()).width / whole - 0.416) < 0.01);
    await follow(page, query);
    assert.equal((await query.boundingBox()).width, whole);
    assert.match(
      await page.locator("main").innerText(),
      /db\.query: (599|60\d) ms, 41\.\d% of all/,
    );
  }));

test("an OCaml program has its pauses", () =>
  visit("ocaml", async (page) => {
    await follow(page, tab(page, "GC"));
    const { pauses } = JSON.parse(printed("ocaml.gc-stats"));
    assert.equal(await figure(page, "pauses"), String(pauses.count));
    assert.equal((await cells(page))[1][0], await figure(page, "max"));
  }));
