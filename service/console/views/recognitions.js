// The newest recognitions, and the evidence for the one that is chosen.

import { get, latest, stringify } from "../api.js";
import { account, explanation } from "../parts/account.js";
import { remember } from "../parts/address.js";
import { card, empty, fill, h, problem } from "../parts/dom.js";
import { conditions, filters, firstInstant, FROM, lastInstant, TO } from "../parts/filters.js";
import { chips, explainAddress, head, hints, misnamed, moment, severity, textOf } from "../parts/words.js";

const PAGE = 100;
const STEPS = { ArrowDown: 1, ArrowUp: -1, Home: -Infinity, End: Infinity };

export function recognitionsView() {
  const bar = filters({ name: ["Chronicle", "all", "chronicle-names"], where: ["Where", "pump=p4"], from: FROM, to: TO }, filter);
  const list = h("div", { class: "list", role: "listbox", "aria-label": "Recognitions", tabindex: 0, onkeydown });
  const foot = h("div", { class: "foot" });
  const detail = card({ class: "evidence", "aria-label": "Evidence", tabindex: 0 });
  const more = h("button", { onclick: () => { limit = Math.min(10000, limit + PAGE); load(); } }, "Show older ones");
  // `seq` is that of the chosen recognition, and `shown` names the version of it whose evidence is there.
  let [records, limit, seq, shown, rules] = [[], PAGE, null, null, null];

  const load = latest(
    async () => {
      const { name, where, from, to } = bar.values;
      const query = { chronicle: name, where: conditions(where), since: firstInstant(from), until: lastInstant(to) };
      const answer = await get("recognitions", { ...query, retracted: true, order: "newest", limit });
      const asked = seq;
      return { answer, asked, chosen: asked && (answer.recognitions.find((one) => one.seq === asked) ?? await bySeq(asked)) };
    },
    ({ answer, asked, chosen }) => {
      records = answer.recognitions;
      fill(foot, !answer.next && !records.length && nothing(answer));
      if (answer.next) foot.append(more);
      if (asked === seq && (chosen || (!seq && records.length))) return choose(chosen || records[0]);
      if (asked === seq) prompt(seq ? "This recognition has been deleted." : undefined);
      showList();
    },
    (error) => { records = []; showList(); fill(foot, problem(error)); });

  const explain = latest(evidenceFor, (content, record) => showEvidence(record, content), (error, record) => {
    if (error.isPassing) shown = null;
    showEvidence(record, eventsOf(record, error.message));
  });

  function nothing(answer) {
    if (rules && !rules.some((rule) => rule.kind === "chronicle")) return empty("There is no chronicle yet. ", h("a", { href: "#editor" }, "Write one"), ".");
    if (answer.notes) return hints(answer);
    const link = explainAddress(bar.values.name, bar.values.where);
    return (rules && misnamed(rules, bar.values.name, "chronicle"))
      ?? empty("Nothing recognized. ", h("a", { href: "#events" }, "Send an event"), ", or ", h("a", { href: link }, "ask why not"), ".");
  }

  function showList() {
    const rows = new Map([...list.children].map((row) => [row.id, row]));
    const fresh = records.map((record) => rows.get(rowId(record)) ?? listed(record, () => tapped(record)));
    if (fresh.length !== rows.size || fresh.some((row, at) => row !== list.children[at])) list.replaceChildren(...fresh);
    fresh.forEach((row, at) => { row.ariaSelected = records[at].seq === seq; });
    list.setAttribute("aria-activedescendant", list.querySelector("[aria-selected=true]")?.id ?? "");
  }

  function choose(record) {
    seq = record.seq;
    showList();
    remember("recognitions", { ...bar.values, seq });
    if (shown === (shown = rowId(record))) return;
    detail.replaceChildren(title(record), empty("Looking for the evidence…"));
    explain(record);
  }

  // In one column the evidence is below the list, out of sight.
  function tapped(record) {
    choose(record);
    if (detail.getBoundingClientRect().left < list.getBoundingClientRect().right) detail.scrollIntoView();
  }

  function showEvidence(record, content) {
    if (record.seq !== seq) return;
    fill(detail, title(record), content, h("details", {}, h("summary", {}, "The record"), h("pre", {}, stringify(record, 2))));
  }

  function prompt(words = "Choose a recognition to see its timeline and evidence.") {
    shown = null;
    fill(detail, empty(words));
  }

  function onkeydown(event) {
    if (!(event.key in STEPS) || !records.length) return;
    event.preventDefault();
    const at = records.findIndex((one) => one.seq === seq) + STEPS[event.key];
    choose(records[Math.max(0, Math.min(records.length - 1, at))]);
    list.querySelector("[aria-selected=true]").scrollIntoView({ block: "nearest" });
  }

  function filter() {
    [limit, seq] = [PAGE, null];
    remember("recognitions", bar.values);
    prompt();
    load();
  }

  return {
    element: h("div", { class: "split narrow-first" }, card({ class: "column" }, bar.element, h("div", { class: "scroll" }, list, foot)), detail),
    enter(asked) {
      bar.set(asked);
      seq = Number(asked.seq) || null;
      prompt();
    },
    refresh(service) {
      rules = service.rules;
      return load();
    },
  };
}

async function bySeq(seq) {
  const { recognitions } = await get("recognitions", { after: seq - 1, retracted: true, limit: 1 });
  return recognitions.find((one) => one.seq === seq);
}

const rowId = ({ seq, retracted }) => `${retracted ? "withdrawn" : "standing"}-${seq}`;
const badge = (record) => (record.retracted ? h("span", { class: "badge off" }, "withdrawn") : severity(record));

function listed(record, onclick) {
  return h("div", { id: rowId(record), role: "option", class: record.retracted && "withdrawn", onclick },
    h("p", {}, head(record.chronicle, record.args), badge(record)),
    h("p", { class: "faint" }, h("time", {}, moment(record.time)), h("span", {}, textOf(record))));
}

function title(record) {
  return h("div", { class: "title" },
    h("h2", {}, head(record.chronicle, record.args), badge(record)),
    h("time", { class: "faint" }, moment(record.time)),
    textOf(record) && h("p", {}, textOf(record)),
    h("p", {}, chips(record.bindings), record.probability != null && ` with probability ${Number(record.probability.toPrecision(3))}`));
}

async function evidenceFor(record) {
  // Values that a late event may have changed would hide the miss that shows the cause.
  const isKey = (value) => !record.retracted || record.args.includes(value);
  const simple = Object.entries(record.bindings).filter(([, value]) => typeof value !== "object" && isKey(value));
  const where = simple.map(([name, value]) => `${name}:${value}`).filter((text) => text.length < 200).slice(0, 20);
  const answer = await get("explain", { chronicle: record.chronicle, where, at: record.time, limit: record.retracted ? 1 : 20 });
  if (record.retracted) {
    return [
      h("p", { class: "outdated" }, "Withdrawn: an event came late or was taken back, and this no longer held. As things stand now:"),
      explanation(answer),
      eventsOf(record),
    ];
  }
  const taken = (one) => one.statements.flatMap((row) => row.events).filter(({ role }) => role === "taken").map(({ event }) => event);
  const alike = answer.results.filter((one) => one.time === record.time && one.start === record.start);
  const found = alike.find((one) => gist(taken(one)) === gist(record.events)) ?? (record.merged ? alike[0] : null);
  return found ? account(found) : eventsOf(record, "the rule has changed, or the events are no longer all stored");
}

// The same for the same events, in whichever order they and their fields come, and with or without empty fields.
const gist = (events) => events.map((event) => stringify(ordered(event))).sort().join();

function ordered(value) {
  if (value === null || typeof value !== "object") return value;
  const fields = Object.entries(value).filter(([, one]) => one !== null).map(([name, one]) => [name, ordered(one)]);
  return fields.sort(([one], [other]) => (one < other ? -1 : 1));
}

const eventsOf = (record, why) => [
  h("p", { class: "faint" }, why && `The statements cannot be shown: ${why}. `, "These are the events that it took."),
  record.events.map((event) => h("p", {}, chips(event))),
];
