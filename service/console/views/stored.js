// A search of the stored events.

import { get, latest } from "../api.js";
import { address, remember } from "../parts/address.js";
import { card, empty, fill, h, onChange, problem, table } from "../parts/dom.js";
import { conditions, filters, firstInstant, FROM, lastInstant, TO } from "../parts/filters.js";
import { chips, moment } from "../parts/words.js";

const PAGE = 50;

export function storedEvents() {
  const fields = { type: ["Type", "any"], where: ["Where", "pump=p4"], text: ["Text", "anywhere"], from: FROM, to: TO };
  const bar = filters(fields, () => {
    before = null;
    remember("events", bar.values);
    load();
  });
  const list = h("div");
  let before = null;

  const load = latest(
    () => {
      const { type, where, text, from, to } = bar.values;
      return get("events", { type, text, before, where: conditions(where), since: firstInstant(from), until: lastInstant(to), limit: PAGE });
    },
    show,
    (error) => fill(list, problem(error)));
  const loadIfNew = onChange(load);

  function show({ events, next }) {
    const rows = events.map(({ seq, time, type, retracted, event: { type: _, time: __, ...others } }) => [
      String(seq),
      h("time", {}, moment(time)),
      [h("b", {}, type), " ", retracted && [h("span", { class: "badge off" }, "retracted"), " "], chips(others)],
    ]);
    fill(list,
      rows.length ? table(["Seq", "Time", "Event"], rows) : empty(next ? "None among the events searched so far." : "No stored event matches."),
      h("p", { class: "moves" },
        before && h("a", { href: address("events", bar.values) }, "Newest"),
        next && h("a", { href: address("events", { ...bar.values, before: next }) }, "Search older ones")));
  }

  return {
    element: card({ class: "stack", "aria-label": "Stored events" }, h("h2", {}, "Stored events"), bar.element, list),
    enter(asked) {
      bar.set(asked);
      before = asked.before;
    },
    refresh: ({ health }) => loadIfNew(before ?? health.events, location.hash),
  };
}
