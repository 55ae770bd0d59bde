// Bills in words and figures. A loss is always named as one.

import { h } from "./dom.js";
import { brief, percent, plural } from "./format.js";
import { card, figure } from "./parts.js";

/** @typedef {import("./api.js").Bill} Bill */

const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const small = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumSignificantDigits: 3 });

/**
 * An amount without the name of its unit, unless that is dollars.
 * @type {(amount: number, unit: string) => string}
 */
export function amount(value, unit) {
  if (unit !== "usd") return brief(Math.round(value));
  return (Math.abs(value) < 0.1 && value !== 0 ? small : cents).format(value).replace("-", "−");
}

/** @type {(amount: number, unit: string) => string} */
export const cost = (value, unit) => (unit === "usd" ? amount(value, unit) : `${amount(value, unit)} input tokens`);

/** @param {{actual: number, baseline: number}} bill A difference that rounds to 0.0% is none. */
export const isLoss = ({ actual, baseline }) => actual > baseline * 1.0005;

/** @param {{actual: number, baseline: number}} bill */
export function change(bill) {
  if (bill.baseline === 0) return bill.actual === 0 ? "–" : "all extra";
  const share = bill.actual / bill.baseline - 1;
  if (Math.abs(share) <= 0.0005) return "no change";
  return `${percent(Math.abs(share))} ${share > 0 ? "more" : "less"}`;
}

/** @param {Bill} bill */
export const changeCell = (bill) => h("strong", isLoss(bill) ? "error" : "", change(bill));

/** @param {Bill} bill The first figure of a view. */
export function billFigure(bill) {
  const { actual, baseline, unit, requests } = bill;
  const note = `${cost(actual, unit)}, against ${amount(baseline, unit)} without Toolgate`;
  const element = figure("Input bill", change(bill), requests > 0 ? note : "no upstream has answered yet");
  element.classList.add("bill", isLoss(bill) ? "loss" : actual < baseline * 0.9995 ? "gain" : "even");
  return element;
}

/** @param {import("./api.js").Projection} shadow */
export function shadowCard(shadow) {
  const { level, actual, baseline, unit, calls, hidden_calls, requests } = shadow;
  const bill = figure(
    "The bill would be",
    change(shadow),
    `${cost(actual, unit)}, against ${amount(baseline, unit)} as forwarded`,
  );
  bill.classList.toggle("error", isLoss(shadow));
  const hidden = `${brief(hidden_calls)} of ${plural(calls, "call")}; each needs a search, which the bill includes`;
  return card(
    `Shadow of level ${level}`,
    `${plural(requests, "request")} forwarded untouched`,
    h("dl", "pairs", bill, figure("Calls to a hidden tool", percent(hidden_calls / calls), hidden)),
  );
}
