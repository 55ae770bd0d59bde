// The pieces that several views are made of.

import { button, h } from "./dom.js";
import { brief, compact, count, percent, title } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {Record<string, string>} */
const STAGES = {
  encode: "Results in shorter forms: no terminal codes, searches grouped by file",
  repeats: "Lines that an earlier result has, as a reference",
  clear: "Old results as stubs, which the model can read again",
  fit: "Results, arguments and reasoning that were cut to fit the model’s window",
  minify: "Schema keywords that tell a model nothing",
  truncate: "Shorter descriptions",
  route: "Tools whose group routing dropped",
  retrieve: "Tools that do not match the conversation",
  dedupe: "Duplicate tools and repeated schemas",
  prune: "Tools that a conversation never calls",
  group: "What the directory and find_tools cost",
  rewrite: "Signatures in place of JSON Schema",
  "hidden rounds": "The input of rounds that the client did not see",
};

/**
 * @param {string} name
 * @param {string} text
 * @param {Child[]} tools
 */
export const heading = (name, text, ...tools) =>
  h("div", "heading", h("div", {}, h("h1", {}, name), h("p", "muted", text)), tools);

/**
 * @param {string} name
 * @param {Child} aside
 * @param {(Child | Child[])[]} body
 */
export const card = (name, aside, ...body) =>
  h(
    "section",
    { class: "card", "aria-label": name },
    h("header", {}, h("h2", {}, name), h("div", "aside", aside)),
    ...body,
  );

/**
 * @param {string} label
 * @param {string} value
 * @param {string} [note]
 */
export const figure = (label, value, note) =>
  h("div", "figure", h("dt", {}, label), h("dd", "value", value), note !== undefined && h("dd", "note", note));

/**
 * @param {string} text
 * @param {string} [tone]
 */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @param {string} text */
export const nothing = (text) => h("p", "nothing", text);

/** @param {string} text In which backticks mark code. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 === 1 ? h("code", {}, part) : part));

/** @param {string} name A client's, so its direction marks must not reach the text around it. */
export const toolName = (name) => h("bdi", "name", name || "(no name)");

/**
 * A bar of parts, each a share of `whole` with a tone. The figures always stand beside it in words.
 * @param {number} whole
 * @param {[number, string][]} parts
 */
export const bar = (whole, ...parts) =>
  h(
    "span",
    { class: "bar", "aria-hidden": "true" },
    parts.map(([part, tone]) => part > 0 && h("i", { class: tone, "--share": Math.min(1, part / whole).toFixed(4) })),
  );

/**
 * @param {[string, string][]} columns Each column's heading and class.
 * @param {(Child | Child[])[][]} rows
 */
export function table(columns, rows) {
  const head = columns.map(([name, kind]) => h("th", { class: kind, scope: "col" }, name));
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell, index) => h("td", columns[index][1], cell)),
    ),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/**
 * Buttons of which one is pressed; at first, the first.
 * @param {string} label
 * @param {string[]} names
 * @param {(index: number) => void} choose
 */
export function choices(label, names, choose) {
  const press = (/** @type {number} */ chosen) => {
    buttons.forEach((each, index) => each.setAttribute("aria-pressed", String(index === chosen)));
    choose(chosen);
  };
  const buttons = names.map((name, index) => button(name, () => press(index), { "aria-pressed": String(index === 0) }));
  return h("div", { class: "choices", role: "group", "aria-label": label }, buttons);
}

/**
 * The tokens that each stage saved or cost.
 * @param {import("./api.js").Stage[]} stages
 * @param {number} received
 * @param {number} [hiddenTokens]
 */
export function stageBars(stages, received, hiddenTokens = 0) {
  const shown = [...stages, { stage: "hidden rounds", saved: -hiddenTokens }].filter(({ saved }) => saved !== 0);
  if (shown.length === 0) return nothing("No stage changed the tools.");
  const longest = Math.max(...shown.map(({ saved }) => Math.abs(saved)));
  const rows = shown.map(({ stage, saved }) =>
    h(
      "li",
      { title: STAGES[stage] },
      h("span", {}, title(stage)),
      bar(longest, [Math.abs(saved), saved < 0 ? "warn" : "good"]),
      h("span", "number", longest < 100_000 ? count(saved) : compact(saved)),
      h("span", "number muted", percent(saved / received)),
    ),
  );
  return h("ul", "bars stages", rows);
}

/** @param {import("./api.js").RoutingVerdict[]} verdicts */
export const routingTable = (verdicts) =>
  table(
    [
      ["Tool group", "label"],
      ["Verdict", ""],
      ["Why", "muted"],
    ],
    verdicts.map(({ group, kept, why }) => [group, kept ? badge("kept", "good") : badge("dropped"), why]),
  );

/**
 * A list that starts with its first items, so that thousands of tools do not stall the page.
 * @template Item
 * @param {Item[]} items
 * @param {(items: Item[]) => HTMLElement} draw
 * @param {number} first
 */
export function abridged(items, draw, first) {
  const element = h("div", { tabindex: -1 }, draw(items.slice(0, first)));
  const expand = () => {
    element.replaceChildren(draw(items));
    element.focus({ preventScroll: true });
  };
  if (items.length > first) element.append(button(`Show all ${brief(items.length)}`, expand, "more"));
  return element;
}
