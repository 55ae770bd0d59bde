// Starts the gateway and the scripted upstream through ../harness/bridge.py, which needs only Python's own library.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import OpenAI from "openai";

/** The task of the catalogue, a client, and the upstream's controls. All of it ends with the test `t`. */
export async function start(t, options = {}) {
  const { level = "medium", catalog = "generated", dryRun = false, chatOnly = false, server = {} } = options;
  const bridge = spawn("python3", ["-m", "harness.bridge"], { cwd: new URL("..", import.meta.url) });
  const closed = once(bridge, "close");
  const lines = createInterface({ input: bridge.stdout })[Symbol.asyncIterator]();
  let log = "";
  bridge.stderr.on("data", (text) => (log += text));

  async function exchange(message) {
    bridge.stdin.write(`${JSON.stringify(message)}\n`);
    const { value, done } = await lines.next();
    assert.ok(!done, `the harness stopped:\n${log}`);
    return JSON.parse(value);
  }

  const config = { server, tool_compression: { level } };
  const { origin, ...task } = await exchange({ config, catalog, dryRun, chatOnly });
  t.after(async () => {
    const { violations, unused } = await exchange([]).finally(() => bridge.stdin.end());
    await closed;
    assert.deepEqual({ violations, unused }, { violations: [], unused: 0 });
  });
  return {
    ...task,
    origin,
    client: new OpenAI({ baseURL: `${origin}/v1`, apiKey: "test-key", maxRetries: 0, timeout: 60_000 }),
    script: (...replies) => exchange(replies),
    requests: async () => (await exchange([])).requests,
  };
}

/** The two replies with which a model looks up a hidden tool and calls it. */
export function throughDisclosure({ name, arguments: given }) {
  return [
    { calls: [{ name: "find_tools", arguments: { names: [name] } }] },
    { calls: [{ name: "call_tool", arguments: { name, arguments: given } }] },
  ];
}
