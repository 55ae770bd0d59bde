// The first view: savings, and what each part of the gateway is doing.

import { api } from "./api.js";
import { savingsChart } from "./chart.js";
import { fill, h } from "./dom.js";
import { brief, percent, plural, title } from "./format.js";
import { billFigure, unitNotice } from "./money.js";
import { badge, bar, card, figure, nothing, stageBars, table } from "./parts.js";
import { statementCards } from "./statement.js";
import { shadowCard } from "./verdicts.js";
import { welcome } from "./welcome.js";
import { levelHistory } from "./why.js";

/** @typedef {import("./api.js").Overview} Overview */

/** @param {Overview} overview */
function headline({ totals, bill }) {
  const cached = totals.prompt_tokens > 0 ? `of ${brief(totals.prompt_tokens)} input tokens` : "no usage reported yet";
  return [
    billFigure(bill),
    figure("Average reduction", percent(totals.reduction), `of ${brief(totals.tokens_received)} tool tokens`),
    figure("Tokens saved", brief(totals.tokens_saved), `net of ${plural(totals.hidden_rounds, "hidden round")}`),
    figure("Upstream cache hits", percent(totals.cache_hit_rate), cached),
    figure("Requests compressed", brief(totals.compressed), `of ${plural(totals.requests, "request")}`),
  ];
}

/** @param {Overview} overview */
function feedback({ groups, totals }) {
  const rows = groups.map(({ name, level, lowered, error_rate, error_threshold }) => [
    name,
    badge(lowered ? `lowered to ${level}` : level, lowered ? "warn" : level === "off" ? "" : "good"),
    error_threshold === null
      ? h("span", "muted", "feedback off")
      : [
          h("span", error_rate > error_threshold ? "error" : "", percent(error_rate)),
          h(
            "span",
            { class: "muted", title: "The rate above which the level drops" },
            ` / ${percent(error_threshold)}`,
          ),
        ],
  ]);
  const calls = `${brief(totals.bad_calls)} bad of ${plural(totals.calls, "call")}; refused tools are errors too`;
  return card(
    "Feedback",
    calls,
    table(
      [
        ["Model group", "label"],
        ["Level", ""],
        ["Error rate / limit", "number"],
      ],
      rows,
    ),
  );
}

/** @param {Overview} overview */
function conversations({ conversations: census, totals }) {
  const figures = h(
    "dl",
    "pairs",
    figure("Tracked", brief(census.tracked)),
    figure("With pruned tools", brief(census.pruned)),
    figure("Disclosure active", brief(census.disclosing)),
    figure("Tools disclosed", brief(census.disclosed_tools)),
    figure("Tools pruned", brief(totals.tools_pruned)),
    figure("Tools received", brief(totals.tools_received)),
  );
  return card("Conversations", "pruning and disclosure", figures);
}

/** @param {Overview} overview */
function verdicts({ routing, totals }) {
  const groups = routing.map(({ group, kept, dropped }) =>
    h(
      "li",
      {},
      h("span", {}, group),
      bar(kept + dropped, [kept, "good"], [dropped, "plain"]),
      h("span", "number", `${brief(kept)} kept`, h("span", "muted", ` · ${brief(dropped)} dropped`)),
    ),
  );
  /** @type {[string, number, string][]} */
  const triage = [
    ["allow", totals.triage_allow, "good"],
    ["ask", totals.triage_ask, "warn"],
    ["deny", totals.triage_deny, "bad"],
  ];
  const judged = triage.reduce((sum, [, count]) => sum + count, 0);
  const commands = triage.map(([verdict, count, tone]) =>
    h("li", {}, h("span", {}, title(verdict)), bar(judged, [count, tone]), h("span", "number", brief(count))),
  );
  const routed = plural(totals.routing_kept + totals.routing_dropped, "verdict");
  return [
    card(
      "Routing",
      routed,
      groups.length > 0 ? h("ul", "bars", groups) : nothing("The config has no tool_routing groups."),
    ),
    card(
      "Triage",
      plural(judged, "command"),
      judged > 0 ? h("ul", "bars", commands) : nothing("No command has been judged."),
    ),
  ];
}

const dryRun = () =>
  h(
    "p",
    "notice",
    h("strong", {}, "Dry run. "),
    "No provider is set, so each request is answered with a report. To forward requests, start with ",
    h("code", {}, "toolgate serve --upstream URL"),
    ".",
  );

/** @param {number} failed */
const allFailed = (failed) =>
  h(
    "p",
    "notice bad",
    `${plural(failed, "request")} came, and none was answered. `,
    h("a", { href: "#requests?only=errors" }, "See why"),
    ".",
  );

/** @returns {import("./api.js").View} */
export function overviewView() {
  const chart = savingsChart();
  const [notices, start, cards, footer] = [h("div"), h("div"), h("div", "cards"), h("p", "footer")];
  const [figures, shadows, history] = [h("dl", "headline"), h("div", "stack"), h("div", "stack")];
  const [unit, statement] = [h("div", "stack"), h("div", "stack")];
  const parts = [figures, unit, shadows, statement, chart.element, cards, history];
  const live = h("div", { class: "stack", hidden: true }, parts);
  let itemised = "";
  const element = h("div", {}, h("h1", "unseen", "Overview"), notices, start, live, footer);

  async function refresh() {
    /** @type {Overview} */
    const overview = await api("overview");
    const { totals } = overview;
    const judged = totals.triage_allow + totals.triage_ask + totals.triage_deny;
    const isEmpty = totals.requests - totals.failed + overview.bill.requests + judged === 0;
    // A month's items take longer to read than the totals, so they are asked for only when those change.
    if (itemised !== JSON.stringify(overview.bill)) fill(statement, statementCards(await api("bill")));
    itemised = JSON.stringify(overview.bill);
    if (isEmpty && !start.hasChildNodes()) start.append(welcome(overview));
    [start.hidden, live.hidden] = [!isEmpty, isEmpty];
    element.classList.toggle("is-empty", isEmpty);
    fill(notices, overview.dry_run && dryRun(), isEmpty && totals.failed > 0 && allFailed(totals.failed));
    fill(unit, unitNotice(overview.bill));
    fill(figures, headline(overview));
    fill(shadows, overview.shadow.map(shadowCard));
    fill(history, levelHistory(overview));
    chart.show(overview.history, overview.bill);
    const stages = stageBars(overview.stages, totals.tokens_received, totals.hidden_tokens);
    fill(
      cards,
      card("Savings by stage", "tool tokens", stages),
      feedback(overview),
      conversations(overview),
      verdicts(overview),
    );
    const scope = {
      memory: "Totals count from the gateway’s start",
      file: "Totals include earlier runs and other gateways on this state file",
      redis: "Totals are shared between replicas",
    }[overview.store];
    fill(footer, `Toolgate ${overview.version} · ${scope}`);
  }

  return { element, refresh };
}
