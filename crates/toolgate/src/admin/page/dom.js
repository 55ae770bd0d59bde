// Builds the page from nodes. Strings only ever become text nodes, so nothing that a client sent can be markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/** @param {(Child | Child[])[]} children */
const present = (children) => children.flat().filter((child) => typeof child === "string" || child instanceof Node);

/**
 * Makes an element. A string in place of the attributes is its class; a name that starts with `--` is a CSS variable.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes]
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value === undefined || value === false) continue;
    if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of present(children)) element.append(child);
  return element;
}

/**
 * What the pointer is pressing. A click is lost if its element is replaced between press and release.
 * @type {Node | null}
 */
let pressed = null;
/** @type {Map<Element, (Child | Child[])[]>} */
const postponed = new Map();

function release() {
  pressed = null;
  for (const [parent, children] of postponed) fill(parent, ...children);
}

addEventListener("pointerdown", ({ target, button }) => button === 0 && (pressed = /** @type {Node} */ (target)));
for (const ending of ["pointerup", "pointercancel", "blur"]) addEventListener(ending, () => setTimeout(release));

/**
 * Replaces what `parent` holds, unless it would look the same. The focus stays on the element with the same id.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  if (parent.contains(pressed)) return void postponed.set(parent, children);
  postponed.delete(parent);
  const next = [...h("div", {}, ...children).childNodes];
  const old = parent.childNodes;
  if (next.length === old.length && next.every((node, index) => node.isEqualNode(old[index]))) return;
  const focused = parent.contains(document.activeElement) && document.activeElement?.id;
  parent.replaceChildren(...next);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Attributes | string} [attributes]
 */
export function button(label, action, attributes = {}) {
  const element = h("button", attributes, label);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

/** @param {string} id An element of index.html. */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
