// Values, times and durations as text.

import { stringify } from "../api.js";
import { h } from "./dom.js";

export const text = (value) => (typeof value === "string" ? value : stringify(value));
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Whether the reason that a rule is past its budget concerns one key, and not the whole rule.
export const isAboutKey = (reason) => reason.startsWith("the key ");

// A time is a number of time units, or ISO 8601 in UTC.
export const isDated = (time) => typeof time === "string";
export const position = (time) => (isDated(time) ? Date.parse(time) / 1000 : Number(time));
export const moment = (time) => (isDated(time) ? time.replace("T", " ").replace(/(\.\d+)?Z$/, "") : String(time));

export function duration(amount, dated) {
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

// The question about one key, as the parameters of the Explain view.
export function explainLink(name, bindings, at) {
  const where = Object.entries(bindings).filter(([, value]) => typeof value !== "object");
  const query = { name, where: where.map(([variable, value]) => `${variable}=${value}`).join(", "), at: at ?? "" };
  return `#explain?${new URLSearchParams(query)}`;
}
