// A bar of filters, and what users type into them.

import { field, h, input } from "./dom.js";

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const NAME = String.raw`(?:\??[\p{L}\p{N}_.@-]+|${QUOTED})`;
const CONDITION = new RegExp(String.raw`(${NAME})\s*[=:]\s*(${QUOTED}|.*?)\s*(?:[,\s]\s*(?=${NAME}\s*=)|,?$)`, "guy");
const DATE = /^(\d{4}-\d\d-\d\d)(?:(?:T| +)(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) *(Z|[+-]\d\d(?::?\d\d)?|UTC)?)?$/i;
// A number, or a time counted from now. The service knows the units.
const UNDATED = /^(?:now|(?:now *)?-? *[\d.]+(?:e[+-]?\d+)? *[a-z]*(?: ago)?)$/;

export const FROM = ["From (UTC)", "1h, or a time"];
export const TO = ["To (UTC)", "now"];

// `fields` gives each filter's label, its placeholder, and perhaps the id of a list of names to suggest.
// `values` are those in force: what is still being typed does not count.
export function filters(fields, act, ...buttons) {
  const inputs = Object.entries(fields).map(([name, [, placeholder, list]]) => input(placeholder, { name, list }));
  const values = {};

  function set(given) {
    for (const one of inputs) values[one.name] = one.value = String(given[one.name] ?? "").trim();
  }

  function apply(event) {
    event.preventDefault();
    const before = JSON.stringify(values);
    set(Object.fromEntries(inputs.map((one) => [one.name, one.value])));
    if (JSON.stringify(values) !== before || event.submitter?.hidden === false) act();
  }

  set({});
  const labelled = inputs.map((one) => field(fields[one.name][0], one));
  const element = h("form", { class: "bar", onsubmit: apply, onchange: apply }, labelled, buttons, h("button", { hidden: true }));
  return { element, values, set };
}

// `user=ann, host="db, 1"` as the API's `where` parameters.
export function conditions(text) {
  const found = [...text.matchAll(CONDITION)];
  if (text && !found.length) {
    throw new Error(`Write NAME=VALUE, as in ${/[=<>]/.test(text) ? 'pump=p4, or with quotes, as in "Pump name"=p4' : `pump=${text}`}`);
  }
  return found.map(([, name, value]) => `${unquoted(name)}:${unquoted(value)}`);
}

function unquoted(value) {
  try {
    return value.startsWith('"') ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

// The text that `conditions` reads as these values. Lists and objects cannot be asked for.
export const written = (values) => Object.entries(values)
  .filter(([, value]) => typeof value !== "object")
  .map(([name, value]) => `${name}=${/^[^\s,="]+$/.test(value) ? value : JSON.stringify(value)}`)
  .join(", ");

// A date with no offset is in UTC, like those that are shown, whatever the service's zone.
export const firstInstant = (text) => completed(text, "00:00:00");

// The end of a range takes in all of its last day, minute or second, so a time that is shown finds its own row.
export const lastInstant = (text) => completed(text, "23:59:59.999999999");

function completed(text, rest) {
  if (!text || UNDATED.test(text)) return text;
  const [, day, hour, minutes, zone = "Z"] = text.match(DATE) ?? [];
  // The service reads more formats, but in its own zone.
  if (!day) throw new Error(`Cannot read '${text}' as a time; write 2026-03-01 08:00, a number, now, or 15min for so long ago`);
  const clock = hour ? hour.padStart(2, "0") + minutes : "";
  return `${day}T${clock}${rest.slice(clock.length)}${/\d/.test(zone) ? zone : "Z"}`;
}
