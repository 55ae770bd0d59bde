// Numbers, times and the API's codes, in words.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => whole.format(value).replace("-", "−");

/** @param {number} value */
export const compact = (value) => short.format(value).replace("-", "−");

/** @param {number} value */
export const brief = (value) => (Math.abs(value) < 100_000 ? count(value) : compact(value));

/** @param {number | null} share */
export const percent = (share) =>
  share === null || !Number.isFinite(share) ? "–" : `${(share * 100).toFixed(1).replace("-", "−")}%`;

/**
 * @param {number} value
 * @param {string} noun
 */
export const plural = (value, noun) => `${brief(value)} ${noun}${value === 1 ? "" : "s"}`;

/**
 * @param {number} unixSeconds
 * @param {"short" | "medium"} [timeStyle]
 */
export const clock = (unixSeconds, timeStyle = "short") =>
  new Date(unixSeconds * 1000).toLocaleTimeString("en-GB", { timeStyle });

/** @param {number} unixSeconds The time, with the date unless that is today's. */
export function moment(unixSeconds) {
  const date = new Date(unixSeconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? "" : `${date.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} `;
  return day + clock(unixSeconds, "medium");
}

/** @param {string} code Such as `unknown_tool`. */
export const words = (code) => code.replaceAll("_", " ");

/** @param {string} code */
export const title = (code) => code.charAt(0).toUpperCase() + words(code.slice(1));

/** @type {Record<string, string>} */
const REASONS = {
  kept: "No stage hides it",
  cheaper_than_hiding: "Hiding tools would cost more than reading them from the cache",
  core: "A core tool",
  always_included: "Listed in always_include",
  routed: "Routing kept its group",
  retrieved: "Matches the conversation",
  needed: "Called earlier, or new to the catalogue",
  tool_choice: "Named by tool_choice",
  searched: "The model searched for it",
  duplicate: "A duplicate of another tool",
  not_routed: "Routing dropped its group",
  not_retrieved: "Not among the best matches",
  pruned: "Unused in this conversation",
  over_tool_limit: "Over the provider’s limit on tools",
};

/**
 * @param {import("./api.js").Exclusion} exclusion
 * @param {number} score
 */
function whyExcluded({ rule, limit, cut_off }, score) {
  if (rule === "threshold" && score >= limit) return "much used, but far behind the best match";
  if (rule === "threshold") return `under the threshold of ${limit.toFixed(2)}`;
  const bound = rule === "top_k" ? `not in the top ${limit}` : `did not fit the budget of ${count(limit)} tokens`;
  if (cut_off === null && rule === "token_budget") return `${bound} at its size`;
  return cut_off === null ? bound : `${bound}, whose lowest pick scored ${cut_off.toFixed(2)}`;
}

/** @param {import("./api.js").PlacedTool} tool */
export function why({ reason, score, place, turn, excluded_by }) {
  const when = fate(place) === "loaded" && `turn ${turn + 1}`;
  const scored = score !== null && `score ${score.toFixed(2)}`;
  const parts = [REASONS[reason] ?? title(reason), when, scored, excluded_by && whyExcluded(excluded_by, score ?? 0)];
  return parts.filter(Boolean).join(" · ");
}

/**
 * Whether a tool was there from the start, came later, or stayed out.
 * @param {string} place
 */
export const fate = (place) => (place === "opening" ? "sent" : place === "hidden" ? "hidden" : "loaded");

/**
 * Sent tools first, then loaded, then hidden; the best match first within each.
 * @template {import("./api.js").PlacedTool} Tool
 * @param {Tool[]} tools
 */
export function byFate(tools) {
  const rank = (/** @type {Tool} */ tool) => ["sent", "loaded", "hidden"].indexOf(fate(tool.place));
  return tools.toSorted((a, b) => rank(a) - rank(b) || (b.score ?? 0) - (a.score ?? 0));
}
