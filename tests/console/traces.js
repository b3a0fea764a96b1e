// Calls that have more to them than a result: a sub-agent's run, and a browser's checked steps.

import assert from "node:assert/strict";
import { idle, inspect, page, play, press, see, signIn, write } from "./support/browser.js";
import { serve } from "./support/servers.js";
import { apply, model, stage, wish } from "./support/stage.js";

async function subAgent() {
  await apply("ToolServer", "bank", { url: stage.bank, tools: [{ name: "charge", approval: "ask" }] });
  const examples = [
    { user: "Get Acme to pay.", plan: { tool_sequence: [{ tool: "agent__looper", args: { text: "Charge." } }] } },
  ];
  await apply("Agent", "boss", { model: "main", agents: ["looper"], examples });
  await signIn(`${stage.url}/?agent=boss`, stage.tokens.admin);
  await press("Get Acme to pay.");
  await model({ call: [["agent__looper", { text: "Charge Acme for the licence." }]] });
  await model({ call: [["bank__charge", { customer: "c-17", cents: 500 }]] });
  await press("Approve");
  await wish({ bank: { receipt: "paid" } });
  await model({ answer: "It is **paid**." });
  await model({ answer: "Acme has paid." });
  await see(".answer", "Acme has paid.");
  await idle();

  await see(".notice", "asked for approval to call bank__charge");
  assert.deepEqual(await page.locator(".call .badge").allInnerTexts(), ["ok"]);
  assert.deepEqual(await page.locator(".thread").allInnerTexts(), ["default"]);
  await page.locator(".call summary").click();
  await see(".call .prose strong", "paid");
  await inspect("sub-agent");
  await page.getByRole("link", { name: "Open the run of looper" }).click();
  await see("[data-kind=tool]", /bank__charge.*ok/);
  await page.getByRole("link", { name: "The run that called it" }).click();
  await page.locator("[data-kind=tool] summary", { hasText: "agent__looper" }).click();
  await page.getByRole("link", { name: "Open the sub-agent's run" }).click();
  await see("h1", "looper, as a sub-agent");
}

async function browserSteps() {
  const form = "<title>Settings</title><h1>Settings</h1><button>Save</button>";
  const site = await serve((_, response) => response.setHeader("content-type", "text/html").end(form));
  const url = `${await wish({ start_browser: new URL(site.url).host })}/mcp`;
  await apply("ToolServer", "web", { url, tools: [{ name: "*", timeoutSeconds: 300 }] });
  await apply("Agent", "surfer", { model: "main", toolServers: ["web"] });
  await page.goto(`${stage.url}/?new=true&agent=surfer`);
  await write("Save my settings.");
  await model({
    call: [
      ["web__navigate", { url: site.url, expect: { exists: "role=heading" }, within_seconds: 60 }],
      ["web__click", { selector: "text=Save", expect: { exists: "text=Saved" }, within_seconds: 1 }],
    ],
  });
  await model({ plan: { response: "The page would not save.", unable: true } });
  await see(".problems", "web__click failed");
  await idle();
  assert.deepEqual(await page.locator(".call > summary .badge").allInnerTexts(), ["passed", "failed"]);
  await page.locator(".call summary").last().click();
  await see(".call[open] .check", /failed.*text=Saved/);
  await see(".call[open] .facts", "the page did not change");
  await inspect("browser");

  await page.getByRole("link", { name: "Timeline" }).click();
  await page.locator("[data-kind=tool] summary", { hasText: /web__click.*failed/ }).click();
  await see("[open] .check", "text=Saved");
  await inspect("browser-run");
}

await play(subAgent, browserSteps);
