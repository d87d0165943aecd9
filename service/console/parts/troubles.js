// What keeps results from being right, or from getting out.

import { plainly } from "../api.js";
import { address } from "./address.js";
import { h } from "./dom.js";
import { moment, text } from "./words.js";

const KEYS_SHOWN = 5;
const KEY_LENGTH_SHOWN = 60;

// A paragraph for each problem that the service's health names.
export function troubles({ suspended = {}, stopped = [], set_aside: aside = [], problems = [] }) {
  return [
    ...Object.entries(suspended).map(([name, reason]) =>
      overBudget(name, reason, stopped.includes(name), aside.filter((one) => one.chronicle === name))),
    ...problems.filter((problem) => !Object.values(suspended).some((reason) => problem.endsWith(reason)))
      .map((problem) => h("p", { class: "mild" }, h("b", {}, "Degraded: "), plainly(problem), ".")),
  ];
}

function overBudget(name, reason, isStopped, aside) {
  const edit = h("a", { href: address("editor", { name }) }, "Edit it");
  if (isStopped) return h("p", {}, h("b", {}, `${name} is suspended: `), reason, ". ", edit);
  const keys = aside.slice(0, KEYS_SHOWN).map(({ key, until }) => {
    const whole = text(key);
    const shown = whole.length > KEY_LENGTH_SHOWN ? `${whole.slice(0, KEY_LENGTH_SHOWN)}…` : whole;
    return until === null ? shown : `${shown} until ${moment(until)}`;
  });
  if (aside.length > KEYS_SHOWN) keys.push("and more");
  return h("p", {}, h("b", {}, `${name} has set aside ${aside.length === 1 ? "a key" : "keys"}: `), reason, ". ",
    keys.length > 0 && `It ignores ${keys.join(", ")}. `, "Its other keys go on. ", edit);
}
