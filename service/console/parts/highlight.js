// Colours the rule language. It only paints: the service decides what is right.

import { h } from "./dom.js";

const WORDS = "chronicle|state|domain|message|attribute|initiated|terminated|during|expires|where|let|and|or|not|in"
  + "|after|through|before|last|per|cooldown|consume|merge|warmup|meta|when|recognized|emit|rare|timepoint|variable"
  + "|private|const|calendar|(?:zone|hours|holidays|except)(?= +[\"'])|for|until|total(?= +while)|while|of|days?(?= +of )|(?<=last +[A-Za-z0-9_]+ +)events?|counted";
const COMMENT = String.raw`(?://|#).*|/\*[^]*?(?:\*/|$)`;
const TEXT = String.raw`"[^"\n]*"?|'[^'\n]*'?`;
const TOKEN = new RegExp([
  `(?<comment>${COMMENT})`,
  `(?<text>${TEXT})`,
  String.raw`(?<variable>\?\??[\p{L}\p{N}_]*)`,
  String.raw`(?<number>\d[\w.]*|oo\b)`,
  String.raw`(?<keyword>(?:${WORDS})(?![\p{L}\p{N}_=\[]))`,
  String.raw`(?<call>[a-z_]+(?=\())`,
  String.raw`[\p{L}\p{N}_]+|\s+|[^]`,
].join("|"), "gu");

// For each line, its tokens as { kind, text, column }.
export function tokenize(source) {
  const lines = [[]];
  let column = 1;
  for (const match of source.matchAll(TOKEN)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    match[0].split("\n").forEach((text, at) => {
      if (at) {
        lines.push([]);
        column = 1;
      }
      if (text) lines.at(-1).push({ kind, text, column });
      column += [...text].length;
    });
  }
  return lines;
}

// The same for only the lines from `first` up to `end`, counted from 0. A comment may have begun above them.
export function tokenizeSome(lines, first, end) {
  const [last] = `${lines.slice(0, first).join("\n")}\n`.match(new RegExp(`${COMMENT}|${TEXT}`, "g"))?.slice(-1) ?? [];
  return tokenize([last?.endsWith("\n") ? "/*" : "", ...lines.slice(first, end)].join("\n")).slice(1);
}

export const painted = ({ kind, text }) => (kind ? h("span", { class: `token-${kind}` }, text) : text);

export const highlighted = (source) => h("code", {}, tokenize(source).flat().map(painted));
