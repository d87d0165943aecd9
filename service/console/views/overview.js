// Is all well? The alarms that are raised, and how the sources, routes and rules are doing.

import { call, get, latest } from "../api.js";
import { address } from "../parts/address.js";
import { card, changed, empty, fill, h, onChange, problem, table, writing } from "../parts/dom.js";
import { troubles } from "../parts/troubles.js";
import { isUnfed, typesSent } from "../parts/types.js";
import { counted, duration, head, isDated, moment, position, severity, severityOf, stateLink, text, textOf } from "../parts/words.js";
import { sourceList } from "./sources.js";

const ALARMS_ASKED = 1000;
const ALARMS_SHOWN = 50;
const NAMES_AT_ONCE = 100;
const OTHERS_SHOWN = 10;
const RECENT_SHOWN = 10;
const RECENT = "1h";
const LATELY = "in the last hour";
const SEVERITIES = ["informational", "info", "low", "medium", "warning", "high", "error", "critical"];

export function overviewView() {
  const verdict = card({ class: "summary", role: "status", "aria-label": "Summary" }, empty("Asking the service…"));
  const [alarms, routes, costs] = ["Alarms", "Routes", "Costliest rules"].map((name) => card({ "aria-label": name }));
  const sources = sourceList((all) => { sent = typesSent(all); });
  const refusal = h("div");
  let [service, found, sent] = [null, null, null];

  const loadAlarms = onChange(latest(
    () => askForAlarms(service.rules),
    (answers) => {
      const { raised, holding, severe, minor } = (found = answers);
      const isQuiet = !raised.states.length && !severe.recognitions.length;
      fill(alarms, alarmList(raised), isQuiet && empty("No alarm is raised."), recentList(severe, minor), otherStates(holding));
    },
    (error) => {
      found = null;
      fill(alarms, problem(error));
    }));
  const loadRoutes = latest(() => get("webhooks"), showRoutes, (error) => fill(routes, problem(error)));
  const loadCosts = onChange(latest(() => get("usage", { limit: 5 }), (usage) => fill(costs, costList(usage)),
    (error) => fill(costs, problem(error))));

  function showRoutes({ webhooks }) {
    const rows = webhooks.map(({ name, host, status, reason, backlog, refused }) => [
      [h("b", {}, name), " ", h("span", { class: "faint" }, host)],
      h("span", { class: status === "ok" ? "fine" : "problem", title: reason }, status),
      [backlog.toLocaleString("en"), refused > 0 && `; ${refused.toLocaleString("en")} refused`],
      status !== "ok" && writing({ onclick: () => resume(name) }, "Try now"),
    ]);
    fill(routes, h("h2", {}, "Routes"),
      rows.length ? table(["Route", "Status", "Waiting", ""], rows) : empty("There is no route, so alerts are sent to nobody."));
  }

  const resume = (name) => call("POST", `webhooks/${encodeURIComponent(name)}/resume`)
    .then(() => fill(refusal), (error) => fill(refusal, problem(error))).then(changed);

  function showVerdict() {
    const problems = troubles(service.health);
    const { raised, holding, severe, minor } = found ?? {};
    const urgent = !found ? [] : [
      raised.states.length > 0 && `${amount(raised.states, raised.more, "alarm")} ${raised.states.length === 1 ? "is" : "are"} raised`,
      severe.recognitions.length > 0 && `${amount(severe.recognitions, severe.next, "serious recognition")} ${LATELY}`,
    ].filter(Boolean);
    const faults = [
      !found && "The alarms cannot be read",
      problems.length > 0 && `${counted(problems.length, "problem")} ${problems.length === 1 ? "needs" : "need"} attention`,
      service.unseen.length > 0 && "Events were rejected",
    ].filter(Boolean);
    // A state without `meta` may say that a door is shut, or that it is on fire. Only the operator knows.
    const others = !found ? [] : [
      holding.states.length > 0 && `${amount(holding.states, holding.more, "other state").toLowerCase()} ${holding.states.length === 1 ? "holds" : "hold"}`,
      minor.recognitions.length > 0 && `something was recognized ${LATELY}`,
    ].filter(Boolean);
    const calm = others.length ? `No alarm is raised, but ${others.join(" and ")}` : "All is well";
    const off = service.rules.filter((rule) => rule.off).length;
    const unfed = service.rules.filter((rule) => isUnfed(rule, sent)).length;
    verdict.dataset.tone = urgent.length ? "raised" : faults.length ? "degraded" : others.length ? "neutral" : "well";
    fill(verdict,
      h("h2", {}, [...urgent, ...faults].join(" · ") || (service.rules.length ? calm : "There are no rules yet")),
      h("p", { class: "faint" },
        service.rules.length ? h("a", { href: "#rules" }, counted(service.rules.length, "rule")) : h("a", { href: "#editor" }, "Write one"),
        off > 0 && [", ", h("a", { href: address("rules", { meta: "off=true" }) }, `${off.toLocaleString("en")} switched off`)],
        unfed > 0 && [", ", h("a", { href: address("rules", { meta: "unfed=true" }) }, `${unfed.toLocaleString("en")} with no event of their types`)]),
      h("div", { class: "troubles" }, problems));
  }

  return {
    element: h("div", { class: "stack" }, verdict,
      h("div", { class: "beside" }, h("div", { class: "stack" }, alarms, routes, refusal), h("div", { class: "stack" }, sources.element, costs))),
    async refresh(fresh) {
      service = fresh;
      const { announced, rules_version: version } = service.health;
      await Promise.all([loadAlarms(announced, version), sources.refresh(), loadRoutes(), loadCosts(version)]);
      showVerdict();
    },
    fail() {
      verdict.dataset.tone = "raised";
      fill(verdict, h("h2", {}, "The service is not available"), h("p", { class: "faint" }, "What follows may be out of date."));
    },
  };
}

// What holds now and what was recognized lately, each split into the alarms and the rest.
async function askForAlarms(rules) {
  const recent = (alarms, limit) => get("recognitions", { alarms, since: RECENT, order: "newest", limit });
  const [raised, holding, severe, minor] = await Promise.all([
    get("states", { alarms: true, limit: ALARMS_ASKED }),
    get("states", { alarms: false, limit: OTHERS_SHOWN }),
    recent(true, RECENT_SHOWN),
    recent(false, 1),
  ]);
  return { raised: { ...raised, worst: await mostSevere(raised, rules) }, holding, severe, minor };
}

const rank = (one) => SEVERITIES.indexOf(String(severityOf(one)).toLowerCase());
const worstOf = (states) =>
  states.toSorted((one, other) => rank(other) - rank(one) || position(other.start) - position(one.start)).slice(0, ALARMS_SHOWN);

// The service gives the oldest alarms. In a flood, graver ones are asked for by name, so that none hides behind it.
async function mostSevere({ states, more }, rules) {
  let worst = worstOf(states);
  for (let level = SEVERITIES.length - 1; more && level > rank(worst.at(-1)); level--) {
    const names = rules.filter((rule) => rule.kind === "state" && rank(rule) === level).map((rule) => rule.name);
    for (let at = 0; at < names.length; at += NAMES_AT_ONCE) {
      const state = names.slice(at, at + NAMES_AT_ONCE);
      const graver = await get("states", { state, limit: ALARMS_SHOWN });
      worst = worstOf([...graver.states, ...worst.filter((one) => !state.includes(one.state))]);
    }
  }
  return worst;
}

const amount = (items, more, noun) => `${more ? "Over " : ""}${counted(items.length, noun)}`;
const said = (one) => textOf(one) && h("p", {}, textOf(one));

function alarmList({ states, worst, watermark }) {
  const rows = worst.map((one) => [
    [h("a", { href: stateLink(one) }, head(one.state, one.args)), " ", severity(one), said(one)],
    h("time", { title: `for ${duration(position(watermark) - position(one.start), isDated(one.start))}` }, moment(one.start)),
  ]);
  const cut = states.length > rows.length && `the ${rows.length} most severe`;
  return [
    h("h2", {}, "Alarms ", cut && h("small", {}, cut, "; ", h("a", { href: address("states", { from: "now" }) }, "see all"))),
    rows.length > 0 && table(["Alarm", "Since"], rows),
  ];
}

function recentList({ recognitions, next }, minor) {
  const rows = recognitions.map((one) => [
    [h("a", { href: address("recognitions", { seq: one.seq }) }, head(one.chronicle, one.args)), " ", severity(one), said(one)],
    h("time", {}, moment(one.time)),
  ]);
  return [
    rows.length > 0 && table([`Recognized ${LATELY}`, "At"], rows),
    (next !== null || minor.recognitions.length > 0)
      && h("p", { class: "foot" }, h("a", { href: address("recognitions", { from: RECENT }) }, `All recognitions ${LATELY}`)),
  ];
}

function otherStates({ states, more }) {
  const rows = states.map((one) => [
    [h("a", { href: stateLink(one) }, head(one.state, one.args)), one.value !== true && ` is ${text(one.value)}`],
    h("time", {}, moment(one.start)),
  ]);
  return [
    rows.length > 0 && table(["Other states that hold", "Since"], rows),
    more && h("p", { class: "foot" }, h("a", { href: address("states", { from: "now" }) }, "All states that hold")),
  ];
}

function costList({ rules }) {
  const rows = rules.map(({ name, seconds, bytes, instances }) => [
    h("a", { href: address("editor", { name }) }, head(name)),
    duration(seconds, true),
    bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${Math.round(bytes / 1e6).toLocaleString("en")} MB`,
    instances.toLocaleString("en"),
  ]);
  return [
    h("h2", {}, "Costliest rules ", h("small", {}, "since the service started")),
    rows.length ? table(["Rule", "Time", "Memory", "Instances"], rows) : empty("No rule is installed."),
  ];
}
