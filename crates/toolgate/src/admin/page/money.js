// Bills in words and figures. A loss is always named as one.

import { h } from "./dom.js";
import { brief, percent, plural } from "./format.js";
import { figure } from "./parts.js";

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

/**
 * A part of `whole`. All its parts get the same decimals, so that a column of them lines up.
 * @type {(amount: number, whole: number, unit: string) => string}
 */
export function part(value, whole, unit) {
  if (unit !== "usd") return amount(value, unit);
  const minimumFractionDigits = Math.min(6, Math.max(2, 3 - Math.floor(Math.log10(whole))));
  return value.toLocaleString("en", { style: "currency", currency: "USD", minimumFractionDigits }).replace("-", "−");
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
export const changeCell = ({ whole }) => h("strong", isLoss(whole) ? "error" : "", change(whole));

/** @param {Bill} bill The first figure of a view. */
export function billFigure({ whole, requests }) {
  const { actual, baseline, unit } = whole;
  const note = `${cost(actual, unit)}, against ${amount(baseline, unit)} without Toolgate`;
  const element = figure("Whole bill", change(whole), requests > 0 ? note : "no upstream has answered yet");
  element.classList.add("bill", isLoss(whole) ? "loss" : actual < baseline * 0.9995 ? "gain" : "even");
  return element;
}

/**
 * Says what a bill is in, and what it leaves out, unless that is dollars and nothing.
 * @param {Bill} bill
 */
export function unitNotice({ whole: { model, left_out }, requests }) {
  if (requests === 0 || (model === null && left_out === 0)) return null;
  return h(
    "p",
    "notice",
    model === null
      ? `A model has no price, so the bill leaves out ${plural(left_out, "request")}.`
      : ["The bill is that of ", h("bdi", {}, model || "a model"), ", in uncached input tokens."],
    model !== null && left_out > 0 && ` It leaves out ${plural(left_out, "request")} to other models.`,
    " For dollars, add each model’s price under ",
    h("code", {}, "prices"),
    ". It also applies to the past.",
  );
}
