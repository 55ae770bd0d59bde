// Settings: a form over the tool_compression block, which saves only what differs from the user's own config.

import { api, ApiError, explain } from "./api.js";
import { button, fill, h } from "./dom.js";
import { control, sections } from "./fields.js";
import { plural, title } from "./format.js";
import { badge, card, heading } from "./parts.js";

/** @typedef {Record<string, unknown>} Block */

/**
 * @typedef {Record<"effective" | "base" | "overrides", Block> & {file: string | null, revision: string,
 *   locked: Record<string, string>, warnings: string[], problems: string[], schema: import("./fields.js").Schema}} Settings
 */

/**
 * @param {unknown} value
 * @returns {value is Block}
 */
const isBlock = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @type {(a: unknown, b: unknown) => boolean} */
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** @type {(block: unknown, path: string[]) => unknown} */
const at = (block, path) =>
  path.reduce((value, key) => (isBlock(value) && Object.hasOwn(value, key) ? value[key] : undefined), block);

/** @type {(block: unknown, path: string[], value: unknown) => Block} */
const withValue = (block, [key, ...rest], value) => ({
  ...(isBlock(block) && block),
  [key]: rest.length > 0 ? withValue(at(block, [key]), rest, value) : value,
});

/**
 * The override that turns `base` into `value`, or `undefined` if none is needed.
 * @param {unknown} value
 * @param {unknown} base
 * @returns {unknown}
 */
function difference(value, base) {
  if (!isBlock(value) || !isBlock(base)) return value === null || same(value, base) ? undefined : value;
  const entries = Object.entries(value).map(([key, inner]) => [key, difference(inner, at(base, [key]))]);
  const changed = entries.filter(([, inner]) => inner !== undefined);
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}

/**
 * Overrides are merged into the config, so they cannot take an entry out of one of its tables.
 * @param {unknown} value
 * @param {unknown} base
 */
function requireEntries(value, base) {
  const dropped = isBlock(base) ? Object.keys(base).find((key) => at(value, [key]) === undefined) : undefined;
  if (dropped !== undefined) throw new Error(`“${dropped}” comes from the config file, and can be removed only there.`);
}

/** @param {string} text The schema's own, in which backticks mark code. */
const prose = (text) => text.split("`").map((part, index) => (index % 2 === 1 ? h("code", {}, part) : part));

/**
 * One key's row, and the override that it stands for.
 * @param {import("./fields.js").Key} key
 * @param {Settings} settings
 * @param {() => void} changed
 */
function field({ path, schema }, settings, changed) {
  const [name, base, saved] = [path.join("."), at(settings.base, path), at(settings.overrides, path)];
  const { element, show, read } = control(schema, base);
  const [id, lock] = [`key-${name}`, settings.locked[name]];
  const [marks, hint, error] = [h("span", "marks"), h("p", "muted"), h("p", { id: `${id}-error`, class: "error" })];
  const complain = (/** @type {string} */ message) => {
    fill(error, message);
    element.setAttribute("aria-invalid", String(message !== ""));
  };
  const state = { name, path, element, complain, override: saved, isUnreadable: false, isEdited: false };

  function mark() {
    const isSet = state.override !== undefined;
    const was = isBlock(base) || Array.isArray(base) ? "" : ` to ${base ?? "unset"}`;
    const chosen = schema.oneOf?.find((option) => option.const === element.value);
    fill(hint, chosen?.description !== undefined && prose(chosen.description));
    fill(
      marks,
      lock !== undefined && badge(`set by ${lock}`),
      state.isEdited ? badge("unsaved", "warn") : isSet && badge("overridden", "info"),
      (isSet || state.isUnreadable) &&
        button(`Reset${was}`, reset, { class: "link", "aria-label": `Reset ${name}${was}` }),
    );
  }

  function edit() {
    try {
      requireEntries(read(), base);
      [state.override, state.isUnreadable] = [difference(read(), base), false];
      complain("");
    } catch (failure) {
      state.isUnreadable = true;
      complain(explain(failure));
    }
    state.isEdited = state.isUnreadable || !same(state.override, saved);
    mark();
    changed();
  }

  function reset() {
    show(base);
    edit();
    element.focus();
  }

  Object.assign(element, { id, name, disabled: lock !== undefined || settings.file === null });
  element.setAttribute("aria-describedby", `${id}-help ${error.id}`);
  element.addEventListener("input", edit);
  show(at(settings.effective, path));
  mark();
  const help = h("p", { id: `${id}-help`, class: "muted" }, prose(schema.description ?? ""));
  const label = h("div", "field-name", h("label", { for: id }, title(path[path.length - 1])), marks);
  return Object.assign(state, {
    row: h("div", "field", h("div", {}, label, help), h("div", "control", element, hint, error)),
  });
}

/** @param {Settings} settings */
function notices({ file, problems, warnings }) {
  const start = h("code", {}, "toolgate serve --config FILE");
  return [
    file === null &&
      h(
        "p",
        "notice",
        "Changes are saved beside the config file, and none is in use. To edit settings, start with ",
        start,
        ".",
      ),
    ...problems.map((problem) => h("p", "notice bad", prose(problem))),
    ...warnings.map((warning) => h("p", "notice", prose(warning))),
  ];
}

/** @returns {import("./api.js").View} */
export function settingsView() {
  /** @type {Settings | undefined} */
  let settings;
  /** @type {ReturnType<typeof field>[]} */
  let fields = [];
  const [top, index, body] = [
    h("div"),
    h("nav", { class: "index wide-only", "aria-label": "Sections" }),
    h("div", "stack"),
  ];
  const status = h("p", { role: "status", tabindex: -1 });
  const save = h("button", "primary", "Save and apply");
  const discard = button("Discard", async () => show(await api("settings").catch(() => settings)));
  const resetAll = button(
    "Reset all",
    () => confirm("Remove every override, and go back to the config file?") && send("DELETE"),
  );
  const form = h("form", {}, body, h("div", "save-bar", status, resetAll, discard, save));
  const edited = () => fields.filter(({ isEdited }) => isEdited).length;

  function tell(prefix = "") {
    const overridden = fields.filter(({ override }) => override !== undefined).length;
    const saved =
      overridden > 0 ? `${plural(overridden, "setting")} overridden in ${settings?.file}` : "Nothing is overridden.";
    fill(status, prefix && h("strong", {}, prefix), edited() > 0 ? plural(edited(), "unsaved change") : saved);
    save.disabled = discard.hidden = edited() === 0;
    resetAll.hidden = edited() > 0 || (overridden === 0 && settings?.problems.length === 0);
  }

  /** @param {Settings} next */
  function show(next, prefix = "") {
    [settings, fields] = [next, []];
    const focused = document.activeElement?.id;
    const cards = sections(next.schema).map(({ name, description, keys }) => {
      const own = keys.filter(({ path }) => at(next.base, path) !== undefined).map((key) => field(key, next, tell));
      fields.push(...own);
      return card(
        title(name),
        h("span", {}, prose(description ?? "")),
        own.map(({ row }) => row),
      );
    });
    const jump = (/** @type {HTMLElement} */ section) => {
      section.tabIndex = -1;
      section.focus({ preventScroll: true });
      section.scrollIntoView();
    };
    index.replaceChildren(...cards.map((section) => button(section.ariaLabel ?? "", () => jump(section), "ghost")));
    body.replaceChildren(...cards);
    fill(top, notices(next));
    tell(prefix);
    (focused ? document.getElementById(focused) : prefix ? status : null)?.focus({ preventScroll: true });
  }

  /** @type {(method: string, change?: unknown) => Promise<void>} */
  async function send(method, change) {
    try {
      show(await api("settings", method, change), "Applied. ");
    } catch (failure) {
      fill(status, h("span", "error", h("strong", {}, "Not saved. "), prose(explain(failure))));
      for (const { path, message } of (failure instanceof ApiError && failure.fault.problems) || []) {
        const faulty = fields.find(({ name }) => `${path.replace("[", ".")}.`.startsWith(`tool_compression.${name}.`));
        faulty?.complain(message);
        faulty?.element.focus();
      }
    }
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const unreadable = fields.find(({ isUnreadable }) => isUnreadable);
    if (unreadable) return unreadable.element.focus();
    const set = fields.filter(({ override }) => override !== undefined);
    const overrides = set.reduce((block, { path, override }) => withValue(block, path, override), {});
    send("PUT", { overrides, revision: settings?.revision });
  });
  addEventListener("beforeunload", (event) => edited() > 0 && event.preventDefault());

  async function refresh() {
    const before = settings;
    /** @type {Settings} */
    const next = await api("settings");
    if (edited() === 0 && settings === before && !same(next, settings)) show(next);
  }

  const intro = heading(
    "Settings",
    "Changes apply to new conversations at once. They are saved in a file of their own, so your config is never rewritten.",
  );
  return { element: h("div", {}, intro, top, h("div", "settings", index, form)), refresh };
}
