// The settings form loses nothing, and says when a change does nothing.

import assert from "node:assert/strict";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scenario } from "./scenario.js";

const HIGH = "tool_compression: {level: high}";
const TIERS = "auto_tuning.model_tiers";

const key = (page, name) => page.locator(`[name="${name}"]`);
const saved = async (gateway) => (await (await fetch(`${gateway.url}api/settings`)).json()).overrides;

async function saveElsewhere(gateway, overrides) {
  const response = await fetch(`${gateway.url}api/settings`, { method: "PUT", body: JSON.stringify({ overrides }) });
  assert.equal(response.status, 200);
}

scenario("a table that is edited during a typo in the config keeps its entries", HIGH, async (scene) => {
  const { gateway, page, open, sees, press } = scene;
  await saveElsewhere(gateway, { auto_tuning: { model_tiers: { nano: 1 } } });
  const good = readFileSync(gateway.config, "utf8");
  writeFileSync(gateway.config, good.replace("level", "levle"));
  await open("settings");
  await sees("levle");
  const shown = JSON.parse(await key(page, TIERS).inputValue());
  await key(page, TIERS).fill(JSON.stringify({ ...shown, pro: 3 }));
  writeFileSync(gateway.config, good);
  await press("Save and apply");
  await sees("Applied.");
  assert.deepEqual(await saved(gateway), { auto_tuning: { model_tiers: { nano: 1, pro: 3 } } });
});

scenario("a typo in the overrides file stops the save, and the edit waits", HIGH, async (scene) => {
  const { gateway, page, open, sees, press } = scene;
  await saveElsewhere(gateway, { semantic_retrieval: { top_k: 7 } });
  const file = join(gateway.folder, "toolgate.overrides.yaml");
  const good = readFileSync(file, "utf8");
  appendFileSync(file, "  dedupliction: false\n");
  await open("settings");
  await key(page, "pruning.min_requests").fill("9");
  await press("Save and apply");
  await sees("saving would replace them");
  writeFileSync(file, good);
  await press("Save and apply");
  await sees("Your edits are kept");
  await press("Save and apply");
  await sees("Applied.");
  assert.deepEqual(await saved(gateway), { semantic_retrieval: { top_k: 7 }, pruning: { min_requests: 9 } });
});

scenario("a conflict keeps both sides' changes", HIGH, async ({ gateway, page, open, sees, press }) => {
  await open("settings");
  await key(page, "pruning.min_requests").fill("9");
  await key(page, TIERS).fill('{"mine": 1}');
  await saveElsewhere(gateway, {
    pruning: { min_requests: 4 },
    semantic_retrieval: { top_k: 7 },
    auto_tuning: { model_tiers: { theirs: 2 } },
  });
  await press("Save and apply");
  await sees("Your edits are kept");
  await sees("Set elsewhere to 4");
  await press("Save and apply");
  await sees("Applied.");
  assert.deepEqual(await saved(gateway), {
    pruning: { min_requests: 9 },
    semantic_retrieval: { top_k: 7 },
    auto_tuning: { model_tiers: { theirs: 2, mine: 1 } },
  });
});

scenario("a double click saves once, and commas part a list", HIGH, async ({ gateway, page, open, sees }) => {
  let saves = 0;
  page.on("request", (request) => (saves += request.method() === "PUT"));
  await open("settings");
  await key(page, "pruning.always_include").fill("mail_*, wiki_*\n{repo,sql}_*,ping");
  await page.getByRole("button", { name: "Save and apply" }).dblclick();
  await sees("Applied.");
  assert.equal(saves, 1);
  assert.deepEqual((await saved(gateway)).pruning.always_include, ["mail_*", "wiki_*", "{repo,sql}_*", "ping"]);
});

scenario(
  "a key that a variable sets is locked, and a change that does nothing says so",
  "",
  async ({ page, open, sees, press }) => {
    await open("settings");
    await sees("set by TOOLGATE_TOOL_COMPRESSION_PRUNING_MIN_REQUESTS");
    assert.ok(await key(page, "pruning.min_requests").isDisabled());
    await sees("tiny: set by TOOLGATE_TOOL_COMPRESSION__AUTO_TUNING");
    await key(page, "semantic_retrieval.top_k").fill("3");
    await press("Save and apply");
    await sees("Saved, but with no effect: semantic_retrieval.top_k.");
    await sees("No effect: its stage starts at level high");
  },
  {
    TOOLGATE_TOOL_COMPRESSION_PRUNING_MIN_REQUESTS: "7",
    TOOLGATE_TOOL_COMPRESSION__AUTO_TUNING: "{model_tiers: {tiny: 1}}",
  },
);

const LISTED = "tool_compression: {level: high, pruning: {always_include: [ping], min_requests: 4}}";
const inForce = async (gateway) => (await (await fetch(`${gateway.url}api/settings`)).json()).effective;

scenario("an edit of the config and unsaved changes of the form both hold", LISTED, async (scene) => {
  const { gateway, page, open, sees, press } = scene;
  await saveElsewhere(gateway, { level: "max" });
  await open("settings");
  await key(page, "pruning.always_include").fill("ping\nmine");
  await key(page, "level").selectOption("high");
  const edited = readFileSync(gateway.config, "utf8").replace("[ping]", "[ping, theirs]").replace("high", "low");
  writeFileSync(gateway.config, edited.replace("min_requests: 4", "min_requests: 6"));
  await press("Save and apply");
  await sees("Your edits are kept");
  await press("Save and apply");
  await sees("Applied.");
  const { level, pruning } = await inForce(gateway);
  assert.deepEqual([level, pruning.always_include, pruning.min_requests], ["high", ["ping", "mine", "theirs"], 6]);
});

scenario(
  "what the config sets cannot be emptied or removed, and the form says so",
  `model_groups: {a: {models: [a]}}
tool_compression: {semantic_retrieval: {top_k: 7}, model_group_overrides: {a: {level: high, pruning: {min_requests: 4}}}}`,
  async ({ gateway, page, open, sees, press }) => {
    await open("settings");
    await key(page, "semantic_retrieval.top_k").fill("");
    await sees("so it cannot be empty");
    await key(page, "model_group_overrides").fill('{"a": {"level": "max", "pruning": {}}}');
    await sees("“a.pruning.min_requests” comes from the config file");
    await press("Save and apply");
    assert.deepEqual(await saved(gateway), {});
    await sees("2 unsaved changes");
  },
);

scenario("a refusal goes with the next edit", HIGH, async ({ page, open, sees, press }) => {
  await open("settings");
  await key(page, "semantic_retrieval.similarity_threshold").fill("7");
  await press("Save and apply");
  await sees("Not saved.");
  await key(page, "pruning.min_requests").fill("9");
  assert.equal(await page.locator("form .error:visible").count(), 0);
});
