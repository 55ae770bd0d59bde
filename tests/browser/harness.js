// The real binary in a scratch folder, a stand-in upstream, and headless Chromium. Everything stays on loopback.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const BINARY = resolve(
  process.env.TOOLGATE_BIN ?? fileURLToPath(new URL("../../target/debug/toolgate", import.meta.url)),
);

export function launchBrowser() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert.ok(executablePath, "chromium is not on PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * Answers each request with the next of `refusals` or `calls`, or else with text. While `caches` is true, its cache
 * holds the previous prompt. A reply is said to have `output` tokens.
 */
async function startUpstream(script) {
  let previous = "";
  const server = createServer(async (request, response) => {
    // The gateway asks for a list of models, to learn their windows.
    if (request.method === "GET") return response.writeHead(404).end();
    const { tools, messages } = await json(request);
    response.setHeader("content-type", "application/json");
    if (script.refusals.length > 0)
      return response.writeHead(400).end(JSON.stringify({ error: { message: script.refusals.shift() } }));
    const prompt = JSON.stringify([tools, messages]);
    let shared = 0;
    while (script.caches && shared < prompt.length && prompt[shared] === previous[shared]) shared++;
    previous = prompt;
    const call = script.calls.shift();
    const tool_calls = call && [
      {
        id: `call_${messages.length}`,
        type: "function",
        function: { name: call[0], arguments: JSON.stringify(call[1]) },
      },
    ];
    const message = { role: "assistant", content: call ? null : "Done.", tool_calls };
    const usage = {
      prompt_tokens: prompt.length >> 2,
      completion_tokens: script.output,
      prompt_tokens_details: { cached_tokens: shared >> 2 },
    };
    response.end(
      JSON.stringify({
        id: "reply",
        choices: [{ index: 0, message, finish_reason: call ? "tool_calls" : "stop" }],
        usage,
      }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

function addresses(child) {
  const log = [];
  return new Promise((found, failed) => {
    child.on("error", failed).on("close", () => failed(new Error(`the gateway exited:\n${log.join("\n")}`)));
    createInterface(child.stderr).on("line", (line) => {
      log.push(line);
      if (line.includes('"message":"listening"')) found(JSON.parse(line));
    });
  });
}

/** With `yaml: null` the gateway has no config file and no provider. */
export async function startGateway(yaml, variables = {}) {
  const [folder, script] = [
    mkdtempSync(join(tmpdir(), "toolgate-")),
    { calls: [], refusals: [], caches: true, output: 9 },
  ];
  const upstream = await startUpstream(script);
  const config = join(folder, "toolgate.yaml");
  if (yaml !== null)
    writeFileSync(config, `${yaml}\nproviders: {main: {base_url: "http://127.0.0.1:${upstream.address().port}/v1"}}\n`);
  const env = { HOME: folder, TOOLGATE_ADMIN__LISTEN: "127.0.0.1:0", TOOLGATE_LOG__FORMAT: "json", ...variables };
  const flags = ["serve", "--listen", "127.0.0.1:0", ...(yaml === null ? [] : ["--config", config])];
  const child = spawn(BINARY, flags, { cwd: folder, env, stdio: ["ignore", "ignore", "pipe"] });
  const stop = () => {
    child.kill("SIGKILL");
    upstream.close().closeAllConnections();
    rmSync(folder, { recursive: true, force: true });
  };
  const { client, admin } = await addresses(child).catch((error) => {
    stop();
    throw error;
  });
  const post = async (path, body, headers) => {
    const response = await fetch(`http://${client}/v1/${path}`, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
    });
    assert.equal(response.status, 200);
    return { headers: response.headers, body: await response.json() };
  };
  const ask = (text, tools, model = "test-model") =>
    post("chat/completions", { model, tools, messages: [{ role: "user", content: text }] });
  return Object.assign(script, { url: `http://${admin}/`, folder, config, post, ask, stop });
}
