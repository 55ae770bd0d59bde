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
  assert.match(await first.innerText(), /^Whole bill.*input tokens, against/s);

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
  await sees("A model has no price, so the bill leaves out 1 request");
  assert.match(await page.locator(".bill:visible").innerText(), /against \$/);
  assert.equal(await page.getByRole("region", { name: "By model" }).getByRole("table").count(), 2);
  assert.match(await page.getByRole("row", { name: "test-model" }).innerText(), /\$/);
  assert.doesNotMatch(await page.getByRole("row", { name: "=unknown" }).innerText(), /\$/);
  const [download] = await Promise.all([page.waitForEvent("download"), press("Export CSV")]);
  assert.match(readFileSync(await download.path(), "utf8"), /,"'=unknown","",1,0,input_tokens,,/);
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

  await page.setViewportSize({ width: 320, height: 640 });
  const overflows = (node) => node.scrollWidth > node.clientWidth;
  for (const part of ["html", ".holdout"]) assert.equal(await page.locator(part).evaluate(overflows), false, part);
  await sees("current settings");
  await scene.press("Reset trials");
  await page.locator(".holdout").waitFor({ state: "detached" });
});

scenario("both views say where the bill went, and what would save more", PRICED, async (scene) => {
  const { gateway, page, open } = scene;
  const call = { id: "a", type: "function", function: { name: "sql_run_query", arguments: "{}" } };
  const messages = [
    { role: "user", content: "Count the orders" },
    { role: "assistant", tool_calls: [call] },
    { role: "tool", tool_call_id: "a", content: "An order, and its total. ".repeat(2000) },
  ];
  await gateway.post("chat/completions", { model: "test-model", tools: catalog, messages });
  for (const view of ["overview", "bill"]) {
    await open(view);
    const card = (name) => page.getByRole("region", { name }).innerText();
    await page.getByRole("region", { name: "Where the bill went" }).waitFor();
    assert.match(await card("Where the bill went"), /Tool results\s+\$.*sql_run_query\s+\$.*Tool definitions/s);
    assert.match(await card("What each lever saved"), /definitions\s+\$0/);
    assert.match(await card("To save more"), /About \$.*--level high/s);
  }
});

scenario("an error goes once the gateway answers again", "", async ({ page, open, sees, press }) => {
  await open("bill");
  await sees("Nothing was billed");
  await page.route("**/api/bill*", (route) => route.abort());
  await press("Export CSV");
  const errors = page.getByText("The gateway does not answer").filter({ visible: true });
  await errors.nth(1).waitFor();
  await page.unrouteAll();
  await errors.first().waitFor({ state: "detached" });

  await open("test");
  await page.locator("#trial-tools").fill("[oops");
  await press("Compress");
  await sees("line 1");
  await page.locator("#trial-tools").fill("[]");
  assert.equal(await page.locator("#trial-error").innerText(), "");
});
