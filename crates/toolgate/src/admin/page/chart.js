// The chart of savings over time. A pointer or the arrow keys pick a bar, whose figures are then given in words.

import { fill, h } from "./dom.js";
import { brief, clock, compact, percent, plural } from "./format.js";
import { amount, change, cost } from "./money.js";
import { card, choices } from "./parts.js";

/** @typedef {import("./api.js").Step} Step */

/** Each range's number of bars, the seconds in a bar, and the seconds between labels. */
const RANGES = [
  { name: "24 h", bars: 48, width: 1800, labels: 4 * 3600 },
  { name: "6 h", bars: 36, width: 600, labels: 3600 },
  { name: "1 h", bars: 12, width: 300, labels: 900 },
];

/**
 * @param {Step[]} steps
 * @param {number} time
 * @returns {Step}
 */
function sum(steps, time) {
  const total = (/** @type {keyof Step} */ key) => steps.reduce((sum, step) => sum + step[key], 0);
  return {
    time,
    requests: total("requests"),
    tokens_received: total("tokens_received"),
    tokens_saved: total("tokens_saved"),
    whole_actual: total("whole_actual"),
    whole_baseline: total("whole_baseline"),
  };
}

/**
 * The lowest round number that is not under `value` and divides into four round steps.
 * @param {number} value
 */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 100));
  return unit * ([1, 1.2, 1.6, 2, 2.4, 3.2, 4, 6, 8].find((factor) => factor * unit >= value) ?? 10);
}

/**
 * What the bars measure. `amounts` gives what a step took, and what it would have taken without the gateway.
 * @typedef {{amounts: (step: Step) => [number, number], describe: (step: Step) => string,
 *   label: (value: number) => string, name: string}} Measure
 */

/** @type {Measure} */
const TOOL_TOKENS = {
  name: "Tool tokens over time",
  amounts: (step) => [step.tokens_received - step.tokens_saved, step.tokens_received],
  label: compact,
  describe({ requests, tokens_saved, tokens_received }) {
    if (tokens_received === 0) return `${plural(requests, "request")}, none compressed`;
    const share = percent(tokens_saved / tokens_received);
    return `${brief(tokens_saved)} of ${brief(tokens_received)} tool tokens saved (${share}) in ${plural(requests, "request")}`;
  },
};

/** @type {(unit: string) => Measure} */
const billIn = (unit) => ({
  name: "Bill over time",
  amounts: (step) => [step.whole_actual, step.whole_baseline],
  label: (value) => (unit === "usd" ? amount(value, unit) : compact(value)),
  describe: ({ requests, whole_actual: actual, whole_baseline: baseline }) =>
    `${cost(actual, unit)} against ${amount(baseline, unit)} (${change({ actual, baseline })}) in ${plural(requests, "request")}`,
});

export function savingsChart() {
  /** @type {Step[]} */
  let history = [];
  /** @type {number | null} */
  let picked = null;
  let [range, measure] = [RANGES[0], TOOL_TOKENS];
  const readout = h("p", "readout");
  const axis = h("div", { class: "axis", "aria-hidden": "true" });
  const plot = h("div", { class: "plot", tabindex: 0, role: "slider", "aria-label": "Time", "aria-valuemin": 0 });

  function draw() {
    const { bars, width, labels } = range;
    const last = Math.floor((history.at(-1)?.time ?? 0) / width) * width;
    const starts = Array.from({ length: bars }, (_, index) => last - (bars - 1 - index) * width);
    const steps = starts.map((start) =>
      sum(
        history.filter(({ time }) => time >= start && time < start + width),
        start,
      ),
    );
    const top = ceiling(Math.max(...steps.flatMap(measure.amounts)));
    const part = (/** @type {number} */ tokens, /** @type {string} */ tone) =>
      tokens > 0 && h("i", { class: tone, "--share": (tokens / top).toFixed(4) });
    const column = (/** @type {Step} */ step, /** @type {number} */ index) => {
      const isLabelled = (step.time - new Date().getTimezoneOffset() * 60) % labels === 0;
      const [spent, baseline] = measure.amounts(step);
      return h(
        "div",
        { class: index === picked ? "picked" : undefined, "data-label": isLabelled && clock(step.time) },
        part(Math.abs(baseline - spent), spent > baseline ? "bad" : "good"),
        part(Math.min(spent, baseline), "plain"),
      );
    };
    fill(plot, steps.map(column));
    fill(
      axis,
      [4, 3, 2, 1, 0].map((quarter) => h("span", {}, measure.label((top * quarter) / 4))),
    );
    const step = picked === null ? sum(steps, 0) : steps[picked];
    const period = picked === null ? `Last ${range.name}` : `${clock(step.time)}–${clock(step.time + width)}`;
    fill(readout, h("strong", {}, `${period}: `), step.requests === 0 ? "no requests" : measure.describe(step));
    plot.setAttribute("aria-valuemax", String(bars - 1));
    plot.setAttribute("aria-valuenow", String(picked ?? bars - 1));
    plot.setAttribute("aria-valuetext", readout.textContent);
  }

  /** @param {number | null} index */
  function pick(index) {
    picked = index === null ? null : Math.max(0, Math.min(range.bars - 1, index));
    draw();
  }

  plot.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    pick(Math.floor(((clientX - left) / width) * range.bars));
  });
  for (const event of ["pointerleave", "blur"]) plot.addEventListener(event, () => pick(null));
  plot.addEventListener("keydown", (event) => {
    const from = picked ?? range.bars;
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: range.bars }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    pick(to);
  });

  const ranges = choices(
    "Period",
    RANGES.map(({ name }) => name),
    (index) => {
      range = RANGES[index];
      pick(null);
    },
  );
  const legend = h("p", "legend", h("span", "good", "Saved"), h("span", "bad", "Lost"), h("span", "plain", "Spent"));
  const element = card(measure.name, ranges, h("div", "chart-head", readout, legend), h("div", "chart", axis, plot));
  return {
    element,
    /** @type {(steps: Step[], bill: import("./api.js").Bill) => void} */
    show(steps, bill) {
      // A dry run has no bill.
      [history, measure] = [steps, bill.requests > 0 ? billIn(bill.whole.unit) : TOOL_TOKENS];
      element.ariaLabel = measure.name;
      fill(/** @type {Element} */ (element.querySelector("h2")), measure.name);
      draw();
    },
  };
}
