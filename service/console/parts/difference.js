// The lines in which two texts differ.

import { h } from "./dom.js";

// Beyond this many pairs of lines, the middle of one text is shown as replaced by that of the other.
const MOST_PAIRS = 4_000_000;

export function difference(before, after) {
  const [old, fresh] = [before, after].map((text) => text.split(/\r?\n/));
  let first = 0;
  while (first < old.length && old[first] === fresh[first]) first++;
  while (old.length > first && fresh.length > first && old.at(-1) === fresh.at(-1)) [old, fresh].forEach((lines) => lines.pop());
  const [left, right] = [old.slice(first), fresh.slice(first)];
  const common = left.length * right.length <= MOST_PAIRS ? commonLengths(left, right) : null;
  const lines = [];
  for (let [i, j] = [0, 0]; i < left.length || j < right.length;) {
    if (left[i] === right[j]) [i, j] = [i + 1, j + 1];
    else if (j === right.length || (i < left.length && (!common || common[i + 1][j] >= common[i][j + 1]))) {
      lines.push(h("del", {}, h("i", {}, `− ${first + i + 1}`), left[i++]));
    } else lines.push(h("ins", {}, h("i", {}, `+ ${first + j + 1}`), right[j++]));
  }
  return h("pre", { class: "difference", tabindex: 0 }, lines);
}

// For each two places, the length of the longest subsequence that the lines from there on share.
function commonLengths(left, right) {
  const table = Array.from({ length: left.length + 1 }, () => new Uint16Array(right.length + 1));
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) {
      table[i][j] = left[i] === right[j] ? table[i + 1][j + 1] + 1 : Math.max(table[i + 1][j], table[i][j + 1]);
    }
  }
  return table;
}
