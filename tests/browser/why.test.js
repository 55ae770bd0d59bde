// The questions that an operator brings to the page.

import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { catalog, tool } from "./fixtures.js";
import { scenario } from "./scenario.js";

scenario("a cache miss says what changed and who changed it", "", async ({ gateway, page, open, sees, press }) => {
  const messages = [{ role: "user", content: "Hi" }];
  await gateway.post("chat/completions", { model: "m", tools: catalog, messages });
  messages.push({ role: "assistant", content: "Done." }, { role: "user", content: "Go on" });
  await gateway.post("chat/completions", {
    model: "m",
    tools: [tool("a_new", "Is new"), ...catalog.slice(1)],
    messages,
  });
  await open("requests");
  await page.getByLabel("Show", { exact: true }).selectOption("cache_misses");
  await press(/^Request 2,/);
  await sees("The client changed the tools.");
});

scenario("a request is searched for and linked to", "", async ({ gateway, page, open, sees, press }) => {
  const id = (await gateway.ask("Hi", catalog)).headers.get("x-request-id");
  for (let more = 0; more < 105; more++) await gateway.ask("Hi", []);
  await open("requests");
  await press("Show more");
  await page.getByRole("button", { name: /^Request 1,/ }).waitFor();
  await page.getByLabel("Search requests").fill(id);
  await page.getByRole("button", { name: /^Request 2,/ }).waitFor({ state: "detached" });
  await press(/^Request 1,/);
  const link = await page.getByRole("link", { name: "Link to this request" }).evaluate(({ href }) => href);
  await page.goto("about:blank");
  await page.goto(link);
  await page.getByRole("dialog").getByText(id).waitFor();
  await open("requests?q=another-id");
  await sees("No recent request of this gateway matches.");
});

scenario("a click is not lost while the list updates", "", async ({ gateway, page, open }) => {
  await gateway.ask("Hi", catalog);
  await open("requests");
  await page.getByRole("button", { name: /^Request 1,/ }).hover();
  await page.mouse.down();
  await gateway.ask("Hi", catalog);
  for (let polls = 0; polls < 2; polls++) await page.waitForResponse(/api\/requests/);
  await page.mouse.up();
  await page.getByRole("heading", { name: "Request 1" }).waitFor();
});

scenario("the lists of tools go past 200, and a size is the mean", "", async ({ gateway, page, open }) => {
  const many = Array.from({ length: 230 }, (_, index) => tool(`tool_${index}`, "Does a thing"));
  await gateway.ask("Hi", many);
  await open("tools");
  const rows = page.getByRole("region", { name: "Costliest tools" }).locator("tbody tr");
  for (const last of [199, 229]) {
    await page.locator("#more-costly").click();
    await rows.nth(last).waitFor();
  }

  for (const level of ["medium", "off"]) {
    const body = { model: "m", tools: [catalog[0]], messages: [{ role: "user", content: "Hi" }] };
    await gateway.post("chat/completions", body, { "x-toolgate-level": level });
  }
  await page.getByLabel("Search tools").fill(catalog[0].function.name);
  await rows.nth(1).waitFor({ state: "detached" });
  const [whole, mean] = (await rows.innerText())
    .match(/(\d+) → (\d+)/)
    .slice(1)
    .map(Number);
  assert.ok(mean < whole, "the size is that of the last request, which was not compressed");
});

scenario("a refused config shows on every view", "", async ({ gateway, open, sees }) => {
  await open("tools");
  appendFileSync(gateway.config, "tool_compresion: {}\n");
  await sees("the next start may fail");
  await sees("did you mean");
});

scenario("a Redis outage is shown", "state: {redis_url: 'redis+unix:///no/such/socket'}", async (scene) => {
  await scene.gateway.ask("Hi", catalog);
  await scene.open("tools");
  await scene.sees("Redis cannot be reached.");
  await scene.sees("on any replica");
});

scenario("a state file that cannot be opened is shown", "state: {path: toolgate.yaml/state.db}", async (scene) => {
  await scene.gateway.ask("Hi", catalog);
  await scene.open("tools");
  await scene.sees("State is not being saved.");
  await scene.sees("toolgate.yaml/state.db");
});

scenario(
  "a lowered level leads to its bad call",
  "tool_compression: {feedback_loop: {min_samples: 1}}",
  async (scene) => {
    const { gateway, page, open, sees } = scene;
    const pay = { name: "pay", parameters: { type: "object", properties: { amount: { type: "integer" } } } };
    gateway.calls.push(["pay", { amount: "a private value" }]);
    await gateway.ask("Pay", [{ type: "function", function: pay }]);
    await open("overview");
    await sees("medium → low");
    await page.getByRole("row", { name: "amount: value is not of type" }).getByRole("link").last().click();
    await page.getByRole("dialog").getByText('amount: value is not of type "integer"').waitFor();
    await sees("bad call");
    assert.doesNotMatch(await page.content(), /private value/);
  },
);

scenario("a retried request keeps its tools and calls", "", async ({ gateway, page, open, sees, press }) => {
  gateway.refusals.push("Invalid schema for function 'mail_send_message'");
  gateway.calls.push(["mail_send_message", {}]);
  await gateway.ask("Hi", catalog);
  await open("requests");
  await press(/^Request 1,/);
  await sees("retried with original tools");
  await sees(`Sent ${catalog.length}`);
  await page.locator(".calls").getByText("mail_send_message").waitFor();
});

const BUDGET = "tool_compression: {level: high, semantic_retrieval: {token_budget: 150}}";

scenario("a hidden tool shows its score and what kept it out", BUDGET, async ({ gateway, open, sees, press }) => {
  await gateway.ask("Schedule a meeting, refund the payment and open a pull request", catalog);
  await open("requests");
  await press(/^Request 1,/);
  await sees(/score \d\.\d\d · did not fit the budget of \d+ tokens/);
  await press(/^Show all/);
  await sees(/score 0\.00 · under the threshold of 0\.\d\d/);
});

scenario("a refused first request leaves the welcome, and a link beats a leftover filter", "", async (scene) => {
  const { gateway, page, open, sees } = scene;
  gateway.refusals.push("No such model");
  await assert.rejects(gateway.ask("Hi"));
  await open("overview");
  await sees("Connect a client");
  await page.getByRole("link", { name: "See why" }).click();
  await sees("400");
  assert.equal(await page.getByRole("combobox", { name: "Show" }).inputValue(), "errors");

  const { headers } = await gateway.ask("Hi");
  await open(`requests?q=${headers.get("x-request-id")}`);
  await page.getByRole("dialog", { name: "Request 2" }).waitFor();
  await open("overview");
  await sees("Whole bill");
});

scenario(
  "a cut for the window is not blamed on the cache",
  "tool_compression: {level: high}\nmodel_groups: {default: {context_window: 4096}}",
  async ({ gateway, page, open, sees, press }) => {
    const messages = [{ role: "user", content: "Count the orders" }];
    for (const id of ["a", "b", "c", "d"]) {
      const call = { id, type: "function", function: { name: "sql_run_query", arguments: "{}" } };
      const content = Array.from({ length: 150 }, (_, row) => `Order ${id}${row} is paid`).join("\n");
      messages.push({ role: "assistant", tool_calls: [call] }, { role: "tool", tool_call_id: id, content });
    }
    const tools = catalog.filter((tool) => tool.function.name === "sql_run_query");
    await gateway.post("chat/completions", { model: "m", tools, messages });
    await open("requests");
    await press(/^Request 1,/);
    await sees("The prompt did not fit the model’s window");
    assert.match(await page.getByTitle("cut to fit").innerText(), /^Fit/);
  },
);
