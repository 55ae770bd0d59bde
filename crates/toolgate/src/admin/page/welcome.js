// The empty state: how to connect a client.

import { button, fill, h } from "./dom.js";
import { choices } from "./parts.js";

/**
 * The client listener as this browser would reach it.
 * @param {string} listen
 */
const origin = (listen) =>
  `http://${listen.replace(/^(0\.0\.0\.0|\[::\])/, location.hostname).replace(/:0$/, ":PORT")}`;

/**
 * @param {string} url
 * @param {boolean} needsKey
 * @returns {Record<string, string>}
 */
const snippets = (url, needsKey) => ({
  curl: `curl ${url}/v1/chat/completions \\
  -H "Authorization: Bearer $${needsKey ? "GATEWAY_KEY" : "OPENAI_API_KEY"}" -H "Content-Type: application/json" -d '{
  "model": "your-model",
  "messages": [{"role": "user", "content": "Will it rain in Oslo?"}],
  "tools": [{"type": "function", "function": {
    "name": "get_forecast",
    "description": "Get the forecast for a city. The result can be shown to the user.",
    "parameters": {"title": "Arguments", "type": "object",
                   "properties": {"city": {"title": "City", "type": "string"}}}
  }}]
}'`,
  OpenAI: `export OPENAI_BASE_URL=${url}/v1`,
  Anthropic: `export ANTHROPIC_BASE_URL=${url}`,
  Python: `from openai import OpenAI\n\nclient = OpenAI(base_url="${url}/v1")`,
});

/**
 * Copies a node's text. Where a browser has no clipboard for plain HTTP, the text is left selected.
 * @param {HTMLElement} source
 */
function copyButton(source) {
  const copy = button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      copy.textContent = "Copied";
      setTimeout(() => (copy.textContent = "Copy"), 1500);
    } catch {
      getSelection()?.selectAllChildren(source);
    }
  });
  return copy;
}

/** @param {import("./api.js").Overview} overview */
export function welcome({ listen, needs_key }) {
  const examples = snippets(origin(listen), needs_key);
  const texts = Object.values(examples);
  const address = h("code", {}, `${origin(listen)}/v1`);
  const example = h("pre", { tabindex: 0 }, texts[0]);
  const clients = choices("Client", Object.keys(examples), (index) => fill(example, texts[index]));
  const key = needs_key ? "For its API key, use one of server.api_keys." : "Nothing else has to change.";
  return h(
    "section",
    "card welcome",
    h("p", "waiting", "Waiting for the first request"),
    h("h2", {}, "Connect a client"),
    h("p", "muted", `Set your client’s base URL to this gateway. ${key}`),
    h("div", "address", address, copyButton(address)),
    h("div", "snippet", h("div", "toolbar", clients, copyButton(example)), example),
    h("p", "muted", "No client at hand? ", h("a", { href: "#test" }, "Try compression on example tools"), "."),
  );
}
