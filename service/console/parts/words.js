// Values, times and durations as text.

import { stringify } from "../api.js";
import { address } from "./address.js";
import { empty, h } from "./dom.js";
import { written } from "./filters.js";

export const text = (value) => (typeof value === "string" ? value : stringify(value));
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A time is a number of time units, or ISO 8601 in UTC.
export const isDated = (time) => typeof dated(time) === "string";
export const position = (time) => (isDated(time) ? Date.parse(dated(time)) / 1000 : Number(time));
export const moment = (time) => (isDated(time) ? dated(time).replace("T", " ").replace(/(\.\d+)?Z$/, "") : String(time));

const MILLISECONDS = { s: 1e3, ms: 1, us: 1e-3, ns: 1e-6 };
let millisecondsPerUnit = null;

// On a live stream numbers count from 1970, as they do wherever they are mixed with dates.
export function readTimesAs({ history, clock, watermark, time_unit: unit }) {
  millisecondsPerUnit = typeof watermark === "string" || (!history && clock !== "events") ? MILLISECONDS[unit] : null;
}

// The time as a date, if it stands for one. Made-up times such as 10 do not.
export function dated(time) {
  const date = new Date(Number(time) * millisecondsPerUnit);
  return typeof time !== "string" && date.getUTCFullYear() >= 2000 ? date.toISOString() : time;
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

const NUMBERED_TIME = /(?<=\b(?:at|from|until|since|before|after|between|\d to|\d and) )\d{9,}(?:\.\d+)?\b/g;
const DATED_TIME = /\b(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d(?:\.\d{1,3})?)\d*Z/g;

// The service's words, with their times as they are shown elsewhere. The date is left off those that fall on `day`.
export const withMoments = (words, day) => words
  .replace(NUMBERED_TIME, (number) => (isDated(Number(number)) ? dated(Number(number)).replace(".000Z", "Z") : number))
  .replace(DATED_TIME, (_, date, clock) => (date === day ? clock : `${date} ${clock}`));

// The service puts names in backquotes.
export const sentence = (words, day) => withMoments(words, day).split(/`([^`]*)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

// Sigma calls these the level and the title.
export const severityOf = ({ meta }) => meta?.severity ?? meta?.level;
export const textOf = ({ meta }) => String(meta?.text ?? meta?.title ?? "");

export function severity(one) {
  const word = severityOf(one);
  return word != null && h("span", { class: "badge", "data-severity": String(word).toLowerCase() }, String(word));
}

export const explainAddress = (name, where, at) => address("explain", { name, where, at });
export const explainLink = (name, bindings, at) => explainAddress(name, written(bindings), at);
export const stateLink = ({ state, args, start }) => explainLink(state, Object.fromEntries(args.map((one, at) => [at + 1, one])), start);

// Why a view of one `kind` of rule has nothing under this name, if the name is the cause.
export function misnamed(rules, name, kind) {
  const rule = rules.find((one) => one.name === name);
  if (!name || (rule?.kind === kind && !rule.private)) return null;
  if (!rule) return hints({ notes: [`there is no ${kind} '${name}'`] });
  if (rule.private) return empty(`${name} is private, so it announces nothing. `, h("a", { href: explainAddress(name) }, "Explain it"));
  const view = rule.kind === "state" ? "states" : "recognitions";
  return empty(`${name} is a ${rule.kind}. `, h("a", { href: address(view, { name }) }, `See its ${rule.kind === "state" ? "intervals" : view}`));
}

// What the service found misspelt in a question that has no answer.
export const hints = ({ notes = [] }) => notes.map((note) => h("p", { class: "empty problem" }, note[0].toUpperCase() + note.slice(1)));
