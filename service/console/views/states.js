// The intervals of states, as bars.

import { get, latest } from "../api.js";
import { address, remember } from "../parts/address.js";
import { card, empty, fill, h, onChange, pager, problem } from "../parts/dom.js";
import { filters, firstInstant, FROM, lastInstant, TO } from "../parts/filters.js";
import { lanes } from "../parts/lanes.js";
import { counted, head, isDated, misnamed, moment, position, stateLink, text } from "../parts/words.js";

const LIMIT = 2000;
const LANES = 100;
const COLOURS = 4;
// For each move, the new range in shares of the old one.
const MOVES = { "Earlier": [-1, 0], "Zoom in": [0.25, 0.75], "Zoom out": [-0.5, 1.5], "Later": [1, 2] };

export function statesView() {
  const bar = filters({ name: ["State", "all", "state-names"], key: ["Key", "p4"], from: FROM, to: TO }, () => {
    page = 0;
    remember("states", bar.values);
    load();
  });
  const chart = card({ "aria-label": "States" });
  let [answer, page, rules] = [null, 0, null];

  const load = latest(
    () => {
      const { name, key, from, to } = bar.values;
      return get("states", { state: name, arg: key, since: firstInstant(from), until: lastInstant(to) || "now", order: "newest", limit: LIMIT });
    },
    (found) => { answer = found; show(); },
    (error) => fill(chart, problem(error)));
  const loadIfNew = onChange(load);

  function turnTo(chosen) {
    page = chosen;
    remember("states", { ...bar.values, page: page || null });
    show();
  }

  function show() {
    const { states, more, until } = answer;
    if (!states.length) {
      const nothing = (rules && misnamed(rules, bar.values.name, "state")) ?? empty("No state has held.");
      return fill(chart, nothing, answer.since != null && moves([answer.since, until]));
    }
    const range = [firstShown(bar.values.from === "now" ? { ...answer, since: null } : answer), until];
    const values = [...new Set(states.map(({ value }) => text(value)))].sort();
    const groups = [...Map.groupBy(states, (one) => text([one.state, one.args]))].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    const pages = pager(groups, LANES, page, turnTo);
    const rows = pages.items.map(([, intervals]) => ({
      label: head(intervals[0].state, intervals[0].args),
      marks: intervals.map((one) => mark(one, until, values.indexOf(text(one.value)) % COLOURS)),
    }));
    const figures = `${counted(states.length, "interval")} from ${moment(range[0])} to ${moment(until)}`;
    fill(chart,
      h("h2", {}, "States ", h("small", {}, figures, more && "; there are more, so go earlier, or name a state or a key")),
      moves(range), lanes(rows, { range, label: "Intervals" }), pages.element);
  }

  function moves([first, last]) {
    const at = (share) => {
      const time = position(first) + share * (position(last) - position(first) || 60);
      return isDated(last) ? new Date(Math.round(time * 1000)).toISOString() : time;
    };
    return h("p", { class: "moves" }, Object.entries(MOVES).map(([name, [from, to]]) =>
      h("a", { href: address("states", { ...bar.values, from: at(from), to: at(to), page: page || null }) }, name)));
  }

  return {
    element: h("div", { class: "stack" }, card({}, bar.element), chart),
    enter(asked) {
      bar.set(asked);
      page = Number(asked.page) || 0;
    },
    refresh(service) {
      rules = service.rules;
      return loadIfNew(service.health.announced, service.health.watermark, service.health.rules_version, location.hash);
    },
  };
}

// Intervals come by their end, the last first. So where some were left out, the picture is whole from the last one's end on.
function firstShown({ states, more, since, until }) {
  const cut = more ? states.at(-1).end : null;
  if (cut != null && position(cut) < position(until)) return cut;
  if (since != null && position(since) < position(until)) return since;
  return states.map((one) => one.start).reduce((one, other) => (position(other) < position(one) ? other : one));
}

function mark(interval, until, colour) {
  const { state, value, start, end, meta } = interval;
  return {
    kind: `held colour-${colour} ${end == null ? "lasting" : ""}`,
    from: start,
    to: end ?? until,
    text: value === true ? null : text(value),
    title: `${state} is ${text(value)} from ${moment(start)} ${end == null ? "on" : `to ${moment(end)}`}${meta?.text ? `: ${meta.text}` : ""}`,
    href: stateLink(interval),
  };
}
