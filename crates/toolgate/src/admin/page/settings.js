// Settings: a form over the tool_compression block, which saves only what differs from the user's own config.

import { api, ApiError, explain } from "./api.js";
import { button, fill, h } from "./dom.js";
import { control, sections } from "./fields.js";
import { plural, title } from "./format.js";
import { badge, card, heading, prose } from "./parts.js";

/** @typedef {Record<string, unknown>} Block */

/**
 * @typedef {Record<"effective" | "base" | "overrides", Block> & {file: string | null, revision: string,
 *   locked: Record<string, string>, without_effect: Record<string, string>, warnings: string[], problems: string[],
 *   backup?: string | null, schema: import("./fields.js").Schema}} Settings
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
 * The value that an override makes of `base`.
 * @param {unknown} base
 * @param {unknown} override
 * @returns {unknown}
 */
function overlay(base, override) {
  if (!isBlock(base) || !isBlock(override)) return override === undefined ? base : override;
  const keys = Object.keys({ ...base, ...override });
  return Object.fromEntries(keys.map((key) => [key, overlay(at(base, [key]), at(override, [key]))]));
}

/**
 * Makes the edit from `was` to `mine` again on `theirs`. In a table or a list, what it did not touch stays theirs.
 * @type {(was: unknown, mine: unknown, theirs: unknown) => unknown}
 */
function redo(was, mine, theirs) {
  if (same(was, mine)) return theirs;
  if (Array.isArray(mine) && Array.isArray(theirs)) {
    const before = Array.isArray(was) ? was : [];
    const kept = mine.filter((item) => theirs.includes(item) || !before.includes(item));
    return [...kept, ...theirs.filter((item) => !before.includes(item) && !mine.includes(item))];
  }
  if (!isBlock(theirs) || !isBlock(mine ?? was)) return mine;
  const keys = Object.keys({ ...theirs, ...(isBlock(mine) && mine) });
  const entries = keys.map((key) => [key, redo(at(was, [key]), at(mine, [key]), at(theirs, [key]))]);
  const kept = entries.filter(([, value]) => value !== undefined);
  return kept.length > 0 || isBlock(mine) ? Object.fromEntries(kept) : undefined;
}

/**
 * What a table by dotted keys says of one key, and of the entries within it.
 * @type {(table: Record<string, string>, name: string) => [string, string][]}
 */
const within = (table, name) => Object.entries(table).filter(([key]) => `${key}.`.startsWith(`${name}.`));

/**
 * Overrides are merged into the config, so they cannot unset what it sets, at any depth.
 * @param {unknown} value
 * @param {unknown} base
 * @param {string[]} [path]
 */
function requireEntries(value, base, path = []) {
  if (base === null || base === undefined) return;
  if (value === null || value === undefined) {
    const name = `“${path.join(".")}” comes from the config file, and can be removed only there.`;
    throw new Error(
      path.length > 0 ? name : "The config or a default sets this, so it cannot be empty. Reset it instead.",
    );
  }
  if (!isBlock(base)) return;
  for (const [key, inner] of Object.entries(base)) requireEntries(at(value, [key]), inner, [...path, key]);
}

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
  const [was, flags] = [overlay(base, saved), { isUnreadable: false, isEdited: false }];
  const state = { name, path, element, complain, read, was, override: saved, ...flags };
  const entry = (/** @type {string} */ key) => (key === name ? "" : `\`${key.slice(name.length + 1)}\`: `);
  const lockedEntries = within(settings.locked, name).filter(([key]) => key !== name);
  const idle = within(settings.without_effect, name);
  const notes = h(
    "div",
    "notes",
    lockedEntries.map(([key, by]) => h("p", "muted", prose(`${entry(key)}set by \`${by}\`.`))),
    idle.map(([key, why]) => h("p", "caution", prose(`${entry(key)}No effect: ${why}.`))),
  );

  function mark() {
    const isSet = state.override !== undefined;
    const target = isBlock(base) || Array.isArray(base) ? "" : ` to ${base ?? "unset"}`;
    const chosen = schema.oneOf?.find((option) => option.const === element.value);
    fill(hint, chosen?.description !== undefined && prose(chosen.description));
    fill(
      marks,
      lock !== undefined && badge(`set by ${lock}`),
      state.isEdited ? badge("unsaved", "warn") : isSet && badge("overridden", "info"),
      (isSet || state.isUnreadable) &&
        button(`Reset${target}`, reset, { class: "link", "aria-label": `Reset ${name}${target}` }),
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

  /**
   * Takes over the edit that was made to this key in an older form.
   * @param {typeof state} old
   */
  function resume(old) {
    if (old.isUnreadable) element.value = old.element.value;
    else show(redo(old.was, old.read(), was));
    edit();
    if (same(old.was, was) || !state.isEdited) return;
    const theirs = `Set elsewhere to \`${JSON.stringify(was)}\`.`;
    notes.append(h("p", "caution", prose(theirs)));
  }

  Object.assign(element, { id, name, disabled: lock !== undefined || settings.file === null });
  element.setAttribute("aria-describedby", `${id}-help ${error.id}`);
  element.addEventListener("input", edit);
  // Not the value in force, which lacks what is saved while a reload is refused.
  show(lock === undefined ? was : base);
  mark();
  const help = h("p", { id: `${id}-help`, class: "muted" }, prose(schema.description ?? ""));
  const label = h("div", "field-name", h("label", { for: id }, title(path[path.length - 1])), marks);
  return Object.assign(state, {
    resume,
    row: h("div", "field", h("div", {}, label, help), h("div", "control", element, hint, notes, error)),
  });
}

/** @param {Settings} settings */
function notices({ file, problems, warnings, backup }) {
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
    !!backup && h("p", "notice", prose(`The file that could not be read is kept as \`${backup}\`.`)),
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
  let [isSending, lastSeen] = [false, ""];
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

  /** What the gateway refused may have been mended, at any key or in a file. */
  function withdrawFailure() {
    for (const { complain, isUnreadable } of fields) if (!isUnreadable) complain("");
    tell();
  }

  /** @param {Settings} next */
  function show(next, prefix = "", focused = document.activeElement?.id) {
    [settings, fields] = [next, []];
    const cards = sections(next.schema).map(({ name, description, keys }) => {
      const own = keys
        .filter(({ path }) => at(next.base, path) !== undefined)
        .map((key) => field(key, next, withdrawFailure));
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

  /**
   * Shows what was saved, and calls it applied only if it all does something.
   * @type {(next: Settings, focused?: string) => void}
   */
  function showSaved(next, focused) {
    const changed = fields.filter(({ isEdited }) => isEdited);
    const idle = changed.filter(({ name }) => within(next.without_effect, name).length > 0);
    const isWarned = next.warnings.some((warning) => !settings?.warnings.includes(warning));
    const names = idle.map(({ name }) => name).join(", ");
    if (idle.length > 0) show(next, `Saved, but with no effect: ${names}. `, focused);
    else show(next, isWarned ? "Saved, with a warning at the top of the page. " : "Applied. ", focused);
  }

  /** Takes in a change made elsewhere, and keeps the edits on top of it. */
  async function catchUp() {
    const edits = fields.filter(({ isEdited }) => isEdited);
    show(await api("settings"));
    for (const old of edits) fields.find(({ name }) => name === old.name)?.resume(old);
    tell("The settings were changed elsewhere. Your edits are kept: check them and save again. ");
  }

  /** @param {unknown} failure */
  function showFailure(failure) {
    fill(status, h("span", "error", h("strong", {}, "Not saved. "), prose(explain(failure))));
    for (const { path, message } of (failure instanceof ApiError && failure.fault.problems) || []) {
      const faulty = fields.find(({ name }) => `${path.replace("[", ".")}.`.startsWith(`tool_compression.${name}.`));
      faulty?.complain(message);
      faulty?.element.focus();
    }
  }

  /** @type {(method: string, change?: unknown) => Promise<void>} */
  async function send(method, change) {
    if (isSending) return;
    const focused = document.activeElement?.id;
    // The answer redraws the form, which would lose what is typed meanwhile.
    isSending = body.inert = true;
    try {
      /** @type {Settings} */
      const next = await api("settings", method, change).finally(() => (body.inert = false));
      showSaved(next, focused);
    } catch (failure) {
      const isStale = failure instanceof ApiError && failure.fault.code === "stale_revision";
      if (isStale) await catchUp().catch(showFailure);
      else showFailure(failure);
    }
    isSending = false;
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
    const isNews = !same(next, { ...settings, backup: undefined });
    const hasChanged = lastSeen !== JSON.stringify(next.problems);
    lastSeen = JSON.stringify(next.problems);
    if (settings !== before || isSending) return;
    if (isNews && edited() === 0) return show(next);
    if (edited() > 0) fill(top, notices(next));
    if (hasChanged && next.problems.length === 0 && status.querySelector(".error")) withdrawFailure();
  }

  const intro = heading(
    "Settings",
    "Changes apply to new conversations at once. They are saved in a file of their own, so your config is never rewritten.",
  );
  return { element: h("div", {}, intro, top, h("div", "settings", index, form)), refresh };
}
