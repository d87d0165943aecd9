// Shows one view at a time, and keeps it up to date.
// A view is a function that gives { element, refresh(service), enter(parameters) }.

import { get, session } from "./api.js";
import { fill, h } from "./parts/dom.js";
import { counted, isAboutKey, moment, text } from "./parts/words.js";
import { eventsView } from "./views/events.js";
import { explainView } from "./views/explain.js";
import { instancesView } from "./views/instances.js";
import { recognitionsView } from "./views/recognitions.js";
import { rulesView } from "./views/rules.js";
import { sourcesView } from "./views/sources.js";
import { statesView } from "./views/states.js";

const PAUSE = 1000;
const REJECTED_KEPT = 200;
const PROBLEMS_SHOWN = 5;
const KEYS_SHOWN = 5;
const KEY_LENGTH_SHOWN = 60;

const views = new Map([
  ["Recognitions", recognitionsView()],
  ["Instances", instancesView()],
  ["States", statesView()],
  ["Explain", explainView()],
  ["Rules", rulesView()],
  ["Events", eventsView()],
  ["Sources", sourcesView()],
].map(([title, view]) => [title.toLowerCase(), { ...view, link: h("a", { href: `#${title.toLowerCase()}` }, title) }]));

const service = { health: {}, files: [], chronicles: [], states: [], rejected: [] };
const login = document.querySelector("#login");
let current;
let wake = () => {};

function route() {
  const [name, search] = location.hash.slice(1).split(/\?(.*)/);
  current = views.get(name) ?? views.get("recognitions");
  for (const view of views.values()) {
    view.element.hidden = view !== current;
    view.link.ariaCurrent = view === current ? "page" : null;
  }
  document.title = `${current.link.textContent} · Chronicle`;
  current.enter?.(new URLSearchParams(search));
  wake();
}

async function update() {
  const { files } = await get("chronicles");
  const [health, { rejected }] = await Promise.all([
    get("health"),
    get("rejected", { after: service.rejected.at(-1)?.seq, limit: 10000 }),
  ]);
  const names = (of) => [...new Set(files.flatMap(of))];
  Object.assign(service, {
    health,
    files,
    chronicles: names((file) => file.chronicles.map((chronicle) => chronicle.name)),
    states: names((file) => file.states),
    rejected: [...service.rejected, ...rejected].slice(-REJECTED_KEPT),
  });
  if (current === views.get("events")) sessionStorage.setItem("seen", service.rejected.at(-1)?.seq ?? 0);
  showStatus();
  await current.refresh(service);
}

function showStatus(failure) {
  const { watermark, events, suspended = {}, set_aside: aside = [], problems = [] } = service.health;
  const unseen = service.rejected.filter(({ seq }) => seq > Number(sessionStorage.getItem("seen")));
  const figures = [counted(events ?? 0, "event"), watermark != null && `watermark ${moment(watermark)}`];
  fill(document.querySelector("#status"),
    h("span", { class: failure ? "lamp off" : "lamp" }), failure ? "offline" : figures.filter(Boolean).join(" · "));
  fill(document.querySelector("#alerts"),
    failure && h("p", {}, h("b", {}, "The service does not answer: "), failure.message),
    Object.entries(suspended).map(([name, reason]) => overBudget(name, reason, aside.filter((one) => one.chronicle === name))),
    problems.filter((problem) => !Object.values(suspended).some((reason) => problem.endsWith(reason)))
      .slice(0, PROBLEMS_SHOWN).map((problem) => h("p", { class: "mild" }, h("b", {}, "Degraded: "), problem, ".")),
    unseen.length > 0 && h("p", { class: "mild" },
      h("b", {}, `${counted(unseen.length, "event")}${unseen.length < REJECTED_KEPT ? "" : " or more"} rejected: `),
      unseen.at(-1).reason, ". ", h("a", { href: "#events" }, "Show")));
}

// The alert for a rule that ignores some of its keys, or all its events.
function overBudget(name, reason, aside) {
  const edit = h("a", { href: `#rules?${new URLSearchParams({ name })}` }, "Edit it");
  const stopped = aside.some(({ key, until }) => key === null && until === null);
  if (stopped || !isAboutKey(reason)) return h("p", {}, h("b", {}, `${name} is suspended: `), reason, ". ", edit);
  const keys = aside.slice(0, KEYS_SHOWN).map(({ key, until }) => {
    const whole = text(key);
    const shown = whole.length > KEY_LENGTH_SHOWN ? `${whole.slice(0, KEY_LENGTH_SHOWN)}…` : whole;
    return until === null ? shown : `${shown} until ${moment(until)}`;
  });
  if (aside.length > KEYS_SHOWN) keys.push("and more");
  return h("p", {}, h("b", {}, `${name} has set aside ${aside.length === 1 ? "a key" : "keys"}: `), reason, ". ",
    keys.length > 0 && `It ignores ${keys.join(", ")}. `, "Its other keys go on. ", edit);
}

function askForToken(problem) {
  login.querySelector(".problem").textContent = session.token ? `That did not work: ${problem.message}` : "";
  session.token = null;
  if (!login.open) login.showModal();
}

// The slower the service answers, the less often it is asked.
async function follow() {
  for (;;) {
    const began = performance.now();
    let woken = false;
    wake = () => { woken = true; };
    if (!document.hidden && (!login.open || session.token)) {
      await update().then(() => login.close(), (error) => (
        error.status === 401 || (error.status === 403 && session.token) ? askForToken(error) : showStatus(error)));
    }
    if (!woken) await new Promise((resume) => setTimeout((wake = resume), Math.max(PAUSE, 5 * (performance.now() - began))));
  }
}

login.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  session.token = event.target.token.value.trim();
  event.target.reset();
  wake();
});
document.querySelector("nav").append(...[...views.values()].map((view) => view.link));
document.querySelector("main").append(...[...views.values()].map((view) => view.element));
addEventListener("hashchange", route);
addEventListener("changed", () => wake());
document.addEventListener("visibilitychange", () => wake());
route();
follow();
