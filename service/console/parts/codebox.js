// A transparent textarea over a painted copy of its text. So editing, undo and screen readers are the browser's own.

import { h } from "./dom.js";
import { painted, tokenize } from "./highlight.js";

export function codebox(changed) {
  const copy = h("div", { class: "copy", "aria-hidden": "true" });
  const area = h("textarea", { "aria-label": "Rules", spellcheck: "false", autocapitalize: "off", wrap: "off" });
  let shown = [];

  // Only the lines that differ are made again, so that typing stays quick in a long file.
  function paint(diagnostics = []) {
    const lines = tokenize(area.value).map((tokens, at) => [tokens, diagnostics.filter(({ line }) => line === at + 1)]);
    const keys = lines.map((line) => JSON.stringify(line));
    let [first, tail] = [0, 0];
    const common = Math.min(keys.length, shown.length);
    while (first < common && keys[first] === shown[first]) first++;
    while (first + tail < common && keys.at(-1 - tail) === shown.at(-1 - tail)) tail++;
    [...copy.children].slice(first, shown.length - tail).forEach((line) => line.remove());
    const next = copy.children[first] ?? null;
    lines.slice(first, keys.length - tail).forEach((line) => copy.insertBefore(paintedLine(...line), next));
    shown = keys;
  }

  area.addEventListener("input", () => { paint(); changed(); });
  return {
    element: h("div", { class: "editor" }, h("div", {}, copy, area)),
    paint,
    get text() { return area.value; },
    set text(text) { area.value = text; paint(); },
    moveTo(line, column) {
      const lines = area.value.split("\n");
      const offset = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, column - 1);
      area.focus({ preventScroll: true });
      area.setSelectionRange(offset, offset);
      copy.children[line - 1]?.scrollIntoView({ block: "nearest" });
    },
  };
}

function paintedLine(tokens, diagnostics) {
  const worst = diagnostics.find(({ severity }) => severity === "error") ?? diagnostics[0];
  const blamed = new Set(diagnostics.map(({ column }) => tokens.findLast((token) => token.column <= column)));
  return h("div", { class: worst?.severity },
    tokens.map((token) => (blamed.has(token) ? h("u", {}, painted(token)) : painted(token))),
    worst && h("em", {}, worst.message));
}
