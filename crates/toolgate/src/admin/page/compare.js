// A tool before and after: the text that went and why, and the two definitions side by side.

import { h } from "./dom.js";

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const MAX_DEPTH = 24;
const MAX_MARKED_LINES = 5000;

/**
 * Lays JSON out one member a line. It works on the text, because parsing would round numbers and reorder keys.
 * @param {string} text
 */
export function layOut(text) {
  if (!/^[[{]/.test(text)) return text.split("\n");
  let [depth, laidOut] = [0, ""];
  const newLine = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, MAX_DEPTH)))}`;
  for (const [token] of text.matchAll(TOKENS)) {
    const [opens, closes] = [token === "{" || token === "[", token === "}" || token === "]"];
    depth += Number(opens) - Number(closes);
    laidOut += closes ? newLine() + token : opens || token === "," ? token + newLine() : token === ":" ? ": " : token;
  }
  return laidOut.split("\n");
}

/** @param {string} line A line's comma depends on what follows it. */
const essence = (line) => line.replace(/,$/, "");

/**
 * @param {string} label
 * @param {string[]} lines
 * @param {string[]} others
 * @param {"del" | "ins"} mark
 */
function pane(label, lines, others, mark) {
  /** @type {Map<string, number>} */
  const unmatched = new Map();
  for (const line of others.map(essence)) unmatched.set(line, (unmatched.get(line) ?? 0) + 1);
  const marked = (/** @type {string} */ line) => {
    const left = unmatched.get(essence(line)) ?? 0;
    unmatched.set(essence(line), left - 1);
    return h(left > 0 ? "span" : mark, { "--indent": line.length - line.trimStart().length }, `${line}\n`);
  };
  const text = lines.length > MAX_MARKED_LINES ? lines.join("\n") : lines.map(marked);
  return h("figure", {}, h("figcaption", {}, label), h("pre", { tabindex: 0 }, text));
}

/**
 * @param {string} before
 * @param {string | null} after Null for a tool that is not sent.
 */
export function sideBySide(before, after) {
  const [left, right] = [layOut(before), after === null ? [] : layOut(after)];
  const unsent = h("figure", {}, h("figcaption", {}, "After"), h("p", "nothing", "Not sent."));
  return h(
    "div",
    "compare",
    pane("Before", left, right, "del"),
    after === null ? unsent : pane("After", right, left, "ins"),
  );
}

/** @typedef {{parameter: string | null, text: string, reason: string}} Cut */

/** @param {Cut[]} cuts */
export function cutsTable(cuts) {
  const row = (/** @type {Cut} */ { parameter, text, reason }) =>
    h(
      "tr",
      {},
      h("td", {}, parameter === null ? h("span", "muted", "the tool") : h("code", {}, parameter)),
      h("td", {}, h("del", {}, text)),
      h("td", "muted", reason),
    );
  const heads = ["Of", "Text that went", "Why"].map((name) => h("th", { scope: "col" }, name));
  return h("table", "cuts", h("thead", {}, h("tr", {}, heads)), h("tbody", {}, cuts.map(row)));
}
