// The latest requests, and for each one what became of its tools.

import { api, explain } from "./api.js";
import { button, fill, h } from "./dom.js";
import { brief, byFate, clock, count, fate, percent, plural, title, why, words } from "./format.js";
import { amount, change, changeCell, cost } from "./money.js";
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
import { callLine, requestLink, repairsCard, resultsCard, whyMissed } from "./why.js";

const PAGE = 100;

/** Rows stand still for this long after the pointer moved over them, so that a click meets the row it was aimed at. */
const STILL_MS = 1500;

/**
 * @typedef {Record<"number" | "time" | "duration_ms" | "status" | "tools_sent" | "tools_loaded" | "tools_hidden"
 *   | "tokens_received" | "tokens_sent" | "tokens_saved" | "hidden_rounds" | "hidden_tokens" | "prompt_tokens"
 *   | "cached_tokens" | "bad_calls", number> & Record<"id" | "api" | "model" | "level", string>
 *   & Record<"group" | "error" | "caller" | "trial", string | null>
 *   & {bill: import("./api.js").Bill | null, cache_miss: import("./why.js").CacheMiss | null}} Summary
 */

/**
 * @typedef {Summary & Record<"triage" | "retries" | "failed_open" | "cache_breaks", string[]> & {
 *   tools: import("./api.js").PlacedTool[], stages: import("./api.js").Stage[],
 *   routing: import("./api.js").RoutingVerdict[], calls: import("./why.js").Call[],
 *   repairs: import("./why.js").Repair[],
 *   results: import("./why.js").Results, cache_markers: string | null}} Detail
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
    h(
      "span",
      "tags",
      status(request),
      request.bad_calls > 0 && badge("bad call", "bad"),
      request.cache_miss && badge("cache miss", "warn"),
      request.trial !== null && badge(words(request.trial), "info"),
    ),
    all === 0
      ? h("span", "muted", "–")
      : h(
          "span",
          "with-bar",
          bar(all, [sent, "good"], [loaded, "info"], [hidden, "plain"]),
          `${sent + loaded} of ${all}`,
        ),
    all > 0 && `${count(received)} → ${count(request.tokens_sent)}`,
    request.bill ? changeCell(request.bill) : h("span", "muted", "–"),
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
  const { tokens_received: received, calls, routing, tools, bill } = request;
  const events = [
    request.error !== null && badge(words(request.error), "bad"),
    request.retries.map((reason) => badge(`retried with ${words(reason)}`, "warn")),
    request.failed_open.map((part) => badge(`${part} failed open`, "warn")),
    request.cache_breaks.map((reason) => badge(`cache break: ${words(reason)}`, "warn")),
    request.cache_markers !== null && badge(`cache markers ${words(request.cache_markers)}`, "good"),
    request.triage.map((verdict) => badge(`triage: ${verdict}`, "info")),
  ];
  const facts = [
    request.model,
    request.api,
    request.group && `group ${request.group}`,
    request.group && `level ${request.level}`,
    request.caller && `caller ${request.caller}`,
    request.trial && words(request.trial),
  ];
  const called = calls.map((call) => h("li", {}, callLine(call)));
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
      bill &&
        figure(
          "Whole bill",
          change(bill.whole),
          `${cost(bill.whole.actual, bill.whole.unit)}, against ${amount(bill.whole.baseline, bill.whole.unit)}`,
        ),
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
    request.cache_miss && card("Cache miss", null, h("p", {}, whyMissed(request.cache_miss))),
    calls.length > 0 && card("Calls", null, h("ul", "calls", called)),
    repairsCard(request.repairs),
    tools.length > 0 && toolList(tools),
    tools.length > 0 && card("Savings by stage", null, stageBars(request.stages, received, request.hidden_tokens)),
    resultsCard(request.results, request.prompt_tokens),
    routing.length > 0 && card("Routing", null, routingTable(routing)),
    h(
      "p",
      "muted",
      "Request id ",
      toolName(request.id),
      " · ",
      h("a", { href: requestLink(request) }, "Link to this request"),
    ),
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

  /** @param {string} number */
  async function open(number) {
    const content = await api(`requests/${number}`).then(details, (error) => [h("p", "notice bad", explain(error))]);
    fill(name, `Request ${number}`);
    body.replaceChildren(h("div", "stack", content));
    drawer.showModal();
    drawer.scrollTop = 0;
  }

  list.addEventListener("click", ({ target }) => {
    const opener = target instanceof Element && target.closest("tr")?.querySelector("button");
    if (!opener) return;
    opener.focus();
    open(opener.value);
  });

  let [limit, only, followed, drawn, lastMove] = [PAGE, "", "", "", -Infinity];
  const search = h("input", { "aria-label": "Search requests", placeholder: "Request id, model, caller or tool" });
  const query = () => new URLSearchParams({ q: search.value.trim(), only, limit: String(limit) }).toString();
  // The next poll reports a failure.
  const redraw = () => refresh().catch(() => {});
  list.addEventListener("pointermove", () => (lastMove = performance.now()));
  search.addEventListener("input", () => {
    followed = search.value === "" ? "#requests" : `#requests?${new URLSearchParams({ q: search.value })}`;
    history.replaceState(null, "", followed);
    redraw();
  });
  const kinds = h(
    "select",
    { "aria-label": "Show" },
    ["", "bad_calls", "cache_misses", "errors"].map((value) => h("option", { value }, title(value || "all requests"))),
  );
  kinds.addEventListener("input", () => {
    only = kinds.value;
    redraw();
  });

  /** @type {(requests: Summary[], count: number) => import("./dom.js").Child[]} */
  function content(requests, count) {
    /** @type {[string, string][]} */
    const columns = [
      ["Time", "tight"],
      ["Model", ""],
      ["Level", "wide-only"],
      ["Status", ""],
      ["Tools offered", "wide-only"],
      ["Tool tokens", "number wide-only"],
      ["Bill", "number"],
    ];
    const showMore = () => {
      limit += 4 * PAGE;
      redraw();
    };
    const more = count > requests.length && button("Show more", showMore, { id: "more-requests", class: "more" });
    if (requests.length > 0) return [table(columns, requests.map(row)), more];
    if (search.value !== "" || only !== "") return [nothing("No recent request of this gateway matches.")];
    return [h("p", "nothing", "No requests yet. ", h("a", { href: "#overview" }, "Connect a client"), ".")];
  }

  async function refresh() {
    const link = location.hash === followed ? null : new URLSearchParams(location.hash.split("?")[1]);
    if (link) search.value = link.get("q") ?? "";
    // A link says all that is to be shown, whatever filter was left from before.
    if (link?.size) {
      kinds.value = link.get("only") ?? "";
      only = kinds.value;
    }
    const asked = query();
    /** @type {{requests: Summary[], count: number}} */
    const { requests, count } = await api(`requests?${asked}`);
    followed = location.hash;
    const isAimedAt = asked === drawn && performance.now() - lastMove < STILL_MS;
    // The row that was opened has to be there to take the focus back.
    if (asked !== query() || drawer.open || (isAimedAt && !link)) return;
    fill(list, content(requests, count));
    drawn = asked;
    const named = requests.filter(({ id }) => id === link?.get("q"));
    const linked = named.length > 1 ? named.find(({ number }) => String(number) === link?.get("open")) : named[0];
    if (linked) await open(String(linked.number));
  }

  addEventListener("hashchange", () => (followed = ""));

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
  return { element: h("div", {}, intro, h("div", "toolbar filters", kinds, search), list, drawer), refresh };
}
