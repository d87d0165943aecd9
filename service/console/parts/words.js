// Values, times and durations as text.

import { stringify } from "../api.js";
import { address } from "./address.js";
import { h } from "./dom.js";
import { written } from "./filters.js";

export const text = (value) => (typeof value === "string" ? value : stringify(value));
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A time is a number of time units, or ISO 8601 in UTC.
export const isDated = (time) => typeof time === "string";
export const position = (time) => (isDated(time) ? Date.parse(time) / 1000 : Number(time));
export const moment = (time) => (isDated(time = dated(time)) ? time.replace("T", " ").replace(/(\.\d+)?Z$/, "") : String(time));

const MILLISECONDS = { s: 1e3, ms: 1, us: 1e-3, ns: 1e-6 };
let millisecondsPerUnit = null;

// On a live stream numbers count from 1970, as they do wherever they are mixed with dates.
export function readTimesAs({ history, clock, watermark, time_unit: unit }) {
  millisecondsPerUnit = isDated(watermark) || (!history && clock !== "events") ? MILLISECONDS[unit] : null;
}

// The time as a date, if it stands for one. Made-up times such as 10 do not.
export function dated(time) {
  const date = new Date(Number(time) * millisecondsPerUnit);
  return !isDated(time) && date.getUTCFullYear() >= 2000 ? date.toISOString() : time;
}

export function duration(amount, dated) {
  if (dated && amount > 0 && amount < 1) return `${Number((1000 * amount).toPrecision(2))}\u00a0ms`;
  if (!dated || amount < 60) return `${Number(amount.toPrecision(dated ? 2 : 9))}${dated ? " s" : ""}`;
  const seconds = Math.round(amount);
  const parts = [[86400, Infinity, "d"], [3600, 24, "h"], [60, 60, "min"], [1, 60, "s"]]
    .map(([size, most, name]) => [Math.floor(seconds / size) % most, name]);
  const first = parts.findIndex(([count]) => count);
  return parts.slice(first, first + 2).filter(([count]) => count).map((part) => part.join(" ")).join(" ");
}

export const head = (name, args = []) =>
  h("span", { class: "head" }, h("b", {}, name), args.length > 0 && `[${args.map(text).join(", ")}]`);

export const chips = (values) =>
  h("span", { class: "chips" }, Object.entries(values).map(([name, value]) =>
    h("span", { class: "chip" }, h("i", {}, name), text(value))));

// The service puts names in backquotes. The date is left off times that fall on `day`.
export function sentence(words, day) {
  const short = words.replace(/\b(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d(?:\.\d{1,3})?)\d*Z/g,
    (_, date, clock) => (date === day ? clock : `${date} ${clock}`));
  return short.split(/`([^`]*)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));
}

// Sigma calls it the level.
export function severity({ meta }) {
  const word = meta?.severity ?? meta?.level;
  return word != null && h("span", { class: "badge", "data-severity": String(word).toLowerCase() }, String(word));
}

export const explainAddress = (name, where, at) => address("explain", { name, where, at });
export const explainLink = (name, bindings, at) => explainAddress(name, written(bindings), at);
export const stateLink = ({ state, args, start }) => explainLink(state, Object.fromEntries(args.map((one, at) => [at + 1, one])), start);

// What the service found misspelt in a question that has no answer.
export const hints = ({ notes = [] }) => notes.map((note) => h("p", { class: "empty problem" }, note[0].toUpperCase() + note.slice(1)));
