// Colours the rule language. It only paints: the service decides what is right.

import { h } from "./dom.js";

const WORDS = "chronicle|state|domain|message|attribute|initiated|terminated|during|expires|where|let|and|or|not|in"
  + "|after|through|before|last|per|cooldown|consume|merge|warmup|meta|when|recognized|emit|rare|timepoint|variable"
  + "|private|const|calendar|(?:zone|hours|holidays|except)(?= +[\"'])|for|until|total(?= +while)|while|of|days?(?= +of )|(?<=last +[A-Za-z0-9_]+ +)events?|counted";
const TOKEN = new RegExp([
  String.raw`(?<comment>(?://|#).*|/\*[^]*?(?:\*/|$))`,
  String.raw`(?<text>"[^"\n]*"?|'[^'\n]*'?)`,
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

export const painted = ({ kind, text }) => (kind ? h("span", { class: `token-${kind}` }, text) : text);

export const highlighted = (source) => h("code", {}, tokenize(source).flat().map(painted));
