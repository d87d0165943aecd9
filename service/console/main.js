// Shows one view at a time, and keeps it up to date.
// A view is a function that gives { element, refresh(service) }, and perhaps enter(parameters) and fail().

import { get, plainly, session } from "./api.js";
import { currentView } from "./parts/address.js";
import { fill, h } from "./parts/dom.js";
import { troubles } from "./parts/troubles.js";
import { counted, moment, readTimesAs, sentence } from "./parts/words.js";
import { editorView } from "./views/editor.js";
import { eventsView } from "./views/events.js";
import { explainView } from "./views/explain.js";
import { instancesView } from "./views/instances.js";
import { overviewView } from "./views/overview.js";
import { recognitionsView } from "./views/recognitions.js";
import { rulesView } from "./views/rules.js";
import { statesView } from "./views/states.js";

const PAUSE = 1000;
const REJECTED_KEPT = 200;
const TROUBLES_SHOWN = 3;

const views = new Map([
  ["Overview", overviewView()],
  ["Recognitions", recognitionsView()],
  ["Instances", instancesView()],
  ["States", statesView()],
  ["Explain", explainView()],
  ["Rules", rulesView()],
  ["Editor", editorView()],
  ["Events", eventsView()],
].map(([title, view]) => [title.toLowerCase(), { ...view, link: h("a", { href: `#${title.toLowerCase()}` }, title) }]));

const service = { health: {}, files: [], rules: [], rejected: [], unseen: [] };
const [login, logout] = ["#login", "#logout"].map((id) => document.querySelector(id));
let current;
let wake = () => {};

function route() {
  current = views.get(currentView()) ?? views.get("overview");
  for (const view of views.values()) {
    view.element.hidden = view !== current;
    view.link.ariaCurrent = view === current ? "page" : null;
  }
  document.title = `${current.link.textContent} · Chronicle`;
  keepAddress();
  current.enter?.(Object.fromEntries(new URLSearchParams(location.hash.split(/\?(.*)/)[1])));
  wake();
}

// Coming back to a view shows it as it was left.
const keepAddress = () => views.get(currentView())?.link.setAttribute("href", location.hash);

async function update() {
  const [health, { rejected }] = await Promise.all([
    get("health"),
    get("rejected", { after: service.rejected.at(-1)?.seq, limit: 10000 }),
  ]);
  if (health.rules_version !== service.health.rules_version) await loadRules();
  Object.assign(service, { health, rejected: [...service.rejected, ...rejected].slice(-REJECTED_KEPT) });
  if (current === views.get("events")) sessionStorage.setItem("seen", service.rejected.at(-1)?.seq ?? 0);
  service.unseen = service.rejected.filter(({ seq }) => seq > Number(sessionStorage.getItem("seen")));
  readTimesAs(health);
  logout.hidden = !session.token;
  if (session.readOnly !== (session.readOnly = health.read_only)) {
    for (const button of document.querySelectorAll("[data-writes]")) button.disabled = session.readOnly;
  }
  login.close();
  showStatus();
  await current.refresh(service);
}

async function loadRules() {
  const [{ files }, { rules }] = await Promise.all([get("chronicles"), get("rules")]);
  Object.assign(service, { files: files.map((one) => one.file), rules });
  const announcing = (kind) => rules.filter((rule) => rule.kind === kind && !rule.private);
  for (const [id, some] of Object.entries({ rule: rules, chronicle: announcing("chronicle"), state: announcing("state") })) {
    fill(document.querySelector(`#${id}-names`), some.map(({ name }) => h("option", { value: name })));
  }
}

function showStatus(failure) {
  const { watermark, events } = service.health;
  const { unseen } = service;
  const figures = [counted(events ?? 0, "event"), watermark != null && `watermark ${moment(watermark)}`, session.readOnly && "read only"];
  const problems = current === views.get("overview") ? [] : troubles(service.health);
  if (failure) current.fail?.();
  fill(document.querySelector("#status"),
    h("span", { class: failure ? "lamp off" : "lamp" }), failure ? "offline" : figures.filter(Boolean).join(" · "));
  fill(document.querySelector("#alerts"),
    failure && h("p", {}, h("b", {}, "The service does not answer: "), failure.message),
    problems.slice(0, TROUBLES_SHOWN),
    problems.length > TROUBLES_SHOWN && h("p", { class: "mild" }, h("a", { href: "#overview" }, `All ${problems.length} problems`)),
    unseen.length > 0 && h("p", { class: "mild" },
      h("b", {}, `${counted(unseen.length, "event")}${unseen.length < REJECTED_KEPT ? "" : " or more"} rejected: `),
      sentence(plainly(unseen.at(-1).reason)), ". ", h("a", { href: "#events" }, "Show")));
}

function askForToken(problem) {
  const cause = problem.status === 401 ? "the service does not know this token" : problem.message;
  login.querySelector(".problem").textContent = session.token ? `That did not work: ${cause}.` : "";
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
      await update().catch((error) => (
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
// Loading the page again also forgets all that it showed.
logout.addEventListener("click", () => {
  session.token = null;
  location.reload();
});
document.querySelector("nav").append(...[...views.values()].map((view) => view.link));
document.querySelector("main").append(...[...views.values()].map((view) => view.element));
addEventListener("hashchange", route);
addEventListener("addressed", keepAddress);
addEventListener("changed", () => wake());
document.addEventListener("visibilitychange", () => wake());
route();
follow();
