// Builds elements. Strings become text nodes, never markup.

import { session } from "../api.js";

// Milliseconds after which a view is loaded again, though nothing is known to have changed.
const FRESH_FOR = 10_000;

const nodes = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

// Leaves alone what would not change, so that focus, selection and screen readers are not disturbed.
export function fill(parent, ...children) {
  const fresh = h("div", {}, children);
  const same = fresh.childNodes.length === parent.childNodes.length
    && [...fresh.childNodes].every((node, at) => node.isEqualNode(parent.childNodes[at]));
  if (same) return;
  const focused = [...parent.querySelectorAll("a, button")].indexOf(document.activeElement);
  parent.replaceChildren(...fresh.childNodes);
  parent.querySelectorAll("a, button")[focused]?.focus({ preventScroll: true });
}

export const card = (attributes, ...children) => h("section", { ...attributes, class: `card ${attributes.class ?? ""}` }, children);
export const empty = (...text) => h("p", { class: "empty" }, text);
export const problem = (error) => h("p", { class: "problem", role: "alert" }, error.message);
export const field = (label, control) => h("label", {}, h("span", {}, label), control);
export const input = (placeholder, attributes) => h("input", { ...attributes, placeholder, spellcheck: "false", autocomplete: "off" });

// A button that a token which can only read cannot use.
export const writing = (attributes, label) => h("button", { ...attributes, "data-writes": true, disabled: session.readOnly }, label);

// Has the console ask for news at once.
export const changed = () => dispatchEvent(new Event("changed"));

export function table(headings, rows) {
  return h("table", {},
    h("thead", {}, h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, at) => h("td", { "data-heading": headings[at] }, cell))))));
}

// One page of the items, and the buttons that lead to the others.
export function pager(all, size, wanted, turnTo) {
  const last = Math.max(0, Math.ceil(all.length / size) - 1);
  const page = Math.max(0, Math.min(wanted, last));
  const items = all.slice(page * size, (page + 1) * size);
  const element = last > 0 && h("p", { class: "moves" },
    h("button", { disabled: page === 0, onclick: () => turnTo(page - 1) }, "Previous"),
    h("span", { class: "faint" }, `${page * size + 1} to ${page * size + items.length} of ${all.length}`),
    h("button", { disabled: page === last, onclick: () => turnTo(page + 1) }, "Next"));
  return { items, element };
}

export function offer(select, names, any) {
  const chosen = select.value;
  fill(select, any && h("option", { value: "" }, any), names.map((name) => h("option", { value: name }, name)));
  if (names.includes(chosen)) select.value = chosen;
}

// Runs `load` when something in `key` is new, when it gave false the last time, or when that was long ago.
export function onChange(load) {
  let [last, loaded] = [null, 0];
  return async (...key) => {
    if (last === (last = key.map(String).join("\n")) && performance.now() < loaded + FRESH_FOR) return;
    if (await load() === false) last = null;
    loaded = performance.now();
  };
}
