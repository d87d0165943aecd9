// All the installed rules: find one by its words or its meta, and switch it off or on.

import { call, get, latest } from "../api.js";
import { address, remember } from "../parts/address.js";
import { card, changed, empty, fill, h, pager, problem, table, writing } from "../parts/dom.js";
import { conditions, filters } from "../parts/filters.js";
import { isUnfed, typesSent, unsentTypes } from "../parts/types.js";
import { chips, counted, explainLink, head, severity, severityOf, text } from "../parts/words.js";

const PAGE = 100;

export function rulesView() {
  const bar = filters({ search: ["Search", "words of a name, file or text"], meta: ["Meta", "severity=high"] }, () => turnTo(0),
    h("a", { class: "aside", href: address("editor", { new: 1 }) }, "New file"));
  const [list, refusal] = [card({ "aria-label": "Installed rules" }), h("div")];
  let [rules, sent, page] = [null, null, 0];
  const loadSent = latest(() => get("sources"), ({ sources }) => {
    if (sent?.size !== (sent = typesSent(sources))?.size) show();
  }, (error) => fill(refusal, problem(error)));

  function turnTo(chosen) {
    page = chosen;
    remember("rules", { ...bar.values, page: page || null });
    show();
  }

  function show() {
    if (!rules) return;
    try {
      const found = rules.filter(matcher(bar.values, sent));
      const pages = pager(found, PAGE, page, turnTo);
      fill(list,
        h("h2", {}, "Rules ", h("small", {}, `${found.length < rules.length ? `${found.length.toLocaleString("en")} of ` : ""}${counted(rules.length, "rule")}`)),
        found.length ? table(["Rule", "Meta", "File", ""], pages.items.map(row)) : empty(rules.length ? "No rule matches." : "There are no rules yet."),
        pages.element);
    } catch (error) {
      fill(list, problem(error));
    }
  }

  function row(rule) {
    const { name, kind, file, off } = rule;
    const { text: words, severity: _, ...meta } = rule.meta ?? {};
    const unsent = unsentTypes(rule, sent);
    return [
      [h("a", { href: explainLink(name, {}), title: "Explain" }, head(name)), " ", severity(rule), off && h("span", { class: "badge off" }, "off"),
        h("p", { class: "faint" }, rule.private && "private ", kind, words && `: ${words}`),
        unsent.length > 0 && h("p", { class: "faint" }, `No event of the type ${unsent.join(" or ")} has come.`)],
      chips(meta),
      h("a", { href: address("editor", { name }) }, file),
      !rule.private && writing({ onclick: () => flip(rule), "aria-label": `Switch ${name} ${off ? "on" : "off"}` }, off ? "Switch on" : "Switch off"),
    ];
  }

  async function flip({ name, off }) {
    if (!off && !confirm(`Switch ${name} off? It will announce nothing, and its alarms will clear.`)) return;
    await call("POST", `rules/${encodeURIComponent(name)}/${off ? "on" : "off"}`).then(() => fill(refusal), (error) => fill(refusal, problem(error)));
    changed();
  }

  return {
    element: h("div", { class: "stack" }, card({}, bar.element, refusal), list),
    enter(asked) {
      bar.set(asked);
      page = Number(asked.page) || 0;
      show();
    },
    refresh(service) {
      if (rules !== (rules = service.rules)) show();
      return loadSent();
    },
  };
}

// Every word must be somewhere in the rule, and every condition must hold, in any letter case.
function matcher({ search, meta }, sent) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = conditions(meta).map((condition) => condition.split(/:(.*)/s));
  return (rule) => {
    const entries = { kind: rule.kind, off: rule.off, private: rule.private, unfed: isUnfed(rule, sent), severity: severityOf(rule) ?? [], ...rule.meta };
    const all = [rule.name, rule.file, ...Object.values(rule.meta ?? {}).map(text)].join("\n").toLowerCase();
    return words.every((word) => all.includes(word))
      && wanted.every(([name, value]) => Object.hasOwn(entries, name) && [entries[name]].flat().some((one) => text(one).toLowerCase() === value.toLowerCase()));
  };
}
