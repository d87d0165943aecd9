// What a rule file would have found in the stored events, beside what the installed rules find.

import { h, problem } from "./dom.js";
import { counted, head, moment } from "./words.js";

export function trial({ events, counts, added, lost, conflicts, pending, suspended, stopped }) {
  return [
    h("h2", {}, "Trial ", h("small", {}, `on ${counted(events, "stored event")}${pending ? `; ${pending} pending` : ""}; nothing was saved`)),
    conflicts.map((conflict) => problem(new Error(`Saving will ask first: ${conflict}.`))),
    Object.entries(suspended).map(([name, reason]) =>
      problem(new Error(`${name} ${stopped.includes(name) ? "was suspended" : "set a key aside"}: ${reason}`))),
    h("p", { class: "counts" }, Object.entries(counts).map(([name, count]) => h("span", {}, h("b", {}, count.toLocaleString("en")), name))),
    added.count + lost.count === 0 && h("p", { class: "faint" }, "The installed rules find just the same."),
    listed("added", added),
    listed("lost", lost),
  ];
}

function listed(fate, { count, results }) {
  const rows = results.map(({ chronicle, state, args, time, start, end }) => h("p", {},
    head(chronicle ?? state, args), " ",
    h("span", { class: "faint" }, chronicle ? `at ${moment(time)}` : `from ${moment(start)} ${end == null ? "on" : `to ${moment(end)}`}`)));
  return count > 0 && h("div", { class: fate },
    h("h3", {}, `${counted(count, "result")} would be ${fate}${count > rows.length ? `; the first ${rows.length}` : ""}`),
    h("div", { class: "rows", tabindex: 0 }, rows));
}
