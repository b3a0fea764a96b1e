// What tools return as files, and a table with more rows than are shown.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { idle, inspect, page, play, see, signIn, write } from "./support/browser.js";
import { model, stage, wish } from "./support/stage.js";

const REPORT = "<h1>Debts</h1><script>alert('ran')</script>";

/**
 * @param {string} question
 * @param {object[]} content
 */
async function turn(question, content) {
  await write(question);
  await model({ call: [["bank__get_rate", {}]] });
  await wish({ bank_content: content });
  await model({ answer: "Here you are." });
  await idle();
}

/** @param {import("playwright-core").Locator} link */
async function save(link) {
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
  return [download.suggestedFilename(), await text(await download.createReadStream())];
}

async function files() {
  await signIn(stage.url, stage.tokens.alice);
  const picture = (await page.screenshot()).toString("base64");
  const resource = { uri: "file:///Größe <b>.html", mimeType: "text/html", blob: btoa(REPORT) };
  await turn("Draw the debts.", [
    { type: "image", mimeType: "image/png", data: picture },
    { type: "resource", resource },
  ]);
  await page.waitForFunction(() => document.querySelector(".files img")?.clientHeight);
  assert.equal(await page.getByAltText("image.png").evaluate((image) => Reflect.get(image, "naturalWidth")), 1280);
  assert.deepEqual(await save(page.getByRole("link", { name: "Größe" })), ["Größe _b_.html", REPORT]);
  await inspect("files");
}

async function wholeTable() {
  const rows = Array.from({ length: 3000 }, (_, order) => ({ order, owed: 5 }));
  await turn("List the debts.", [{ type: "text", text: JSON.stringify(rows) }]);
  await see(".result-table", "The download has all");
  await inspect("long-table");
  for (const number of [1, 2, 3])
    await turn(`List part ${number}.`, [{ type: "text", text: `[{"a": 0}, {"a": ${number}}]` }]);

  // The page itself has them, before any script fetches the older replies' steps.
  await page.route("**/reply", (route) => route.abort());
  await page.reload();
  assert.equal(await page.locator(".result-table").count(), 4);
  assert.equal(await page.locator(".files img").count(), 1);
  const [name, csv] = await save(page.getByText("Download CSV").first());
  assert.deepEqual([name, csv?.trimEnd().split("\r\n").length], ["Order, owed.csv", 3001]);
}

await play(files, wholeTable);
