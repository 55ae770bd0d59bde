// The tools that cost most, and those that no model has called.

import { api } from "./api.js";
import { button, fill, h } from "./dom.js";
import { brief, count, percent, plural } from "./format.js";
import { bar, card, heading, nothing, table, toolName } from "./parts.js";

/**
 * @typedef {{name: string} & Record<"tokens" | "compressed_tokens" | "requests" | "offered" | "tokens_received"
 *   | "tokens_sent" | "calls" | "calls_on_all_replicas", number>} Cost
 */
/** @typedef {{shared: boolean, count: number, costliest: Cost[], never_called_count: number, never_called: Cost[]}} Costs */

const FIRST = 15;
const MORE = 200;

/** @param {Cost[]} tools */
function costliest(tools) {
  const most = Math.max(...tools.map((tool) => tool.tokens_sent));
  return table(
    [
      ["Tool", ""],
      ["Tokens sent", ""],
      ["Mean size", "number wide-only"],
      ["Offered", "number wide-only"],
      ["Calls", "number"],
    ],
    tools.map((tool) => [
      toolName(tool.name),
      h("span", "with-bar", bar(most, [tool.tokens_sent, "good"]), brief(tool.tokens_sent)),
      tool.offered > 0
        ? `${count(tool.tokens)} → ${count(Math.round(tool.tokens_sent / tool.offered))}`
        : count(tool.tokens),
      percent(tool.offered / tool.requests),
      brief(Math.max(tool.calls, tool.calls_on_all_replicas ?? 0)),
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
  const search = h("input", { "aria-label": "Search tools", placeholder: "Search by name" });
  let limit = FIRST;
  const query = () => new URLSearchParams({ q: search.value.trim(), limit: String(limit) }).toString();
  // The next poll reports a failure.
  const redraw = () => refresh().catch(() => {});
  search.addEventListener("input", redraw);

  /** @param {Costs} costs */
  function draw(costs) {
    const showMore = () => {
      limit = Math.max(MORE, 3 * limit);
      redraw();
    };
    /** @type {(id: string, shown: Cost[], count: number) => import("./dom.js").Child} */
    const more = (id, shown, count) => count > shown.length && button("Show more", showMore, { id, class: "more" });
    const unseen = nothing(search.value === "" ? "No request has brought tools yet." : "No tool has such a name.");
    const { costliest: costly, never_called: idle } = costs;
    const noneIdle = costs.count > 0 ? nothing("Every tool has been called.") : unseen.cloneNode(true);
    fill(
      cards,
      card(
        "Costliest tools",
        `of ${plural(costs.count, "tool")}${costs.shared ? " on this replica; calls on all" : ""}`,
        costly.length > 0 ? costliest(costly) : unseen,
        more("more-costly", costly, costs.count),
      ),
      card(
        "Never called",
        `${plural(costs.never_called_count, "tool")}${costs.shared ? ", on any replica in 30 days" : ""}`,
        idle.length > 0 ? neverCalled(idle) : noneIdle,
        more("more-idle", idle, costs.never_called_count),
      ),
    );
  }

  async function refresh() {
    const asked = query();
    /** @type {Costs} */
    const costs = await api(`tools?${asked}`);
    if (asked === query()) draw(costs);
  }

  const intro = heading(
    "Tools",
    "What each definition has cost since this gateway started. One that is never called may not be worth sending.",
  );
  return { element: h("div", {}, intro, h("div", "toolbar filters", search), cards), refresh };
}
