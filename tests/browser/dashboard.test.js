// The dashboard as a user meets it: the real binary's page, in headless Chromium.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { catalog, tool } from "./fixtures.js";
import { scenario } from "./scenario.js";

const HIGH = "tool_compression: {level: high, semantic_retrieval: {token_budget: 600}}";
const BUDGET = "tool_compression: {semantic_retrieval: {token_budget: 600}}";
const VIEWS = {
  overview: ".headline",
  bill: ".headline.four .bill",
  requests: ".requests table",
  tools: ".tool-cards table",
  test: ".trial",
  settings: ".field",
};

const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);

scenario("the empty state gives way to live figures", null, async ({ gateway, page, open, sees }) => {
  await open("overview");
  await sees("Connect a client");
  await sees("Dry run.");
  const [sent, received] = (await gateway.ask("Hi", catalog)).headers.get("x-toolgate-tokens").split("/");
  await sees(`${((100 * (received - sent)) / received).toFixed(1)}%`);
  assert.match(
    await page.locator(".headline").first().innerText(),
    new RegExp(`Tokens saved\\s+${(received - sent).toLocaleString("en")}`),
  );
  assert.equal(await page.locator(".plot .good").count(), 1);
  assert.equal(await page.getByText("Connect a client").isVisible(), false);

  gateway.stop();
  await sees("The gateway does not answer.");
});

scenario(
  "a request is opened, filtered and closed with the keyboard alone",
  HIGH,
  async ({ gateway, page, open, sees }) => {
    gateway.calls.push(["find_tools", { query: "refund a payment" }]);
    await gateway.ask("Schedule a meeting in Zanzibar", catalog);
    await open("requests");
    const opener = page.getByRole("button", { name: /^Request 1,/ });
    await opener.waitFor();
    for (let presses = 0; !(await hasFocus(opener)); presses++) {
      assert.ok(presses < 15, "Tab never reaches the request");
      await page.keyboard.press("Tab");
    }
    await gateway.ask("Hi", catalog);
    await page.getByRole("button", { name: /^Request 2,/ }).waitFor();
    await page.keyboard.press("Enter");
    await sees("Request 1");
    for (const [name, outcome] of [
      ["calendar_create_event", /sent\s+Matches the conversation/],
      ["billing_refund_payment", /loaded\s+The model searched for it/],
      ["deploy_scale_service", /hidden\s+Not among the best matches/],
    ]) {
      await page.getByRole("searchbox").fill(name);
      assert.match(await page.getByRole("row", { name }).innerText(), outcome);
    }
    assert.doesNotMatch(await page.content(), /Zanzibar/);
    await page.getByRole("button", { name: "Close" }).press("Escape");
    assert.ok(await hasFocus(opener));

    await open("overview");
    await page.getByRole("slider").press("Home");
    await sees(": no requests");
  },
);

scenario("what a client sends is shown as text", "", async ({ gateway, page, open, sees, press }) => {
  const markup = '<img id="planted" src="x"><b>bold</b>';
  const tools = [tool(markup, markup)];
  await gateway.ask("Hi", tools, markup);
  await open("tools");
  await sees(markup);
  await open("requests");
  await sees(markup);
  await press(/^Request 1,/);
  await page.getByRole("dialog").getByRole("cell", { name: markup }).waitFor();
  await open("test");
  await page.getByRole("textbox", { name: "Tools" }).fill(JSON.stringify(tools));
  await press("Compress");
  await page.locator(".compare").getByText("<b>bold</b>").first().waitFor();
  assert.equal(await page.locator("#planted, b").count(), 0);
});

scenario("Test Compression compares tools, and points at bad JSON", BUDGET, async ({ page, open, sees, press }) => {
  await open("test");
  await press("Load the example");
  await page.locator(".compare del").getByText('"title": "City"').waitFor();
  await sees("Minify");

  const editor = page.getByRole("textbox", { name: "Tools" });
  await editor.fill(JSON.stringify(catalog));
  await page.getByLabel("Message").fill("Refund the payment");
  await page.getByLabel("Level", { exact: true }).selectOption("high");
  await sees("Retrieve");
  assert.match(await page.locator("details[open] summary").innerText(), /billing_refund_payment\s+sent/);

  await editor.fill('[\n  {"name": "😀", oops}\n]');
  await editor.press("Control+Enter");
  await sees("line 2, column 17");
  assert.equal(await editor.evaluate((area) => area.value.slice(area.selectionStart, area.selectionEnd)), "o");
});

const OWN = "# Mine.\ntool_compression: {level: low, auto_tuning: {model_tiers: {tiny: 1}}}";
scenario("settings are validated, applied, marked and reset", OWN, async ({ gateway, page, open, sees, press }) => {
  const level = async () => (await gateway.ask("Hi", catalog)).headers.get("x-toolgate-level");
  const key = (name) => page.locator(`[name="${name}"]`);
  const overrides = async () => (await (await fetch(`${gateway.url}api/settings`)).json()).overrides;
  const own = readFileSync(gateway.config, "utf8");
  await open("settings");
  await key("level").selectOption("high");
  await key("feedback_loop.error_threshold").fill("7");
  await press("Save and apply");
  await sees("Not saved.");
  assert.equal(await key("feedback_loop.error_threshold").getAttribute("aria-invalid"), "true");
  assert.equal(await level(), "low");

  await press("Reset feedback_loop.error_threshold");
  await key("auto_tuning.model_tiers").fill('{"big": 3}');
  await sees("can be removed only there");
  await key("auto_tuning.model_tiers").fill('{"tiny": 1, "big": 3}');
  await key("pruning.always_include").fill("mail_*\n\nwiki_*");
  await key("minification.remove_titles").uncheck();
  await key("model_group_overrides").fill('{"default": {"pruning": {"min_requests": 9}}}');
  await press("Save and apply");
  await sees("5 settings overridden");
  assert.equal(await level(), "high");
  const others = {
    auto_tuning: { model_tiers: { big: 3 } },
    pruning: { always_include: ["mail_*", "wiki_*"] },
    minification: { remove_titles: false },
    model_group_overrides: { default: { pruning: { min_requests: 9 } } },
  };
  assert.deepEqual(await overrides(), { level: "high", ...others });

  await page.reload();
  await press("Reset level to low");
  await press("Save and apply");
  await sees("4 settings overridden");
  assert.deepEqual([await level(), await overrides()], ["low", others]);
  await press("Reset all");
  await sees("Nothing is overridden.");
  assert.equal(existsSync(join(gateway.folder, "toolgate.overrides.yaml")), false);
  assert.equal(readFileSync(gateway.config, "utf8"), own);
});

scenario("without a config file, settings are shown and say how to edit them", null, async ({ page, open, sees }) => {
  await open("settings");
  await sees("toolgate serve --config FILE");
  assert.ok(await page.locator('[name="level"]').isDisabled());
});

scenario(
  "the page asks for the token, and keeps it for the tab",
  "admin: {token: the-admin-token}",
  async ({ page, open, sees, press }) => {
    await open("overview");
    for (const [token, shown] of [
      ["wrong", "did not accept"],
      ["the-admin-token", "Connect a client"],
    ]) {
      await page.getByLabel("Admin token").fill(token);
      await press("Open the dashboard");
      await sees(shown);
    }
    await page.reload();
    await sees("Connect a client");
  },
);

scenario("no view is wider than a narrow screen", HIGH, async ({ gateway, page, open, sees, press }) => {
  const overflow = (selector) =>
    page.locator(selector).evaluate((element) => element.scrollWidth - element.clientWidth);
  await page.setViewportSize({ width: 340, height: 700 });
  await open("overview");
  await sees("Connect a client");
  assert.equal(await overflow("html"), 0);
  await gateway.ask(
    "Schedule a meeting",
    [...catalog, tool("meeting".repeat(9), "Schedule a meeting")],
    "model".repeat(20),
  );
  for (const [view, content] of Object.entries(VIEWS)) {
    await open(view);
    await page.locator(content).first().waitFor();
    assert.equal(await overflow("html"), 0, view);
  }
  await open("requests");
  assert.equal(await overflow(".requests"), 0);
  await press(/^Request 1,/);
  await sees("Request id");
  assert.equal(await overflow("dialog"), 0);
});

scenario("the theme follows the system until one is chosen", "", async ({ page, open, press }) => {
  const isDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.documentElement).backgroundColor.match(/\d+/)[0]) < 128);
  await open("overview");
  assert.equal(await isDark(), false);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await isDark(), true);
  await press("Switch between light and dark");
  await page.reload();
  assert.equal(await isDark(), false);
});
