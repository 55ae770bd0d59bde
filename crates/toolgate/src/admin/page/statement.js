// Where the money went, what each lever saved, and what would save more.

import { h } from "./dom.js";
import { percent } from "./format.js";
import { cost, part } from "./money.js";
import { bar, card, nothing, prose, toolName } from "./parts.js";

/** @typedef {{name: string, label: string, amount: number}} Amount */

/**
 * @typedef {Record<"levers" | "spent_on" | "results_by_tool" | "advice", Amount[]> &
 *   {days: number, total: import("./api.js").Bill}} Statement
 */

const MAX_TOOLS = 4;

/** @type {(amounts: Amount[], whole: number) => Amount[]} Those that do not round to 0.0%. */
const visible = (amounts, whole) => amounts.filter((each) => Math.abs(each.amount) >= 0.0005 * whole);

/**
 * @param {import("./dom.js").Child} label
 * @param {number} value
 * @param {{whole: number, longest: number, unit: string, tone: string}} scale
 */
const row = (label, value, { whole, longest, unit, tone }) =>
  h(
    "li",
    {},
    label,
    bar(longest, [Math.abs(value), tone]),
    h("span", value < 0 ? "number error" : "number", part(value, whole, unit)),
    h("span", "number muted", percent(value / whole)),
  );

/** @type {(statement: Statement, period: string) => HTMLElement} */
function spending({ spent_on, results_by_tool, total }, period) {
  const { actual: whole, unit } = total.whole;
  const uses = visible(spent_on, whole);
  const scale = { whole, unit, longest: uses[0]?.amount };
  const tools = visible(results_by_tool, whole)
    .slice(0, MAX_TOOLS)
    .map((tool) => row(h("span", "within", toolName(tool.name)), tool.amount, { ...scale, tone: "results faint" }));
  const rows = uses.flatMap(({ name, label, amount }) => [
    row(h("span", {}, label), amount, { ...scale, tone: name }),
    ...(name === "results" ? tools : []),
  ]);
  const strip = bar(whole, ...uses.map(({ name, amount }) => /** @type {[number, string]} */ ([amount, name])));
  return card("Where the bill went", period, h("div", "uses", strip, h("ul", "bars stages", rows)));
}

/** @param {Statement} statement */
function levers({ levers, total }) {
  const { baseline: whole, unit } = total.whole;
  const shown = visible(levers, whole);
  const scale = { whole, unit, longest: Math.max(...shown.map((lever) => Math.abs(lever.amount))) };
  const rows = shown.map(({ label, amount }) =>
    row(h("span", {}, label), amount, { ...scale, tone: amount < 0 ? "bad" : "good" }),
  );
  const body = rows.length > 0 ? h("ul", "bars stages", rows) : nothing("Toolgate made no difference.");
  return card("What each lever saved", "a loss is negative", body);
}

/** @param {Statement} statement */
function advice({ advice, total }) {
  const { actual, unit } = total.whole;
  const items = advice.map(({ label, amount }) =>
    h(
      "li",
      {},
      h("strong", {}, `About ${cost(amount, unit)} (${Math.round((100 * amount) / actual)}%) less`),
      h("p", "muted", prose(`${label}.`)),
    ),
  );
  const body = items.length > 0 ? h("ul", "advice", items) : nothing("No setting is likely to save much more.");
  return card("To save more", "estimated from these requests", body);
}

/** @param {Statement} statement */
export function statementCards(statement) {
  const { days, total } = statement;
  if (total.whole.actual <= 0) return null;
  const period = days === 1 ? "today" : `last ${days} days`;
  const unit = total.whole.unit === "usd" ? "" : ", in input tokens";
  return h("div", "statement", spending(statement, period + unit), levers(statement), advice(statement));
}
