// Why a chronicle was, or was not, recognized.

import { get, latest } from "../api.js";
import { explanation } from "../parts/account.js";
import { remember } from "../parts/address.js";
import { card, empty, fill, h, problem } from "../parts/dom.js";
import { conditions, filters, firstInstant } from "../parts/filters.js";
import { explainAddress } from "../parts/words.js";

// With no rule chosen, a key is explained under this many at most.
const MOST_RULES = 5;

export function explainView() {
  const fields = { name: ["Chronicle or state", "any", "rule-names"], where: ["Where", "pump=p4"], at: ["Around (UTC)", "any time"] };
  const bar = filters(fields, ask, h("button", { class: "primary" }, "Explain"));
  const answer = card({ class: "evidence", "aria-live": "polite" });
  let [rules, mustAsk] = [[], false];

  const load = latest(answers, (content) => fill(answer, content), (error) => {
    mustAsk = error.isPassing;
    fill(answer, problem(error));
  });

  async function answers({ name, where, at }) {
    const query = { where: conditions(where), at: firstInstant(at) };
    if (name) return explanation(await get("explain", { ...query, chronicle: name }));
    if (!where) return empty("Choose a rule, or name a key, to see how each statement was met, or which one failed.");
    const variables = query.where.map((one) => one.split(":")[0].replace("?", ""));
    const fitting = rules.filter((rule) => !rule.private && variables.every((one) => rule.variables.includes(one)));
    if (!fitting.length) return empty(`No rule has ${variables.map((one) => `?${one}`).join(" and ")}.`);
    const found = [];
    for (const rule of fitting.slice(0, MOST_RULES)) found.push(await get("explain", { ...query, chronicle: rule.name, limit: 1 }));
    const others = fitting.slice(MOST_RULES, 10 * MOST_RULES).map((rule) => [" ", h("a", { href: explainAddress(rule.name, where, at) }, rule.name)]);
    return [
      found.map((one) => h("div", { class: "answer" }, explanation(one))),
      others.length > 0 && h("p", { class: "faint" }, `${fitting.length - MOST_RULES} more rules have such a key, among them:`, others),
    ];
  }

  function ask() {
    mustAsk = false;
    remember("explain", bar.values);
    fill(answer, empty("Going through the stored events…"));
    load(bar.values);
  }

  return {
    element: h("div", { class: "stack reading" }, card({}, bar.element), answer),
    enter(asked) {
      bar.set(asked);
      fill(answer);
      mustAsk = true;
    },
    refresh(service) {
      rules = service.rules;
      if (mustAsk) ask();
    },
  };
}
