import assert from "node:assert/strict";
import { test } from "node:test";

import OpenAI from "openai";
import { ChatCompletionStream } from "openai/lib/ChatCompletionStream";

import { start, throughDisclosure } from "./harness.js";

const senders = {
  whole: (client, request) => client.chat.completions.create(request),
  chunks: async (client, request) => {
    const chunks = await client.chat.completions.create({ ...request, stream: true });
    return ChatCompletionStream.fromReadableStream(chunks.toReadableStream()).finalChatCompletion();
  },
  "stream helper": (client, request) => client.chat.completions.stream(request).finalChatCompletion(),
};
const streamed = senders["stream helper"];

const chat = ({ tools, question }) => ({ model: "m", tools: tools.chat, messages: [{ role: "user", content: question }] });
const called = (message) => message.tool_calls.map((call) => [call.function.name, JSON.parse(call.function.arguments)]);
const results = (message) => message.tool_calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "ok" }));

/** Runs a conversation of one round of calls and an answer, and checks both. */
async function converse(rig, send, calls) {
  const request = chat(rig);
  const [{ message, finish_reason }] = (await send(rig.client, request)).choices;
  assert.equal(finish_reason, "tool_calls");
  assert.deepEqual(
    called(message),
    calls.map((call) => [call.name, call.arguments]),
  );
  await rig.script({ text: "It is done." });
  request.messages.push(message, ...results(message));
  assert.equal((await send(rig.client, request)).choices[0].message.content, "It is done.");
}

for (const [mode, send] of Object.entries(senders)) {
  for (const catalog of ["generated", "github"]) {
    const skip = catalog === "github" && !process.env.TOOLGATE_TEST_SHARED && "needs the folder in TOOLGATE_TEST_SHARED";

    test(`a tool-calling conversation completes with every tool compressed (${catalog}, ${mode})`, { skip }, async (t) => {
      const rig = await start(t, { catalog });
      await rig.script({ text: "Let me look.", calls: rig.calls });
      await converse(rig, send, rig.calls);
      const [sent] = await rig.requests();
      assert.deepEqual(sent.names.sort(), rig.tools.chat.map((tool) => tool.function.name).sort());
      assert.ok(JSON.stringify(sent.body.tools).length < 0.97 * JSON.stringify(rig.tools.chat).length);
    });
  }

  test(`a task that needs a hidden tool completes (${mode})`, async (t) => {
    const rig = await start(t, { level: "high" });
    const hidden = rig.calls.at(-1);
    await rig.script(...throughDisclosure(hidden));
    await converse(rig, send, [hidden]);
    assert.ok(!(await rig.requests())[0].names.includes(hidden.name));
  });

  test(`the dry run answers with its report (${mode})`, async (t) => {
    const rig = await start(t, { dryRun: true });
    assert.match((await send(rig.client, chat(rig))).choices[0].message.content, /dry run/);
  });
}

test("the Responses stream helper reaches a hidden tool and continues by previous_response_id", async (t) => {
  const { client, tools, question, calls, script } = await start(t, { level: "high" });
  const hidden = calls.at(-1);
  await script(...throughDisclosure(hidden), { text: "It is done." });
  const respond = (fields) => client.responses.stream({ model: "m", tools: tools.responses, ...fields }).finalResponse();

  const first = await respond({ input: question });
  const [call] = first.output;
  assert.deepEqual([call.name, JSON.parse(call.arguments)], [hidden.name, hidden.arguments]);
  const input = [{ type: "function_call_output", call_id: call.call_id, output: "ok" }];
  const second = await respond({ input, previous_response_id: first.id });
  assert.equal(second.output[0].content[0].text, "It is done.");
});

test("the Responses stream helper reads the dry run", async (t) => {
  const { client, tools, question } = await start(t, { dryRun: true });
  const response = await client.responses.stream({ model: "m", tools: tools.responses, input: question }).finalResponse();
  assert.match(response.output[0].content[0].text, /dry run/);
});

test("a wrong key throws an AuthenticationError", async (t) => {
  const rig = await start(t, { server: { api_keys: ["another-key"] } });
  await assert.rejects(streamed(rig.client, chat(rig)), { constructor: OpenAI.AuthenticationError, code: "invalid_api_key" });
});

test("a body over the limit throws a 413", async (t) => {
  const rig = await start(t, { server: { max_body_size: "4KB" } });
  await assert.rejects(streamed(rig.client, chat(rig)), { status: 413, code: "request_too_large" });
});

for (const [fault, message] of Object.entries({ error: /the model fell over/, disconnect: /upstream/ })) {
  test(`a stream that fails halfway throws an APIError (${fault})`, async (t) => {
    const rig = await start(t, { level: "high" });
    await rig.script({ text: "This sentence is never going to reach its end.", fault });
    await assert.rejects(streamed(rig.client, chat(rig)), { constructor: OpenAI.APIError, message });
  });
}
