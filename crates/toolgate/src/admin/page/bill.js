// The bill by day, model and caller, and what shadow mode and a holdout have shown.

import { api, explain, fetchApi } from "./api.js";
import { button, fill, h } from "./dom.js";
import { brief } from "./format.js";
import { amount, billFigure, changeCell, isLoss, unitNotice } from "./money.js";
import { card, choices, figure, heading, nothing, table } from "./parts.js";
import { statementCards } from "./statement.js";
import { holdoutCard, shadowCard } from "./verdicts.js";

/** @typedef {import("./api.js").Bill & {name: string}} Subtotal */

/**
 * @typedef {import("./statement.js").Statement & Record<"by_day" | "by_model" | "by_caller", Subtotal[]> &
 *   {shadow: import("./api.js").Projection[], holdout: import("./verdicts.js").Holdout[]}} Breakdown
 */

const PERIODS = [30, 7, 1, 90];

/** @param {Breakdown} bill */
function headline({ total, spent_on }) {
  const { whole, requests, unreported } = total;
  const { actual, baseline, unit } = whole;
  const units = unit === "usd" ? "" : "input tokens, ";
  const estimated = `${brief(unreported)} without usage, estimated`;
  const ownCalls = spent_on.find(({ name }) => name === "own_calls")?.amount ?? 0;
  return [
    billFigure(total),
    figure(isLoss(whole) ? "Lost" : "Saved", amount(Math.abs(baseline - actual), unit), `${units}net of all our costs`),
    figure("Our own calls", amount(ownCalls, unit), `${units}deciders and embeddings`),
    figure("Requests", brief(requests - whole.left_out), unreported > 0 ? estimated : "in this bill"),
  ];
}

/**
 * A table for each unit, so that no column has both.
 * @param {string} column
 * @param {Subtotal[]} rows
 * @param {string} unnamed
 */
function subtotals(column, rows, unnamed) {
  const cells = (/** @type {Subtotal} */ row) => [
    row.name === "" ? h("span", "muted", unnamed) : h("bdi", {}, row.name),
    row.requests === 0 ? h("span", "muted", "our own") : brief(row.requests - row.whole.left_out),
    amount(row.whole.baseline, row.whole.unit),
    amount(row.whole.actual, row.whole.unit),
    changeCell(row),
  ];
  const tables = [...Map.groupBy(rows, ({ whole }) => whole.unit)].map(([unit, alike]) =>
    table(
      [
        [column, ""],
        ["Requests", "number wide-only"],
        [unit === "usd" ? "Without Toolgate" : "Input tokens without", "number wide-only"],
        [unit === "usd" ? "Cost" : "Input tokens", "number"],
        ["Change", "number"],
      ],
      alike.map(cells),
    ),
  );
  return card(
    `By ${column.toLowerCase()}`,
    column === "Day" && "UTC",
    rows.length > 0 ? h("div", "subtotals", tables) : nothing("Nothing was billed in this period."),
  );
}

/** @param {Subtotal[]} rows Dollars first, since tokens cannot be ranked among them. */
const costliest = (rows) =>
  rows.toSorted(({ whole: a }, { whole: b }) => b.unit.localeCompare(a.unit) || b.actual - a.actual);

/** @returns {import("./api.js").View} */
export function billView() {
  let days = PERIODS[0];
  const [figures, body, failure] = [h("dl", "headline four"), h("div", "stack"), h("p", "error")];

  async function refresh() {
    /** @type {Breakdown} */
    const bill = await api(`bill?days=${days}`);
    if (bill.days !== days) return;
    fill(failure);
    reset.hidden = bill.shadow.length + bill.holdout.length === 0;
    fill(figures, headline(bill));
    fill(
      body,
      unitNotice(bill.total),
      statementCards(bill),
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

  async function resetTrials() {
    if (!confirm("Start shadow mode and holdouts afresh? Their cards go, and the bill stays.")) return;
    await api("trials", "DELETE");
    await refresh();
  }

  /** @param {() => Promise<void>} action */
  const attempt = (action) =>
    action().then(
      () => fill(failure),
      (error) => fill(failure, explain(error)),
    );
  const reset = button("Reset trials", () => attempt(resetTrials), { hidden: true });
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
    "What requests cost, with output and hidden rounds, beside an estimate for the same requests without Toolgate.",
  );
  const toolbar = h(
    "div",
    "toolbar",
    periods,
    h(
      "div",
      "tags",
      reset,
      button("Export CSV", () => attempt(download)),
    ),
  );
  return { element: h("div", {}, intro, h("div", "stack", toolbar, failure, figures, body)), refresh };
}
