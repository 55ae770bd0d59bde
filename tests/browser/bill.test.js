// The bill, shadow mode and holdouts, as the page shows them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { catalog } from "./fixtures.js";
import { scenario } from "./scenario.js";

const HIDING = "level: high, semantic_retrieval: {top_k: 3}";
const PRICED = 'prices: {"test-*": {input: 2}}';

scenario("the bill comes first, and a loss looks like one", `tool_compression: {${HIDING}}`, async (scene) => {
  const { gateway, page, open } = scene;
  const first = page.locator(".headline .figure:visible").first();
  await gateway.ask("Schedule a meeting", catalog);
  await open("overview");
  await first.getByText(/% less/).waitFor();
  assert.match(await first.innerText(), /^Input bill.*input tokens, against/s);

  // Each search reads the whole of a long message again.
  gateway.caches = false;
  gateway.calls.push(...Array(3).fill(["find_tools", { query: "refund" }]));
  await gateway.ask("Read this. ".repeat(5000), catalog);
  await first.getByText(/% more/).waitFor();
  assert.match(await first.getAttribute("class"), /loss/);
  assert.equal(await page.locator(".plot .bad").count(), 1);
});

scenario("dollars are shown by model and exported, and never guessed", PRICED, async (scene) => {
  const { gateway, page, open, sees, press } = scene;
  await gateway.ask("Hi", catalog);
  await open("bill");
  await page
    .locator(".bill:visible")
    .getByText(/\$0\.0\d+, against \$/)
    .waitFor();
  await gateway.ask("Hi", catalog, "=unknown");
  await sees("A model has no price");
  assert.match(await page.getByRole("row", { name: "test-model" }).innerText(), /\$/);
  assert.doesNotMatch(await page.getByRole("row", { name: "=unknown" }).innerText(), /\$/);
  const [download] = await Promise.all([page.waitForEvent("download"), press("Export CSV")]);
  assert.match(readFileSync(await download.path(), "utf8"), /,"'=unknown","",1,0,input_tokens,/);
});

scenario("shadow mode says what a level would do", `tool_compression: {shadow: true, ${HIDING}}`, async (scene) => {
  const { gateway, open, sees } = scene;
  gateway.calls.push(["billing_refund_payment", {}]);
  await gateway.ask("Schedule a meeting", catalog);
  await open("overview");
  for (const text of ["no change", "Shadow of level high", "1 of 1 call;"]) await sees(text);
});

scenario("a holdout says when there is too little data", "tool_compression: {holdout: 0.5}", async (scene) => {
  const { gateway, page, open, sees } = scene;
  gateway.caches = false;
  await gateway.ask("Task", catalog);
  await open("bill");
  await sees("Too little data");
  for (let task = 0; task < 90; task++) await gateway.ask(`Task ${task}`, catalog);
  await page.getByRole("row", { name: /^Cost.*lower/ }).waitFor();
});
