// A transparent textarea over a painted copy of its text. So editing, undo and screen readers are the browser's own.

import { h } from "./dom.js";
import { painted, tokenizeSome } from "./highlight.js";

const LINE_HEIGHT = 21; // as in editor.css
// Only the lines in sight and this many on each side are painted, so that typing stays quick in a long file.
const MARGIN = 60;

export function codebox(changed) {
  const copy = h("div", { class: "copy", "aria-hidden": "true" });
  const area = h("textarea", { "aria-label": "Rules", spellcheck: "false", autocapitalize: "off", wrap: "off" });
  const element = h("div", { class: "editor", onscroll: repaint }, h("div", {}, copy, area));
  let [lines, diagnostics] = [[""], []];

  function paint(found = []) {
    [lines, diagnostics] = [area.value.split("\n"), found];
    copy.style.height = `${lines.length * LINE_HEIGHT}px`;
    repaint();
  }

  function repaint() {
    const top = Math.floor(element.scrollTop / LINE_HEIGHT);
    const first = Math.max(0, top - MARGIN);
    const some = tokenizeSome(lines, first, top + Math.ceil(innerHeight / LINE_HEIGHT) + MARGIN);
    copy.replaceChildren(...some.map((tokens, at) => paintedLine(tokens, diagnostics.filter(({ line }) => line === first + at + 1))));
    copy.style.counterReset = `line ${first}`;
    copy.style.setProperty("--above", `${first * LINE_HEIGHT}px`);
    // The longest line may be out of sight, and the textarea must never scroll on its own.
    if (area.scrollWidth > area.clientWidth) copy.style.minWidth = `${area.scrollWidth + LINE_HEIGHT}px`;
  }

  area.addEventListener("input", () => { paint(); changed(); });
  new ResizeObserver(repaint).observe(element);
  return {
    element,
    paint,
    get text() { return area.value; },
    set text(text) {
      [area.value, copy.style.minWidth] = [text, ""];
      paint();
    },
    moveTo(line, column) {
      const offset = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, column - 1);
      area.focus({ preventScroll: true });
      area.setSelectionRange(offset, offset);
      element.scrollTop = line * LINE_HEIGHT - element.clientHeight / 2;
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
