// Builds elements. Strings become text nodes, never markup.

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
  const focused = [...parent.querySelectorAll("a")].indexOf(document.activeElement);
  parent.replaceChildren(...fresh.childNodes);
  parent.querySelectorAll("a")[focused]?.focus({ preventScroll: true });
}

export const card = (attributes, ...children) => h("section", { ...attributes, class: `card ${attributes.class ?? ""}` }, children);
export const empty = (...text) => h("p", { class: "empty" }, text);
export const problem = (error) => h("p", { class: "problem", role: "alert" }, error.message);
export const field = (label, control) => h("label", {}, h("span", {}, label), control);
export const input = (placeholder) => h("input", { placeholder, spellcheck: "false", autocomplete: "off" });

export function table(headings, rows) {
  return h("table", {},
    h("thead", {}, h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, at) => h("td", { "data-heading": headings[at] }, cell))))));
}

// A form that acts on Enter, and when one of its fields has changed.
export function filters(act, ...children) {
  const onsubmit = (event) => { event.preventDefault(); act(); };
  return h("form", { class: "bar", onsubmit, onchange: () => act() }, children, h("button", { hidden: true }));
}

export function offer(select, names, any) {
  const chosen = select.value;
  fill(select, any && h("option", { value: "" }, any), names.map((name) => h("option", { value: name }, name)));
  if (names.includes(chosen)) select.value = chosen;
}

// Runs `load` only when something in `key` is new.
export function onChange(load) {
  let last;
  return async (...key) => {
    if (last === (last = key.map(String).join("\n"))) return;
    await load();
  };
}
