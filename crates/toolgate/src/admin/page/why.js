// The answers to "why": of a cache miss, of a bad call, of a repair, and of a change of level.

import { h } from "./dom.js";
import { brief, moment, plural, words } from "./format.js";
import { badge, card, stageBars, table, toolName } from "./parts.js";

/** @typedef {{cause: string, by: string | null, tokens: number}} CacheMiss */
/** @typedef {{name: string, check: string, fault: string | null}} Call */
/** @typedef {{kind: string, tool: string | null}} Repair */
/** @typedef {{stages: import("./api.js").Stage[], cleared_now: boolean, cut_to_fit: boolean, read: number}} Results */

/** @type {Record<string, string>} */
const PARTS = { tools: "the tools", system: "the system text", history: "earlier messages" };

/** @type {Record<string, string>} */
const CAUSES = {
  expiry: "The provider’s cache had expired",
  model: "The client changed the model, and each model has its own cache",
  key: "The client changed its key or provider, and each has its own cache",
  tool_choice: "The client changed its tool_choice",
  cache_control: "The client’s cache_control markers do not cover what was sent before",
  unchanged: "Nothing changed, but the provider reported no hit: it dropped the entry, or does not cache",
  unknown: "This gateway did not see the previous request as it is now written, so it cannot tell what changed",
};

/** @param {CacheMiss} miss */
export function whyMissed({ cause, by, tokens }) {
  const reason = CAUSES[cause] ?? `${by === "gateway" ? "Toolgate" : "The client"} changed ${PARTS[cause]}`;
  const sequel = cause === "tool_choice" && by === "gateway" ? ", so Toolgate had to change the tools" : "";
  return `${reason}${sequel}. About ${brief(tokens)} tokens were not read from the cache.`;
}

/**
 * What became of a request's tool results, if anything did.
 * @param {Results} results
 * @param {number} sentTokens
 */
export function resultsCard({ stages, cleared_now, cut_to_fit, read }, sentTokens) {
  const saved = stages.reduce((sum, { saved }) => sum + saved, 0);
  if (saved + read === 0) return null;
  const reason = cut_to_fit ? "The prompt did not fit the model’s window" : "The provider’s cache was cold";
  return card(
    "Tool results",
    "tokens saved, and their share of the prompt",
    saved > 0 && stageBars(stages, sentTokens + saved),
    cleared_now && h("p", {}, `${reason}, so old results were cleared from this request on.`),
    read > 0 && h("p", {}, `The model read ${plural(read, "cleared result")} again.`),
  );
}

/** @type {Record<string, string>} */
const REPAIRS = {
  call_in_text: "A call was taken out of the text",
  reasoning_in_text: "Reasoning was taken out of the answer",
  tool_name: "The name was written in another form",
  arguments: "Arguments were given the types and spelling of the schema",
  wrapped_input: "The input was taken out of what was around it",
  refused_call: "A call could not be put right, so the model was asked again",
  missing_call: "A required call was missing, so the model was asked again",
  empty_turn: "The turn had neither text nor call, so the model was asked again",
  repeated_call: "The model was told that it repeats itself",
  attachments: "A note stood for an attachment that the server refuses",
  schemas: "The server got simpler schemas, since it refuses the client's",
  past_reasoning: "Earlier reasoning was filled in or left out, as the server demands",
  turns: "The history got the turns or ids that the server's template demands",
};

/**
 * What the mender did, if anything.
 * @param {Repair[]} repairs
 */
export function repairsCard(repairs) {
  const lines = repairs.map(({ kind, tool }) =>
    h("li", {}, tool !== null && toolName(tool), REPAIRS[kind] ?? words(kind)),
  );
  return lines.length > 0 && card("Repairs", null, h("ul", "calls", lines));
}

/** @param {Call} call */
export const callLine = ({ name, check, fault }) => [
  toolName(name),
  badge(words(check), check === "valid" ? "good" : "bad"),
  fault !== null && h("bdi", "muted", fault),
];

/**
 * The address that opens a request. Numbers start again with the process, so it holds the id too.
 * @param {{id: string, number: number}} request
 */
export const requestLink = ({ id, number }) => `#requests?${new URLSearchParams({ q: id, open: String(number) })}`;

/** @param {import("./api.js").Evidence} evidence */
const evidenceLine = ({ time, id, call }) =>
  h(
    "li",
    {},
    h("a", { href: `#requests?${new URLSearchParams({ q: id })}` }, moment(time)),
    call ? callLine(call) : badge("tools refused", "bad"),
  );

/**
 * Changes of level and the bad calls around them, newest first.
 * @param {import("./api.js").Overview} overview
 */
export function levelHistory({ level_changes, bad_calls, shared }) {
  const changes = level_changes.map(({ time, group, from, to, cause, is_raise, evidence }) => [
    moment(time),
    group,
    [
      h("div", "tags", badge(`${from} → ${to}`, is_raise ? "good" : "warn"), cause),
      evidence.length > 0 && h("ul", "calls evidence", evidence.map(evidenceLine)),
    ],
  ]);
  const calls = bad_calls.map((call) => [
    h("a", { href: requestLink(call.request) }, moment(call.time)),
    call.group,
    h("div", "tags", callLine(call)),
  ]);
  /** @type {(what: string) => [string, string][]} */
  const columns = (what) => [
    ["Time", "when"],
    ["Model group", "group wide-only"],
    [what, ""],
  ];
  if (changes.length + calls.length === 0) return null;
  return card(
    "Level changes and bad calls",
    shared ? "the latest on this replica" : "the latest",
    changes.length > 0 && table(columns("Change"), changes),
    calls.length > 0 && table(columns("Bad call"), calls),
  );
}
