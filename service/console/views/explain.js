// Why a chronicle was, or was not, recognized.

import { get, latest } from "../api.js";
import { explanation } from "../parts/account.js";
import { remember } from "../parts/address.js";
import { card, empty, fill, h, problem } from "../parts/dom.js";
import { conditions, filters, firstInstant, lastInstant } from "../parts/filters.js";
import { explainAddress } from "../parts/words.js";

// With no rule chosen, a key is explained under this many at most.
const MOST_RULES = 5;
const VARIABLES_SHOWN = 20;
const WHOLE_SECOND = /:\d\d:\d\d$/;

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
    const query = { where: conditions(where) };
    if (name) return explanation(await around(at, { ...query, chronicle: name }));
    if (!where) return empty("Choose a rule, or name a key, to see how each statement was met, or which one failed.");
    const variables = query.where.map((one) => one.split(":")[0].replace("?", ""));
    const fitting = rules.filter((rule) => !rule.private && variables.every((one) => rule.variables.includes(one)));
    if (!fitting.length) {
      const known = [...new Set(rules.flatMap((rule) => rule.variables))].slice(0, VARIABLES_SHOWN);
      return empty(`No rule has ${marked(variables).join(" and ")}.`, known.length > 0 && ` The rules' variables include ${marked(known).join(", ")}.`);
    }
    const found = [];
    for (const rule of fitting.slice(0, MOST_RULES)) found.push(await around(at, { ...query, chronicle: rule.name, limit: 1 }));
    const others = fitting.slice(MOST_RULES, 10 * MOST_RULES).map((rule) => [" ", h("a", { href: explainAddress(rule.name, where, at) }, rule.name)]);
    return [
      found.map((one) => h("div", { class: "answer" }, explanation(one))),
      others.length > 0 && h("p", { class: "faint" }, `${fitting.length - MOST_RULES} more rules have such a key, among them:`, others),
    ];
  }

  // Times are shown to the second, so such a time also stands for what happened later in that second.
  async function around(time, query) {
    const [since, until] = [firstInstant(time), lastInstant(time)];
    const first = await get("explain", { ...query, at: since });
    if (!WHOLE_SECOND.test(time)) return first;
    const isState = rules.some(({ name, kind }) => name === query.chronicle && kind === "state");
    const at = isState
      ? !first.results.length && until
      : (await get("recognitions", { ...query, since, until, limit: 1 })).recognitions[0]?.time;
    const second = at && await get("explain", { ...query, at });
    return second?.results?.length ? second : first;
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

const marked = (variables) => variables.map((one) => `?${one}`);
