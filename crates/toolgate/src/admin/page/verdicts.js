// What shadow mode and holdouts have shown. A card is of one run: new settings, or a reset, start another.

import { h } from "./dom.js";
import { brief, percent, plural } from "./format.js";
import { amount, change, cost, isLoss } from "./money.js";
import { badge, card, figure, table } from "./parts.js";

/** @typedef {{compressed: number | null, held_out: number | null, difference: [number, number] | null}} Measure */

/**
 * @typedef {Record<"cost" | "requests" | "bad_calls", Measure> & Record<"group" | "level" | "unit", string> &
 *   Record<"share" | "compressed_conversations" | "held_out_conversations" | "needed_conversations" | "left_out", number> &
 *   import("./api.js").Run & {has_enough_data: boolean}} Holdout
 */

/** @param {string} day Such as `2027-01-31`. */
const date = (day) =>
  new Date(day).toLocaleDateString("en-GB", { day: "numeric", month: "short", year: "numeric", timeZone: "UTC" });

/** @type {(run: import("./api.js").Run, leftOut: number) => HTMLElement} */
const dates = ({ from, to, is_current }, leftOut) =>
  h(
    "p",
    "tags run",
    badge(is_current ? "current settings" : "earlier settings", is_current ? "info" : ""),
    h("span", "muted", from === to ? date(from) : `${date(from)} to ${date(to)}`),
    leftOut > 0 && h("span", "muted", `· the cost leaves out ${plural(leftOut, "request")} with no price`),
  );

/** @param {import("./api.js").Projection} shadow */
export function shadowCard(shadow) {
  const { level, whole, calls, hidden_calls, requests } = shadow;
  const note = `${cost(whole.actual, whole.unit)}, against ${amount(whole.baseline, whole.unit)} as forwarded`;
  const bill = figure("The bill would be", change(whole), note);
  bill.classList.toggle("error", isLoss(whole));
  const hidden = `${brief(hidden_calls)} of ${plural(calls, "call")}; each needs a search, which the bill includes`;
  return card(
    `Shadow of level ${level}`,
    `${plural(requests, "request")} forwarded untouched`,
    dates(shadow, whole.left_out),
    h("dl", "pairs", bill, figure("Calls to a hidden tool", percent(hidden_calls / calls), hidden)),
  );
}

/** @param {Holdout} trial */
export function holdoutCard(trial) {
  const decimal = (/** @type {number} */ value) => value.toFixed(2).replace("-", "−");
  /** @type {(name: string, measure: Measure, print: (value: number) => string) => import("./dom.js").Child[][]} */
  const row = (name, { compressed, held_out, difference }, print) => {
    const [low, high] = difference ?? [0, 0];
    const verdict = high < 0 ? badge("lower", "good") : low > 0 ? badge("higher", "bad") : badge("no clear change");
    const interval = difference
      ? [verdict, h("div", "muted", `${print(low)} to ${print(high)}`)]
      : [h("span", "wide-only", "–")];
    return [[name], ...[compressed, held_out].map((value) => [value === null ? "–" : print(value)]), interval];
  };
  const rows = [
    row(trial.unit === "usd" ? "Cost" : "Cost, in input tokens", trial.cost, (value) => amount(value, trial.unit)),
    row("Requests", trial.requests, decimal),
    row("Bad calls", trial.bad_calls, decimal),
  ];
  const counts = `${plural(trial.compressed_conversations, "conversation")} compressed, ${brief(trial.held_out_conversations)} held out`;
  const waiting = `Too little data: each side needs ${trial.needed_conversations} conversations.`;
  return card(
    `Holdout of ${percent(trial.share)} in group ${trial.group}, at ${trial.level}`,
    counts,
    dates(trial, trial.left_out),
    !trial.has_enough_data && h("p", "notice", waiting),
    h(
      "div",
      "holdout",
      table(
        [
          ["A conversation’s", "label"],
          ["Compressed", "number"],
          ["Held out", "number"],
          ["Difference, 95%", "interval"],
        ],
        rows,
      ),
    ),
  );
}
