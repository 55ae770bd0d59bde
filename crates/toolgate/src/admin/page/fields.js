// Turns the config's JSON Schema into form controls, so that a new key needs no change here.

import { h } from "./dom.js";

/**
 * @typedef {object} Schema
 * @property {string} [$ref]
 * @property {Record<string, Schema>} [$defs]
 * @property {string | string[]} [type]
 * @property {string} [description]
 * @property {Record<string, Schema>} [properties]
 * @property {Schema[]} [anyOf]
 * @property {Schema[]} [oneOf]
 * @property {string} [const]
 */

/** @typedef {{path: string[], schema: Schema}} Key */

/**
 * @typedef {object} Control
 * @property {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} element
 * @property {(value: unknown) => void} show
 * @property {() => unknown} read Gives `null` for a key that is unset, and throws if the text is no such value.
 */

/**
 * Follows references, and looks through "this or null".
 * @param {Schema} schema
 * @param {Record<string, Schema>} definitions
 * @returns {Schema}
 */
function resolve(schema, definitions) {
  const { $ref, anyOf, ...own } = schema;
  const inner = $ref ? definitions[$ref.replace("#/$defs/", "")] : anyOf?.find(({ type }) => type !== "null");
  return inner ? { ...resolve(inner, definitions), ...own } : own;
}

/**
 * The block's keys by section: first those at its top, then one section for each block or table within it.
 * @param {Schema} root
 * @returns {{name: string, description?: string, keys: Key[]}[]}
 */
export function sections(root) {
  /** @type {(parent: Schema, path: string[]) => Key[]} */
  const keysOf = ({ properties = {} }, path) =>
    Object.entries(properties).map(([key, schema]) => ({
      path: [...path, key],
      schema: resolve(schema, root.$defs ?? {}),
    }));
  /** @type {(key: Key) => Key[]} */
  const leaves = (key) => (key.schema.properties ? keysOf(key.schema, key.path).flatMap(leaves) : [key]);
  const top = keysOf(resolve(root, root.$defs ?? {}), []);
  const blocks = top.filter(({ schema }) => schema.type === "object");
  return [
    { name: "general", keys: top.filter((key) => !blocks.includes(key)) },
    ...blocks.map((key) => ({
      name: key.path[0],
      description: key.schema.properties && key.schema.description,
      keys: leaves(key),
    })),
  ];
}

/**
 * @param {[string, unknown][]} options Each one's label and value.
 * @returns {Control}
 */
function select(options) {
  const element = h(
    "select",
    {},
    options.map(([label]) => h("option", {}, label)),
  );
  return {
    element,
    show: (value) => (element.selectedIndex = options.findIndex((option) => option[1] === value)),
    read: () => options[element.selectedIndex]?.[1] ?? null,
  };
}

/**
 * @param {HTMLInputElement | HTMLTextAreaElement} element
 * @param {(text: string) => unknown} parse
 * @param {(value: unknown) => string} [print]
 * @returns {Control}
 */
function text(element, parse, print = String) {
  element.spellcheck = false;
  return {
    element,
    show: (value) => (element.value = value === null ? "" : print(value)),
    read: () => parse(element.value.trim()),
  };
}

/** @param {string} entered */
function number(entered) {
  if (entered !== "" && !Number.isFinite(Number(entered))) throw new Error("Enter a number, such as 10 or 0.25.");
  return entered === "" ? null : Number(entered);
}

/**
 * Line breaks and commas part the items, but for the commas of a `{a,b}` or `[a,b]` glob or of a `/regex/`.
 * @param {string} entered
 */
function list(entered) {
  const item = /(?:\{[^}]*\}|\[[^\]]*\]|\\.|[^,])+/g;
  const lines = entered.split("\n").map((line) => line.trim());
  const items = lines.flatMap((line) => (line.startsWith("/") ? line : (line.match(item) ?? [])));
  return items.map((each) => each.trim()).filter(Boolean);
}

/** @param {string} entered */
function object(entered) {
  const value = JSON.parse(entered || "{}");
  if (value?.constructor !== Object) throw new Error('Enter a JSON object, such as {"name": …}.');
  return value;
}

/**
 * @param {Schema} schema
 * @param {unknown} base The value without any override. Only where that is unset can the key be left unset.
 * @returns {Control}
 */
export function control(schema, base) {
  const types = [schema.type].flat();
  const placeholder = base === null ? "unset" : undefined;
  /** @type {[string, unknown][]} */
  const unset = base === null ? [["unset", null]] : [];
  if (schema.oneOf) return select(unset.concat(schema.oneOf.map((option) => [String(option.const), option.const])));
  if (schema.type === "boolean") {
    const element = h("input", { type: "checkbox", role: "switch" });
    return { element, show: (value) => (element.checked = value === true), read: () => element.checked };
  }
  if (types.includes("boolean"))
    return select(
      unset.concat([
        ["on", true],
        ["off", false],
      ]),
    );
  if (types.includes("array")) {
    const area = h("textarea", {
      rows: 3,
      placeholder: `${base === null ? "unset; " : ""}patterns, on lines or with commas`,
    });
    return text(
      area,
      (entered) => (entered === "" && base === null ? null : list(entered)),
      (value) => [value].flat().join("\n"),
    );
  }
  if (types.includes("object"))
    return text(h("textarea", { rows: 3, placeholder: "a JSON object" }), object, (value) =>
      JSON.stringify(value, null, 2),
    );
  if (types.includes("string")) return text(h("input", { placeholder }), (entered) => entered || null);
  return text(h("input", { inputmode: "decimal", placeholder }), number);
}
