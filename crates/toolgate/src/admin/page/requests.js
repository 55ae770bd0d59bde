// The latest requests, and for each one what became of its tools.

import { api, explain } from "./api.js";
import { button, fill, h } from "./dom.js";
import { brief, byFate, clock, count, fate, percent, plural, title, why, words } from "./format.js";
import {
  abridged,
  badge,
  bar,
  card,
  choices,
  figure,
  heading,
  nothing,
  routingTable,
  stageBars,
  table,
  toolName,
} from "./parts.js";

/**
 * @typedef {Record<"number" | "time" | "duration_ms" | "status" | "tools_sent" | "tools_loaded" | "tools_hidden"
 *   | "tokens_received" | "tokens_sent" | "tokens_saved" | "hidden_rounds" | "hidden_tokens" | "prompt_tokens"
 *   | "cached_tokens", number> & Record<"id" | "api" | "model" | "level", string>
 *   & Record<"group" | "error", string | null>} Summary
 */

/**
 * @typedef {Summary & Record<"triage" | "retries" | "failed_open" | "cache_breaks", string[]> & {
 *   tools: import("./api.js").PlacedTool[], stages: import("./api.js").Stage[],
 *   routing: import("./api.js").RoutingVerdict[], calls: {name: string, check: string}[]}} Detail
 */

/** @param {Summary} request */
const status = ({ status }) => badge(String(status), status < 400 ? "good" : status < 500 ? "warn" : "bad");

/** @param {Summary} request */
function row(request) {
  const { number, tools_sent: sent, tools_loaded: loaded, tools_hidden: hidden, tokens_received: received } = request;
  const all = sent + loaded + hidden;
  const time = clock(request.time, "medium");
  const open = { id: `request-${number}`, class: "link", value: number, "aria-label": `Request ${number}, at ${time}` };
  return [
    h("button", open, time),
    h("bdi", {}, request.model || "–"),
    request.group === null ? "–" : request.level,
    status(request),
    all === 0
      ? h("span", "muted", "–")
      : h(
          "span",
          "with-bar",
          bar(all, [sent, "good"], [loaded, "info"], [hidden, "plain"]),
          `${sent + loaded} of ${all}`,
        ),
    all > 0 && `${count(received)} → ${count(request.tokens_sent)}`,
    all > 0 && h("strong", request.tokens_saved < 0 ? "error" : "", percent(request.tokens_saved / received)),
  ];
}

/** @param {import("./api.js").PlacedTool[]} tools */
function toolList(tools) {
  const list = h("div", "outcomes");
  const filter = h("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter tools by name" });
  const fates = ["all", "sent", "loaded", "hidden"];
  const having = (/** @type {string} */ wanted) =>
    tools.filter(({ place }) => wanted === "all" || fate(place) === wanted);
  let chosen = fates[0];
  const rows = (/** @type {typeof tools} */ shown) =>
    table(
      [
        ["Tool", ""],
        ["Outcome", ""],
        ["Why", "muted"],
        ["Tokens", "number wide-only"],
      ],
      shown.map((tool) => [
        toolName(tool.name),
        badge(fate(tool.place), fate(tool.place)),
        why(tool),
        tool.place === "hidden"
          ? h("s", "muted", count(tool.tokens))
          : `${count(tool.tokens)} → ${count(tool.compressed_tokens)}`,
      ]),
    );
  const draw = () => {
    const shown = byFate(having(chosen)).filter(({ name }) => name.toLowerCase().includes(filter.value.toLowerCase()));
    list.replaceChildren(shown.length > 0 ? abridged(shown, rows, 20) : nothing("No such tools."));
  };
  const picker = choices(
    "Outcome",
    fates.map((each) => `${title(each)} ${having(each).length}`),
    (index) => {
      chosen = fates[index];
      draw();
    },
  );
  filter.addEventListener("input", draw);
  draw();
  return card("Tools", null, h("div", "toolbar", picker, filter), list);
}

/** @param {Detail} request */
function details(request) {
  const { tokens_received: received, calls, routing, tools } = request;
  const events = [
    request.error !== null && badge(words(request.error), "bad"),
    request.retries.map((reason) => badge(`retried with ${words(reason)}`, "warn")),
    request.failed_open.map((part) => badge(`${part} failed open`, "warn")),
    request.cache_breaks.map((reason) => badge(`cache break: ${words(reason)}`, "warn")),
    request.triage.map((verdict) => badge(`triage: ${verdict}`, "info")),
  ];
  const facts = [
    request.model,
    request.api,
    request.group && `group ${request.group}`,
    request.group && `level ${request.level}`,
  ];
  const called = calls.map(({ name, check }) =>
    h("li", {}, toolName(name), badge(words(check), check === "valid" ? "good" : "bad")),
  );
  return [
    h(
      "p",
      "tags",
      status(request),
      facts.map((fact) => !!fact && badge(fact)),
      ...events,
    ),
    h(
      "dl",
      "card pairs",
      figure(
        "Tokens saved",
        brief(request.tokens_saved),
        `${percent(request.tokens_saved / received)} of ${brief(received)}`,
      ),
      figure("Hidden rounds", count(request.hidden_rounds), plural(request.hidden_tokens, "token")),
      figure(
        "Cache hits",
        percent(request.cached_tokens / request.prompt_tokens),
        plural(request.prompt_tokens, "input token"),
      ),
      figure("Duration", `${count(request.duration_ms)} ms`, `ended ${clock(request.time, "medium")}`),
    ),
    calls.length > 0 && card("Calls", null, h("ul", "calls", called)),
    tools.length > 0 && toolList(tools),
    tools.length > 0 && card("Savings by stage", null, stageBars(request.stages, received, request.hidden_tokens)),
    routing.length > 0 && card("Routing", null, routingTable(routing)),
    h("p", "muted", "Request id ", toolName(request.id)),
  ];
}

/** @returns {import("./api.js").View} */
export function requestsView() {
  const list = h("div", "card flush requests");
  const [name, body] = [h("h2", { id: "request-name" }), h("div")];
  const drawer = h("dialog", { class: "drawer", "aria-labelledby": name.id });
  drawer.append(
    h(
      "div",
      {},
      h(
        "header",
        {},
        name,
        button("Close", () => drawer.close()),
      ),
      body,
    ),
  );
  drawer.addEventListener("click", ({ target }) => target === drawer && drawer.close());

  list.addEventListener("click", async ({ target }) => {
    const opener = target instanceof Element && target.closest("tr")?.querySelector("button");
    if (!opener) return;
    opener.focus();
    const content = await api(`requests/${opener.value}`).then(details, (error) => [
      h("p", "notice bad", explain(error)),
    ]);
    fill(name, `Request ${opener.value}`);
    body.replaceChildren(h("div", "stack", content));
    drawer.showModal();
    drawer.scrollTop = 0;
  });

  async function refresh() {
    /** @type {{requests: Summary[]}} */
    const { requests } = await api("requests");
    // The row that was opened has to be there to take the focus back.
    if (drawer.open) return;
    /** @type {[string, string][]} */
    const columns = [
      ["Time", "tight"],
      ["Model", ""],
      ["Level", "wide-only"],
      ["Status", ""],
      ["Tools offered", "wide-only"],
      ["Tool tokens", "number wide-only"],
      ["Net saving", "number"],
    ];
    const none = h("p", "nothing", "No requests yet. ", h("a", { href: "#overview" }, "Connect a client"), ".");
    fill(list, requests.length > 0 ? table(columns, requests.map(row)) : none);
  }

  const legend = h(
    "p",
    "legend wide-only",
    h("span", "good", "Sent"),
    h("span", "info", "Loaded later"),
    h("span", "plain", "Hidden"),
  );
  const intro = heading(
    "Recent requests",
    "Open one to see what became of each tool, and why. No message text is kept.",
    legend,
  );
  return { element: h("div", {}, intro, list, drawer), refresh };
}
