// The Node SDKs' stream helpers, which check more than Python's do, on replies translated from Chat.

import assert from "node:assert/strict";
import { test } from "node:test";

import Anthropic from "@anthropic-ai/sdk";

import { start, throughDisclosure } from "./harness.js";

const setup = { level: "high", chatOnly: true, server: { keep_alive_interval: "50ms" } };
const thinking = "That tool is not in my list.";

/** A search, a call and an answer, each after a silence that the gateway has to fill. */
const script = (call) =>
  [...throughDisclosure(call), { text: "It is done." }].map((reply) => ({ ...reply, thinking, pause_seconds: 0.2 }));

test("the Responses stream helper reads a translated conversation", async (t) => {
  const rig = await start(t, setup);
  const hidden = rig.calls.at(-1);
  await rig.script(...script(hidden));
  const kinds = new Set();
  const respond = (fields) =>
    rig.client.responses
      .stream({ model: "m", tools: rig.tools.responses, ...fields })
      .on("event", (event) => kinds.add(event.type))
      .finalResponse();

  const first = await respond({ input: rig.question });
  const call = first.output.at(-1);
  assert.deepEqual([call.name, JSON.parse(call.arguments)], [hidden.name, hidden.arguments]);
  const input = [{ type: "function_call_output", call_id: call.call_id, output: "ok" }];
  const [reasoning, message] = (await respond({ input, previous_response_id: first.id })).output;
  assert.deepEqual([reasoning.summary[0].text, message.content[0].text], [thinking, "It is done."]);
  assert.ok(kinds.has("keepalive"));
});

test("the Messages stream helper reads a translated conversation", async (t) => {
  const rig = await start(t, setup);
  const hidden = rig.calls.at(-1);
  await rig.script(...script(hidden));
  const client = new Anthropic({ baseURL: rig.origin, apiKey: "test-key", maxRetries: 0 });
  const messages = [{ role: "user", content: rig.question }];
  const respond = () =>
    client.messages.stream({ model: "m", max_tokens: 100, tools: rig.tools.messages, messages }).finalMessage();

  const first = await respond();
  const call = first.content.at(-1);
  assert.deepEqual([call.name, call.input, first.stop_reason], [hidden.name, hidden.arguments, "tool_use"]);
  const result = { type: "tool_result", tool_use_id: call.id, content: "ok" };
  messages.push({ role: "assistant", content: first.content }, { role: "user", content: [result] });
  const { content, usage } = await respond();
  assert.deepEqual([content[0].thinking, content[1].text, usage.input_tokens], [thinking, "It is done.", 100]);
});
