// The newest recognitions, and the evidence for the one that is chosen.

import { conditions, get, latest, stringify } from "../api.js";
import { account } from "../parts/account.js";
import { card, empty, field, fill, filters, h, input, offer, onChange, problem } from "../parts/dom.js";
import { chips, head, moment } from "../parts/words.js";

const PAGE = 100;
const STEPS = { ArrowDown: 1, ArrowUp: -1, Home: -Infinity, End: Infinity };

export function recognitionsView() {
  const [names, where, until] = [h("select"), input("pump=p4"), input("now")];
  const list = h("div", { class: "list", role: "listbox", "aria-label": "Recognitions", tabindex: 0, onkeydown });
  const foot = h("div", { class: "foot" });
  const detail = card({ class: "evidence", "aria-label": "Evidence", tabindex: 0 });
  const more = h("button", { onclick: () => { limit = Math.min(10000, limit + PAGE); load(); } }, "Show older ones");
  let [records, limit, chosen, hasRules] = [[], PAGE, null, true];

  const load = latest(
    () => get("recognitions", {
      chronicle: names.value, where: conditions(where.value), until: until.value, order: "newest", limit,
    }),
    (answer) => {
      records = answer.recognitions;
      foot.replaceChildren(answer.next ? more : records.length ? "" : nothing());
      chosen || !records.length ? showList() : choose(records[0]);
    },
    (error) => { records = []; showList(); foot.replaceChildren(problem(error)); });
  const loadIfNew = onChange(load);

  const explain = latest(accountOf, (found, record) => showEvidence(record, found),
    (error, record) => showEvidence(record, null, error));

  function nothing() {
    if (!hasRules) return empty("There are no rules yet. ", h("a", { href: "#rules" }, "Write one"), ".");
    const link = `#explain?${new URLSearchParams({ name: names.value, where: where.value })}`;
    return empty("Nothing recognized. ", h("a", { href: "#events" }, "Send an event"), ", or ", h("a", { href: link }, "ask why not"), ".");
  }

  function showList() {
    const rows = new Map([...list.children].map((row) => [row.id, row]));
    list.replaceChildren(...records.map((record) => rows.get(`r${record.id}`) ?? listed(record, () => tapped(record))));
    for (const row of list.children) row.ariaSelected = row.id === `r${chosen?.id}`;
    list.setAttribute("aria-activedescendant", chosen ? `r${chosen.id}` : "");
  }

  function choose(record) {
    chosen = record;
    showList();
    detail.replaceChildren(title(record), empty("Looking for the evidence…"));
    explain(record);
  }

  // In one column the evidence is below the list, out of sight.
  function tapped(record) {
    choose(record);
    if (detail.getBoundingClientRect().left < list.getBoundingClientRect().right) detail.scrollIntoView();
  }

  function showEvidence(record, found, error) {
    const why = error?.message ?? "the rule has changed, or the events are no longer all stored";
    fill(detail, title(record),
      found ? account(found) : [
        h("p", { class: "faint" }, `The statements cannot be shown: ${why}. These are the events that it took.`),
        record.events.map((event) => h("p", {}, chips(event))),
      ],
      h("details", {}, h("summary", {}, "The record"), h("pre", {}, stringify(record, 2))));
  }

  function onkeydown(event) {
    if (!(event.key in STEPS) || !records.length) return;
    event.preventDefault();
    const at = records.findIndex(({ id }) => id === chosen?.id) + STEPS[event.key];
    choose(records[Math.max(0, Math.min(records.length - 1, at))]);
    list.querySelector("[aria-selected=true]").scrollIntoView({ block: "nearest" });
  }

  function filter() {
    [limit, chosen] = [PAGE, null];
    detail.replaceChildren(empty("Choose a recognition to see its timeline and evidence."));
    load();
  }

  detail.append(empty("Choose a recognition to see its timeline and evidence."));
  const bar = filters(filter, field("Chronicle", names), field("Where", where), field("Up to", until));
  return {
    element: h("div", { class: "split narrow-first" }, card({ class: "column" }, bar, h("div", { class: "scroll" }, list, foot)), detail),
    refresh({ chronicles, health }) {
      hasRules = chronicles.length > 0;
      offer(names, chronicles, "All");
      return loadIfNew(health.announced, hasRules);
    },
  };
}

function listed(record, onclick) {
  return h("div", { id: `r${record.id}`, role: "option", onclick },
    h("p", {}, head(record.chronicle, record.args), severity(record)),
    h("p", { class: "faint" }, h("time", {}, moment(record.time)), h("span", {}, String(record.meta?.text ?? ""))));
}

const severity = ({ meta }) => meta?.severity != null
  && h("span", { class: "badge", "data-severity": String(meta.severity).toLowerCase() }, String(meta.severity));

function title(record) {
  return h("div", { class: "title" },
    h("h2", {}, head(record.chronicle, record.args), severity(record)),
    h("time", { class: "faint" }, moment(record.time)),
    record.meta?.text && h("p", {}, String(record.meta.text)),
    h("p", {}, chips(record.bindings), record.probability != null && ` with probability ${Number(record.probability.toPrecision(3))}`));
}

async function accountOf(record) {
  const simple = Object.entries(record.bindings).filter(([, value]) => typeof value !== "object");
  const where = simple.map(([name, value]) => `${name}:${value}`).filter((text) => text.length < 200).slice(0, 20);
  const { results } = await get("explain", { chronicle: record.chronicle, where, at: record.time, limit: 20 });
  const taken = (one) => one.statements.flatMap((row) => row.events).filter(({ role }) => role === "taken");
  const events = stringify(record.events);
  const alike = results.filter((one) => one.time === record.time && one.start === record.start);
  return alike.find((one) => stringify(taken(one).map(({ event }) => event)) === events) ?? (record.merged ? alike[0] : null);
}
