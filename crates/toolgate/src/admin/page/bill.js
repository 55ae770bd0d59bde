// The bill by day, model and caller, and what shadow mode and a holdout have shown.

import { api, explain, fetchApi } from "./api.js";
import { button, fill, h } from "./dom.js";
import { brief, percent, plural } from "./format.js";
import { amount, billFigure, change, changeCell, cost, isLoss, shadowCard } from "./money.js";
import { badge, card, choices, figure, heading, nothing, table } from "./parts.js";

/** @typedef {import("./api.js").Bill & {name: string}} Subtotal */
/** @typedef {{compressed: number | null, held_out: number | null, difference: [number, number] | null}} Measure */

/**
 * @typedef {Record<"cost" | "requests" | "bad_calls", Measure> & Record<"group" | "level" | "unit", string> &
 *   Record<"share" | "compressed_conversations" | "held_out_conversations" | "needed_conversations", number> &
 *   {has_enough_data: boolean}} Holdout
 */

/**
 * @typedef {Record<"by_day" | "by_model" | "by_caller", Subtotal[]> & {days: number, total: import("./api.js").Bill,
 *   shadow: import("./api.js").Projection[], holdout: Holdout[]}} Breakdown
 */

const PERIODS = [30, 7, 1, 90];

/** @param {import("./api.js").Bill} total */
function headline(total) {
  const { actual, baseline, unit, own_calls, requests, unreported } = total;
  const units = unit === "usd" ? "" : "input tokens, ";
  return [
    billFigure(total),
    figure(isLoss(total) ? "Lost" : "Saved", amount(Math.abs(baseline - actual), unit), `${units}net of all our costs`),
    figure("Our own calls", amount(own_calls, unit), `${units}deciders and embeddings`),
    figure("Requests", brief(requests), unreported > 0 ? `${brief(unreported)} without usage, estimated` : "billed"),
  ];
}

/** @param {import("./api.js").Bill} total */
function unitNotice({ unit, priced, requests }) {
  if (unit === "usd" || requests === 0) return null;
  const known =
    priced &&
    ` The models with a price cost ${cost(priced.actual, "usd")}, against ${cost(priced.baseline, "usd")}: ${change(priced)}.`;
  const advice = ["A model has no price, so sums are in uncached input tokens. Add it to ", h("code", {}, "prices")];
  return h("p", "notice", advice, " for dollars.", known);
}

/**
 * @param {string} column
 * @param {Subtotal[]} rows
 * @param {string} unnamed
 */
function subtotals(column, rows, unnamed) {
  /** @type {(value: number, unit: string) => import("./dom.js").Child[]} */
  const cell = (value, unit) => [amount(value, unit), unit !== "usd" && h("span", "muted", " tok")];
  const cells = (/** @type {Subtotal} */ row) => [
    row.name === "" ? h("span", "muted", unnamed) : h("bdi", {}, row.name),
    row.requests === 0 ? h("span", "muted", "our own") : brief(row.requests),
    cell(row.baseline, row.unit),
    cell(row.actual, row.unit),
    changeCell(row),
  ];
  /** @type {[string, string][]} */
  const columns = [
    [column, ""],
    ["Requests", "number wide-only"],
    ["Without Toolgate", "number wide-only"],
    ["Cost", "number"],
    ["Change", "number"],
  ];
  return card(
    `By ${column.toLowerCase()}`,
    column === "Day" && "UTC",
    rows.length > 0 ? table(columns, rows.map(cells)) : nothing("Nothing was billed in this period."),
  );
}

/** @param {Holdout} trial */
function holdoutCard(trial) {
  const decimal = (/** @type {number} */ value) => value.toFixed(2).replace("-", "−");
  /** @type {(name: string, measure: Measure, print: (value: number) => string) => import("./dom.js").Child[][]} */
  const row = (name, { compressed, held_out, difference }, print) => {
    const [low, high] = difference ?? [0, 0];
    const verdict = high < 0 ? badge("lower", "good") : low > 0 ? badge("higher", "bad") : badge("no clear change");
    const interval = difference ? [verdict, h("div", "muted", `${print(low)} to ${print(high)}`)] : ["–"];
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
    !trial.has_enough_data && h("p", "notice", waiting),
    table(
      [
        ["A conversation’s", "label"],
        ["Compressed", "number"],
        ["Held out", "number"],
        ["Difference, 95%", "interval"],
      ],
      rows,
    ),
  );
}

/** @param {Subtotal[]} rows Dollars first, since tokens cannot be ranked among them. */
const costliest = (rows) => rows.toSorted((a, b) => b.unit.localeCompare(a.unit) || b.actual - a.actual);

/** @returns {import("./api.js").View} */
export function billView() {
  let days = PERIODS[0];
  const [figures, body, failure] = [h("dl", "headline four"), h("div", "stack"), h("p", "error")];

  async function refresh() {
    /** @type {Breakdown} */
    const bill = await api(`bill?days=${days}`);
    if (bill.days !== days) return;
    fill(figures, headline(bill.total));
    fill(
      body,
      unitNotice(bill.total),
      bill.shadow.map(shadowCard),
      bill.holdout.map(holdoutCard),
      subtotals("Model", costliest(bill.by_model), "other models"),
      subtotals("Caller", costliest(bill.by_caller), "no name"),
      subtotals("Day", bill.by_day.toReversed(), ""),
    );
  }

  // A plain link could not carry the token.
  async function download() {
    const href = URL.createObjectURL(await (await fetchApi(`bill.csv?days=${days}`)).blob());
    h("a", { href, download: "toolgate-bill.csv" }).click();
    URL.revokeObjectURL(href);
  }

  /** @param {() => Promise<void>} action */
  const attempt = (action) =>
    action().then(
      () => fill(failure),
      (error) => fill(failure, explain(error)),
    );
  const periods = choices(
    "Period",
    PERIODS.map((count) => (count === 1 ? "Today" : `${count} days`)),
    (index) => {
      days = PERIODS[index];
      attempt(refresh);
    },
  );
  const intro = heading(
    "Bill",
    "What input cost, hidden rounds included, beside an estimate for the clients’ own requests. Replies cost the same either way, and are left out.",
  );
  const toolbar = h(
    "div",
    "toolbar",
    periods,
    button("Export CSV", () => attempt(download)),
  );
  return { element: h("div", {}, intro, h("div", "stack", toolbar, failure, figures, body)), refresh };
}
