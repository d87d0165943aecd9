// Open instances: what each has, what it waits for, and how long it still can.

import { get, latest } from "../api.js";
import { remember } from "../parts/address.js";
import { card, empty, fill, h, onChange, problem, table } from "../parts/dom.js";
import { conditions, filters } from "../parts/filters.js";
import { highlighted } from "../parts/highlight.js";
import { chips, counted, duration, explainLink, hints, isDated, moment, position } from "../parts/words.js";
import { forecasts } from "./forecasts.js";

const LIMIT = 200;

export function instancesView() {
  const bar = filters({ name: ["Chronicle", "all", "rule-names"], where: ["Where", "pump=p4"] }, () => {
    remember("instances", bar.values);
    load();
  });
  const query = () => ({ chronicle: bar.values.name, where: conditions(bar.values.where), limit: LIMIT });

  // Each panel is { element, load() }. They stand side by side, and share the filters.
  const panels = [openInstances(query), forecasts(query)];
  const load = async () => !(await Promise.all(panels.map((panel) => panel.load()))).includes(false);
  const loadIfNew = onChange(load);

  return {
    element: h("div", { class: "stack" }, card({}, bar.element), h("div", { class: "beside" }, panels.map((panel) => panel.element))),
    enter: bar.set,
    refresh: ({ health }) => loadIfNew(health.events, health.watermark, health.announced, health.rules_version, location.hash),
  };
}

function openInstances(query) {
  const element = card({ "aria-label": "Open instances" });
  const load = latest(() => get("instances", { ...query(), order: "deadline" }), show, (error) => fill(element, problem(error)));

  function show(answer) {
    const rows = answer.instances.map((instance) => [
      [h("a", { class: "head", href: explainLink(instance.chronicle, instance.bindings) }, h("b", {}, instance.chronicle)), " ", chips(instance.bindings)],
      h("span", { title: instance.events.map((event) => event.type).join(", ") }, counted(instance.events.length, "event")),
      instance.waiting_for.length ? instance.waiting_for.map(({ statement }) => h("p", {}, highlighted(statement))) : "its policy",
      deadline(instance, answer.now),
    ]);
    fill(element,
      h("h2", {}, "Open instances ", h("small", {}, answer.more ? `the ${LIMIT} nearest deadlines; with over 10,000 open, filter to be sure of them` : String(rows.length))),
      rows.length ? table(["Instance", "Has", "Waits on", "Deadline"], rows) : answer.notes ? hints(answer) : empty("No instance is open."));
  }

  return { element, load };
}

function deadline({ deadline: due, waiting_for: waits }, now) {
  if (due == null) return "none";
  if (now == null) return moment(due);
  const left = Math.max(0, position(due) - position(now));
  const opened = Math.min(...waits.map(({ from }) => position(from ?? now)), position(now));
  return h("div", { class: "deadline" },
    h("time", {}, moment(due)),
    h("span", { class: "faint" }, left ? `${duration(left, isDated(due))} left` : "being decided"),
    h("progress", { max: position(due) - opened || 1, value: left, "aria-label": "Time left" }));
}
