// Test Compression: pasted tools, before and after the real pipeline.

import { api, ApiError, explain } from "./api.js";
import { cutsTable, layOut, sideBySide } from "./compare.js";
import { button, fill, h } from "./dom.js";
import { byFate, count, fate, percent, why } from "./format.js";
import { abridged, badge, card, figure, heading, nothing, routingTable, stageBars, toolName } from "./parts.js";

/** @typedef {{before: string, after: string | null, cuts?: import("./compare.js").Cut[]}} Texts */
/** @typedef {import("./api.js").PlacedTool & Texts} Compared */

/**
 * @typedef {Record<"tools_received" | "tools_sent" | "tokens_received" | "tokens_sent", number>
 *   & Record<"level" | "group" | "before" | "after", string> & {stages: import("./api.js").Stage[], tools: Compared[],
 *   routing: import("./api.js").RoutingVerdict[], failed_open: string[], skips_written_descriptions: boolean,
 *   shadow: boolean}} Outcome
 */

const LEVELS = ["off", "low", "medium", "high", "max"];

/**
 * A row that is laid out only when it is opened.
 * @param {import("./dom.js").Child[]} summary
 * @param {Texts} texts
 * @param {boolean} open
 */
function comparison(summary, { before, after, cuts = [] }, open) {
  const row = h("details", { open }, h("summary", {}, summary));
  const fillIn = () => row.append(cuts.length > 0 ? cutsTable(cuts) : "", sideBySide(before, after));
  row.addEventListener("toggle", fillIn, { once: true });
  return row;
}

/** @param {Outcome} outcome */
function comparisons(outcome) {
  const tokens = (/** @type {number} */ from, /** @type {number} */ to) =>
    h("span", "number", `${count(from)} → ${count(to)}`);
  const whole = [h("strong", {}, "The whole tools array"), tokens(outcome.tokens_received, outcome.tokens_sent)];
  const row = (/** @type {Compared} */ tool, /** @type {number} */ index) => {
    const verdict = [badge(fate(tool.place), fate(tool.place)), h("span", "muted wide-only", why(tool))];
    return comparison(
      [toolName(tool.name), ...verdict, tokens(tool.tokens, tool.compressed_tokens)],
      tool,
      index === 0,
    );
  };
  const rows = abridged(byFate(outcome.tools), (tools) => h("div", {}, tools.map(row)), 50);
  return card("Before and after", "tokens", h("div", "comparisons", comparison(whole, outcome, false), rows));
}

/** @param {Outcome} outcome */
function summary(outcome) {
  const { tokens_received: received, tokens_sent: sent } = outcome;
  return [
    outcome.shadow &&
      h("p", "notice", "This group is in shadow mode. Real requests go untouched, and this is only what is priced."),
    h(
      "dl",
      "pairs",
      figure("Reduction", percent(1 - sent / received)),
      figure("Tool tokens", count(sent), `from ${count(received)}`),
      figure("Tools sent", count(outcome.tools_sent), `of ${count(outcome.tools_received)}`),
    ),
    stageBars(outcome.stages, received),
    outcome.routing.length > 0 && routingTable(outcome.routing),
    ...outcome.failed_open.map((part) =>
      h("p", "notice", `The ${part} failed, so more is sent. The gateway’s log has the cause.`),
    ),
    outcome.skips_written_descriptions && h("p", "notice", "Descriptions that a model writes are left out of a test."),
  ];
}

/**
 * Selects the character at which the text stops being JSON.
 * @param {HTMLTextAreaElement} editor
 * @param {number} line
 * @param {number} column
 */
function pointAt(editor, line, column) {
  const lines = editor.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  const offset = start + [...(lines[line - 1] ?? "")].slice(0, column - 1).join("").length;
  editor.setSelectionRange(offset, offset);
  // Taking the focus scrolls to the caret.
  editor.blur();
  editor.focus();
  editor.setSelectionRange(offset, offset + 1);
}

/** @returns {import("./api.js").View} */
export function trialView() {
  const placeholder = "A tools array, a whole request, or the result of MCP’s tools/list";
  const editor = h("textarea", {
    id: "trial-tools",
    rows: 11,
    spellcheck: "false",
    required: true,
    placeholder,
    "aria-describedby": "trial-error",
  });
  const message = h("input", { placeholder: "What the user asks, for routing and retrieval" });
  const model = h("input", { placeholder: "Picks the model group and tier", spellcheck: "false" });
  const level = h(
    "select",
    { id: "trial-level" },
    h("option", { value: "" }, "as configured"),
    LEVELS.map((name) => h("option", {}, name)),
  );
  const error = h("p", { id: "trial-error", class: "error", role: "alert" });
  const submit = h("button", { class: "primary", title: "Ctrl+Enter" }, "Compress");
  const waiting = () => nothing("Paste tools, or load the example, to see what each stage saves.");
  const [setting, result, compared] = [h("span"), h("div", { class: "stack", role: "status" }, waiting()), h("div")];
  let latest = 0;

  async function run() {
    const own = ++latest;
    submit.textContent = "Compressing…";
    const input = { tools: editor.value, message: message.value, model: model.value, level: level.value };
    /** @type {Outcome | Error} */
    const outcome = await api("preview", "POST", input).catch((failure) => failure);
    if (own !== latest) return;
    submit.textContent = "Compress";
    const failed = outcome instanceof Error;
    fill(error, failed && explain(outcome));
    fill(setting, !failed && `level ${outcome.level} · group ${outcome.group}`);
    fill(result, failed ? waiting() : summary(outcome));
    compared.replaceChildren(failed ? "" : comparisons(outcome));
    const { line, column } = outcome instanceof ApiError ? outcome.fault : {};
    editor.setAttribute("aria-invalid", String(line !== undefined));
    if (line && column) pointAt(editor, line, column);
  }

  async function loadExample() {
    try {
      editor.value = layOut(await (await fetch("example.json")).text()).join("\n");
      await run();
    } catch (failure) {
      fill(error, explain(failure));
    }
  }

  const form = h(
    "form",
    "card trial-form",
    h("div", "toolbar", h("label", { for: editor.id }, "Tools"), button("Load the example", loadExample, "link")),
    editor,
    error,
    h("label", {}, "Message (optional)", message),
    h(
      "div",
      "form-row",
      h("label", {}, "Model (optional)", model),
      h("div", {}, h("label", { for: level.id }, "Level"), level),
      submit,
    ),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    run();
  });
  form.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit(),
  );
  editor.addEventListener("input", () => {
    fill(error);
    editor.removeAttribute("aria-invalid");
  });
  level.addEventListener("change", () => editor.value && run());

  const intro = heading(
    "Test Compression",
    "Runs the real pipeline with the current config. It counts as no request and changes no conversation.",
  );
  return {
    element: h("div", {}, intro, h("div", "stack", h("div", "trial", form, card("Result", setting, result)), compared)),
  };
}
