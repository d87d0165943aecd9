// An explanation: for each recognition or miss, its timeline and how each statement fared.

import { h } from "./dom.js";
import { highlighted } from "./highlight.js";
import { lanes } from "./lanes.js";
import { isDated, moment, sentence, withMoments } from "./words.js";

const SIGNS = { met: "✓", failed: "✕", waiting: "…", untried: "–" };

export function explanation({ summary, results, misses, notes }) {
  return [
    h("p", { class: "verdict" }, sentence(summary)),
    [...results, ...misses].map((one) =>
      h("article", { class: `account ${one.outcome}` }, h("h3", {}, sentence(one.summary)), account(one))),
    notes.map((note) => h("p", { class: "faint" }, sentence(`Note: ${note}`))),
  ];
}

export function account(one) {
  const day = isDated(one.time) ? moment(one.time).slice(0, 10) : null;
  return [timeline(one), h("ol", { class: "statements" }, one.statements.map((row) => statement(row, day)))];
}

function timeline({ outcome, start, time, statements }) {
  const rows = statements.filter((row) => row.events.length || row.window).map((row) => ({
    label: [h("i", {}, String(row.line)), row.events[0]?.type ?? subject(row.statement)],
    marks: [
      ...(row.window ? [{ kind: windowKind(row), from: row.window[0], to: row.window[1], title: row.statement }] : []),
      ...row.events.map(({ role, time: from, text }) => ({ kind: role, from, title: withMoments(text).replaceAll("`", "") })),
    ],
  }));
  if (outcome === "held") {
    rows.push({ label: "held", marks: [{ kind: "held", from: start, to: time, title: "held" }] });
  } else if (outcome === "recognized") {
    const title = `recognized at ${moment(time)}`;
    rows.push({ label: [h("i"), "recognized"], marks: [{ kind: "story", from: start, to: time, title }, { kind: "found", from: time, title }] });
  }
  return lanes(rows);
}

// The type that a statement is about: the first name after a bracket or comma that is no variable or limit.
function subject(statement) {
  const name = statement.match(/[(,]\s*(?!oo\b)("[^"]*"|\*|[\p{L}_][\p{L}\p{N}_.]*)/u)?.[1] ?? statement;
  return (statement.startsWith("noevent") ? "no " : "") + name.replaceAll('"', "");
}

const windowKind = ({ statement }) =>
  `window ${statement.startsWith("noevent") ? "absence" : statement.startsWith("hold") ? "steady" : ""}`;

function statement({ line, statement: source, status, detail, events, because }, day) {
  return h("li", { class: status },
    h("span", { class: "sign", role: "img", "aria-label": status }, SIGNS[status]),
    h("span", { class: "line" }, String(line)),
    h("div", {},
      highlighted(source),
      detail && h("p", { class: "detail" }, sentence(detail, day)),
      events.map(({ role, text }) => h("p", { class: role }, role === "near" && h("b", {}, "nearly: "), sentence(text, day))),
      because.map((below) => h("blockquote", {}, explanation(below)))));
}
