// Forecasts: how probable a recognition or the start of a state is for each open key, when, and why.

import { call, get, latest } from "../api.js";
import { card, empty, field, fill, h, input, problem, table, writing } from "../parts/dom.js";
import { chips, moment } from "../parts/words.js";

function driver({ feature, value, odds }) {
  return h("div", { class: "faint" }, `${odds > 1 ? "▲" : "▼"} ${feature}: ${value ?? "none"}`);
}

export function forecasts(query) {
  const [list, outcome, within] = [h("div", { class: "stack" }), h("div"), input("10min")];
  const button = writing({}, "Train on the stored events");
  const load = latest(() => get("forecasts", query()), show, (error) => fill(list, problem(error)));

  async function train(event) {
    event.preventDefault();
    button.disabled = true;
    try {
      await call("POST", "forecasts/model", { query: { within: within.value.trim() || within.placeholder } });
      fill(outcome);
      await load();
    } catch (error) {
      fill(outcome, problem(error));
    }
    button.disabled = false;
  }

  function show({ forecasts: found, more, within: ahead, reasons }) {
    const rows = found.map(({ chronicle, bindings, probability, interval, drivers }) => [
      [h("b", {}, chronicle), " ", chips(bindings), drivers.map(driver)],
      h("div", { class: "deadline" },
        h("span", {}, `${Math.round(100 * probability)}%`),
        h("progress", { max: 1, value: probability, "aria-label": "Probability" })),
      interval ? [moment(interval[0]), interval[1] !== interval[0] && ` to ${moment(interval[1])}`] : "",
    ]);
    const note = ahead && `within ${ahead}${more ? "; filter to see the less probable" : ""}`;
    fill(list,
      h("h2", {}, "Forecasts ", note && h("small", {}, note)),
      rows.length ? table(["Chronicle", "Probability", "When"], rows) : empty(ahead ? "Nothing to forecast now." : "There is no model yet."),
      ahead && Object.entries(reasons).map(([name, reason]) => h("p", { class: "faint" }, h("b", {}, name), `: ${reason}`)));
  }

  const form = h("form", { class: "bar", onsubmit: train }, field("Forecast within", within), button);
  return { element: card({ "aria-label": "Forecasts", class: "stack" }, list, form, outcome), load };
}
