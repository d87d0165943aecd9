// Is all well? The alarms that are raised, and how the sources, routes and rules are doing.

import { call, get, latest } from "../api.js";
import { address } from "../parts/address.js";
import { card, changed, empty, fill, h, onChange, problem, table, writing } from "../parts/dom.js";
import { troubles } from "../parts/troubles.js";
import { counted, duration, head, isDated, moment, position, severity, stateLink, text } from "../parts/words.js";
import { sourceList } from "./sources.js";

const ALARMS_ASKED = 1000;
const ALARMS_SHOWN = 50;
const OTHERS_SHOWN = 10;
const SEVERITIES = ["informational", "info", "low", "medium", "warning", "high", "error", "critical"];

export function overviewView() {
  const verdict = card({ class: "summary", role: "status", "aria-label": "Summary" }, empty("Asking the service…"));
  const [alarms, routes, costs] = ["Alarms", "Routes", "Costliest rules"].map((name) => card({ "aria-label": name }));
  const sources = sourceList();
  const refusal = h("div");
  let [service, raised] = [null, null];

  const loadAlarms = onChange(latest(
    () => Promise.all([get("states", { alarms: true, limit: ALARMS_ASKED }), get("states", { limit: OTHERS_SHOWN })]),
    ([found, all]) => {
      raised = found;
      fill(alarms, alarmList(found), otherStates(all));
    },
    (error) => {
      raised = null;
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
    const [problems, count] = [troubles(service.health), raised?.states.length];
    const findings = [
      !raised && "The alarms cannot be read",
      count > 0 && `${raised.more ? "Over " : ""}${counted(count, "alarm")} ${count === 1 ? "is" : "are"} raised`,
      problems.length > 0 && `${counted(problems.length, "problem")} ${problems.length === 1 ? "needs" : "need"} attention`,
    ].filter(Boolean);
    const off = service.rules.filter((rule) => rule.off).length;
    verdict.dataset.tone = count ? "raised" : findings.length ? "degraded" : "well";
    fill(verdict,
      h("h2", {}, findings.join(" · ") || (service.rules.length ? "All is well" : "There are no rules yet")),
      h("p", { class: "faint" },
        service.rules.length ? h("a", { href: "#rules" }, counted(service.rules.length, "rule")) : h("a", { href: "#editor" }, "Write one"),
        off > 0 && [", ", h("a", { href: address("rules", { meta: "off=true" }) }, `${off.toLocaleString("en")} switched off`)]),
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

function alarmList({ states, more, watermark }) {
  const rank = ({ meta }) => SEVERITIES.indexOf(String(meta?.severity ?? meta?.level).toLowerCase());
  const worst = states.toSorted((one, other) => rank(other) - rank(one) || position(other.start) - position(one.start));
  const rows = worst.slice(0, ALARMS_SHOWN).map((one) => [
    [h("a", { href: stateLink(one) }, head(one.state, one.args)), " ", severity(one), one.meta?.text && h("p", {}, String(one.meta.text))],
    h("time", { title: `for ${duration(position(watermark) - position(one.start), isDated(one.start))}` }, moment(one.start)),
  ]);
  const cut = states.length > rows.length && `the ${rows.length} most severe${more ? ` of the oldest ${states.length.toLocaleString("en")}` : ""}`;
  return [
    h("h2", {}, "Alarms ", cut && h("small", {}, cut, "; ", h("a", { href: address("states", { from: "now" }) }, "see all"))),
    rows.length ? table(["Alarm", "Since"], rows) : empty("No alarm is raised."),
  ];
}

// Without `meta`, a state may as well say that a door is shut. So it is listed, but does not count against "all is well".
function otherStates({ states, more }) {
  const others = states.filter((one) => !one.meta);
  const rows = others.map((one) => [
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
