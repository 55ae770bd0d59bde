// Makes the pictures in the docs: `npm run screenshot`. It plays a day of invented conversations through the real
// gateway, whose clock libfaketime moves; set LIBFAKETIME to the path of libfaketimeMT.so.1.

import assert from "node:assert/strict";
import { mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { catalog } from "./fixtures.js";
import { launchBrowser, startGateway } from "./harness.js";

const CONFIG = `
model_groups:
  agents: {models: ["agent-*"]}
  local: {models: ["local-*"]}
tool_compression:
  model_group_overrides: {agents: {level: high}, local: {level: high}}
prices:
  "*": {input: 3, cached_input: 0.3, output: 15}
tool_routing:
  groups:
    billing: {matcher: ^billing_, keywords: [invoice, refund, coupon]}
    database: {matcher: ^sql_, keywords: [query, table, database]}
    deploys: {matcher: ^deploy_, keywords: [deploy, roll, logs, alerts]}`;

const TASKS = [
  ["Create an issue for the login bug", "tracker_create_issue"],
  ["Open a pull request from my branch", "repo_open_pull_request"],
  ["Run a query for last week's orders", "sql_run_query"],
  ["Schedule a meeting with the design team", "calendar_create_event"],
  ["Fetch the logs of the checkout service", "deploy_tail_logs"],
  ["Search the wiki for the release checklist", "wiki_search_pages"],
  ["Refund the duplicate payment", "billing_refund_payment"],
];
const COMMANDS = [
  "git status",
  "ls -la",
  "cat README.md",
  "git diff",
  "npm install",
  "git log",
  "git push",
  "cat .env",
];
const MODELS = ["agent-large", "agent-large", "local-small", "agent-large", "chat"];
const SYSTEM = "You help a software team with its daily work. Check before you change anything. ".repeat(25);

function result(number) {
  const row = (at) => ({ id: 100 * number + at, state: at % 3 ? "open" : "closed", title: `Record ${at} of the week` });
  const rows = Array.from({ length: 10 + 15 * (number % 7) }, (_, at) => row(at));
  return JSON.stringify(rows, null, 2);
}

async function converse(gateway, number) {
  const [model, messages] = [MODELS[number % MODELS.length], [{ role: "system", content: SYSTEM }]];
  const send = async () => {
    const { body } = await gateway.post("chat/completions", { model, tools: catalog, messages });
    messages.push(body.choices[0].message);
    return body.choices[0].message;
  };
  for (let turn = 0; turn <= number % 3; turn++) {
    const [text, name] = TASKS[(number + 3 * turn) % TASKS.length];
    messages.push({ role: "user", content: `${text} (#${number})` });
    if (model !== "chat" && number % 11 === 0) gateway.calls.push(["find_tools", { query: "send an email" }]);
    gateway.calls.push([name, model === "local-small" && number % 9 === 0 ? { unknown: true } : {}]);
    for (const { id } of (await send()).tool_calls ?? [])
      messages.push({ role: "tool", tool_call_id: id, content: result(number + 3 * turn) });
    await send();
  }
  await gateway.post("triage", { command: COMMANDS[number % COMMANDS.length] });
}

assert.ok(process.env.LIBFAKETIME, "set LIBFAKETIME to the path of libfaketimeMT.so.1");
const scratch = mkdtempSync(join(tmpdir(), "toolgate-clock-"));
const clock = join(scratch, "offset");
const goBack = (minutes) => {
  writeFileSync(`${clock}.next`, `-${minutes}m`);
  renameSync(`${clock}.next`, clock);
};
goBack(24 * 60);
const faked = { FAKETIME_TIMESTAMP_FILE: clock, FAKETIME_NO_CACHE: "1", FAKETIME_DONT_FAKE_MONOTONIC: "1" };
const gateway = await startGateway(CONFIG, { LD_PRELOAD: process.env.LIBFAKETIME, ...faked });
gateway.output = 80;
const browser = await launchBrowser();
try {
  for (let step = 0, number = 0; step < 48; step++) {
    goBack((47 - step) * 30);
    const busy = 2 + 6 * Math.exp(-(((step - 12) / 7) ** 2)) + 8 * Math.exp(-(((step - 40) / 7) ** 2));
    for (let left = Math.round(busy); left > 0; left--) await converse(gateway, ++number);
  }
  const page = await browser.newPage({ viewport: { width: 1240, height: 900 } });
  await page.goto(gateway.url);
  await page.getByText("Where the bill went").waitFor();
  const stages = await page.getByRole("region", { name: "Savings by stage" }).boundingBox();
  await page.screenshot({
    path: join(process.argv[2], "dashboard.png"),
    fullPage: true,
    clip: { x: 0, y: 0, width: 1240, height: Math.floor(stages.y) - 1 },
  });
  await page.emulateMedia({ colorScheme: "dark" });
  await page.getByRole("link", { name: "Test Compression" }).click();
  await page.getByRole("button", { name: "Load the example" }).click();
  await page.locator(".compare").waitFor();
  await page.screenshot({
    path: join(process.argv[2], "test-compression.png"),
    fullPage: true,
    clip: { x: 0, y: 0, width: 1240, height: 1090 },
  });
} finally {
  await browser.close();
  gateway.stop();
  rmSync(scratch, { recursive: true });
}
