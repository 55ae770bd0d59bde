// The tools that cost most, and those that no model has called.

import { api } from "./api.js";
import { button, fill, h } from "./dom.js";
import { brief, count, percent, plural } from "./format.js";
import { bar, card, heading, nothing, table, toolName } from "./parts.js";

/**
 * @typedef {{name: string} & Record<"tokens" | "compressed_tokens" | "requests" | "offered" | "tokens_received"
 *   | "tokens_sent" | "calls", number>} Cost
 */
/** @typedef {{count: number, costliest: Cost[], never_called_count: number, never_called: Cost[]}} Costs */

const FIRST = 15;

/** @param {Cost[]} tools */
function costliest(tools) {
  const most = Math.max(...tools.map((tool) => tool.tokens_sent));
  return table(
    [
      ["Tool", ""],
      ["Tokens sent", ""],
      ["Size", "number wide-only"],
      ["Offered", "number wide-only"],
      ["Calls", "number"],
    ],
    tools.map((tool) => [
      toolName(tool.name),
      h("span", "with-bar", bar(most, [tool.tokens_sent, "good"]), brief(tool.tokens_sent)),
      `${count(tool.tokens)} → ${count(tool.compressed_tokens)}`,
      percent(tool.offered / tool.requests),
      brief(tool.calls),
    ]),
  );
}

/** @param {Cost[]} tools */
const neverCalled = (tools) =>
  table(
    [
      ["Tool", ""],
      ["Offered", "number"],
      ["Tokens sent", "number"],
    ],
    tools.map((tool) => [toolName(tool.name), `${brief(tool.offered)}×`, brief(tool.tokens_sent)]),
  );

/** @returns {import("./api.js").View} */
export function toolsView() {
  const cards = h("div", "tool-cards");
  let showsAll = false;
  /** @type {Costs} */
  let costs;

  function draw() {
    const toggle = () => {
      showsAll = !showsAll;
      draw();
    };
    /** @type {(id: string, tools: Cost[], rows: (tools: Cost[]) => HTMLElement, none: string) => import("./dom.js").Child[]} */
    const listed = (id, tools, rows, none) => [
      tools.length > 0 ? rows(showsAll ? tools : tools.slice(0, FIRST)) : nothing(none),
      tools.length > FIRST && button(showsAll ? "Show fewer" : "Show more", toggle, { id, class: "more" }),
    ];
    const unseen = "No request has brought tools yet.";
    const allCalled = costs.count > 0 ? "Every tool has been called." : unseen;
    fill(
      cards,
      card(
        "Costliest tools",
        `of ${plural(costs.count, "tool")}`,
        listed("more-costly", costs.costliest, costliest, unseen),
      ),
      card(
        "Never called",
        plural(costs.never_called_count, "tool"),
        listed("more-idle", costs.never_called, neverCalled, allCalled),
      ),
    );
  }

  async function refresh() {
    costs = await api("tools");
    draw();
  }

  const intro = heading(
    "Tools",
    "What each definition has cost since this gateway started. One that is never called may not be worth sending.",
  );
  return { element: h("div", {}, intro, cards), refresh };
}
