// The intervals of states, as bars.

import { get, latest } from "../api.js";
import { card, empty, field, fill, filters, h, input, offer, onChange, problem } from "../parts/dom.js";
import { lanes } from "../parts/lanes.js";
import { counted, explainLink, head, isDated, moment, position, text } from "../parts/words.js";

const LIMIT = 2000;
const MOST_LANES = 100;
const COLOURS = 4;

export function statesView() {
  const [names, since] = [h("select"), input("as far back as fits")];
  const chart = card({ "aria-label": "States" });
  let watermark = null;

  const load = latest(() => recent({ state: names.value, until: watermark }, since.value), show,
    (error) => fill(chart, problem(error)));
  const loadIfNew = onChange(load);

  function show({ states, more, from }) {
    const values = [...new Set(states.map(({ value }) => text(value)))];
    const groups = [...Map.groupBy(states, (one) => text([one.state, one.args]))].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    const rows = groups.slice(0, MOST_LANES).map(([, intervals]) => ({
      label: head(intervals[0].state, intervals[0].args),
      marks: intervals.map((one) => bar(one, from, watermark, values.indexOf(text(one.value)) % COLOURS)),
    }));
    const cut = [more && `only the first ${LIMIT.toLocaleString("en")}`, groups.length > MOST_LANES && `only ${MOST_LANES} lanes`];
    fill(chart,
      h("h2", {}, "States ", h("small", {}, [counted(states.length, "interval"), ...cut].filter(Boolean).join("; "))),
      rows.length ? lanes(rows, { also: [watermark], label: "Intervals" }) : empty("No state has held."));
  }

  return {
    element: h("div", { class: "stack" }, card({}, filters(load, field("State", names), field("Since", since))), chart),
    refresh({ states, health }) {
      watermark = health.watermark;
      offer(names, states, "All");
      return loadIfNew(health.announced, watermark, states);
    },
  };
}

// The service lists the oldest first, so where there are too many, ask again for a later stretch.
async function recent(query, since) {
  let from = since || null;
  for (let tries = 0; ; tries++) {
    const answer = await get("states", { ...query, since: from, limit: LIMIT });
    if (!answer.more || since || tries === 4) return { ...answer, from: since ? null : from };
    const [first, now] = [position(from ?? answer.states[0].start), position(query.until)];
    const fits = Math.max((position(answer.states.at(-1).start) - first) / 2, (now - first) / 100);
    from = isDated(query.until) ? new Date((now - fits) * 1000).toISOString() : now - fits;
  }
}

function bar({ state, args, value, start, end, meta }, from, watermark, colour) {
  return {
    kind: `held colour-${colour} ${end == null ? "lasting" : ""}`,
    from: from != null && position(start) < position(from) ? null : start,
    to: end ?? watermark,
    text: value === true ? null : text(value),
    title: `${state} is ${text(value)} from ${moment(start)} ${end == null ? "on" : `to ${moment(end)}`}${meta?.text ? `: ${meta.text}` : ""}`,
    href: explainLink(state, Object.fromEntries(args.map((one, at) => [at + 1, one])), start),
  };
}
