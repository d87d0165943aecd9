// The rule editor. It checks while the user types, and can try a file on the stored history before saving it.

import { call, filePath, latest } from "../api.js";
import { card, empty, field, fill, h, input, offer, problem, table } from "../parts/dom.js";
import { editor } from "../parts/editor.js";
import { counted, head, isAboutKey, moment } from "../parts/words.js";

const PAUSE = 300;
const TRIAL_ROWS = 20;
const EXAMPLE = `// A request that got no reply within 30 seconds.
chronicle unanswered[?id] {
  event( request[id=?id], T )
  noevent( reply[id=?id], (T, T + 30s) )
}
`;

export function rulesView() {
  const files = h("select", { onchange: () => (mayLeave() ? open(files.value) : (files.value = opened)) });
  const name = input("alarms.crs");
  const naming = field("Name", name);
  const text = editor(typed);
  const findings = h("div", { class: "findings", role: "status" });
  const outcome = card({ hidden: true, "aria-label": "Outcome", "aria-live": "polite" });
  const picture = card({ class: "network", "aria-label": "Network", tabindex: 0 });
  const state = h("span", { class: "faint state" });
  let [opened, saved, wanted, installed, timer] = [null, "", null, [], 0];

  const file = () => opened || name.value.trim();
  const unsaved = () => opened !== null && text.text !== saved;
  const mayLeave = () => !unsaved() || confirm("Drop the changes that are not saved?");
  const send = (method, path, query) => call(method, path, { query, body: text.text });

  const open = latest(
    async (chosen) => (chosen ? call("GET", filePath(chosen), { text: true }) : EXAMPLE),
    (source, chosen) => {
      text.text = source;
      [opened, saved, files.value, outcome.hidden] = [chosen, text.text, chosen, true];
      showState();
      check();
    },
    (error) => fill(findings, problem(error)));

  const check = latest(() => send("POST", "checks", { file: file() }),
    ({ warnings, diagram }) => {
      showFindings(warnings);
      picture.classList.remove("stale");
      fill(picture, h("img", { alt: "The tightened network of each rule", src: `data:image/svg+xml,${encodeURIComponent(diagram)}` }));
    },
    showFailure);

  function typed() {
    showState();
    clearTimeout(timer);
    timer = setTimeout(check, PAUSE);
  }

  function showState() {
    state.textContent = !opened ? "not installed" : unsaved() ? "not saved" : "installed";
    [naming.hidden, remover.hidden] = [Boolean(opened), !opened];
  }

  function showFailure(error) {
    picture.classList.add("stale");
    error.document?.errors?.length ? showFindings(error.document.errors) : fill(findings, problem(error));
  }

  function showFindings(diagnostics) {
    const isHere = (one) => !installed.includes(one.file) || one.file === opened || one.file === file();
    text.paint(diagnostics.filter(isHere));
    findings.replaceChildren(...diagnostics.map((one) =>
      h("button", { class: one.severity, disabled: !isHere(one), onclick: () => text.moveTo(one.line, one.column) },
        h("b", {}, `${isHere(one) ? "" : `${one.file} `}${one.line}:${one.column}`), one.message, one.fix && h("i", {}, one.fix))));
    if (!diagnostics.length) findings.append(h("p", { class: "fine" }, "✓ No errors"));
  }

  async function act(work) {
    outcome.hidden = false;
    fill(outcome, empty("Working…"));
    try {
      fill(outcome, await work());
    } catch (error) {
      showFailure(error);
      fill(outcome, problem(error.document?.errors?.length ? new Error("The rules have errors, so nothing was done.") : error));
    }
    dispatchEvent(new Event("changed"));
  }

  const trial = () => act(async () => tried(await send("POST", "backtests", { file: file(), limit: TRIAL_ROWS })));

  const save = () => act(async () => {
    if (!file()) throw new Error("Give the file a name first.");
    const taken = !opened && installed.find((one) => one.replace(/\.crs$/, "") === file().replace(/\.crs$/, ""));
    if (taken) throw new Error(`There is a file ${taken} already. Open it, or choose another name.`);
    const sent = text.text;
    const answer = await send("PUT", filePath(file()));
    [opened, saved] = [answer.file, sent];
    showState();
    const found = answer.recognized ? ` It found ${counted(answer.recognized, "recognition")} in the stored history.` : "";
    return h("p", { class: "fine" }, `✓ Saved ${answer.file}.${found}`);
  });

  const remove = () => confirm(`Remove ${opened}? Its recognitions stay.`) && act(async () => {
    await call("DELETE", filePath(opened));
    [name.value, opened] = [opened, ""];
    showState();
    return h("p", {}, `Removed ${name.value}. Its text is still in the editor.`);
  });

  function onkeydown(event) {
    const action = (event.ctrlKey || event.metaKey) && { s: save, Enter: trial }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  const remover = h("button", { onclick: remove }, "Remove");
  const bar = h("div", { class: "bar" }, field("File", files), naming, state, remover,
    h("button", { onclick: trial, title: "Ctrl+Enter" }, "Try on history"),
    h("button", { onclick: save, title: "Ctrl+S", class: "primary" }, "Save"));
  addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
  return {
    element: h("div", { class: "split wide-first", onkeydown },
      card({ class: "column" }, bar, text.element, findings), h("div", { class: "stack scroll" }, outcome, picture)),
    enter(asked) { wanted = asked.get("name"); },
    async refresh(service) {
      installed = service.files.map((one) => one.file);
      offer(files, installed, "New file…");
      files.value = opened ?? "";
      const home = service.files.find((one) => one.states.includes(wanted) || one.chronicles.some((rule) => rule.name === wanted));
      wanted = null;
      if (home ? home.file !== opened && mayLeave() : opened === null) await open(home?.file ?? installed[0] ?? "");
    },
  };
}

function tried({ events, counts, recognitions, states, pending, suspended }) {
  const rows = [
    ...recognitions.map((one) => [moment(one.time), head(one.chronicle, one.args)]),
    ...states.map((one) => [`from ${moment(one.start)}`, head(one.state, one.args)]),
  ];
  return [
    h("h2", {}, "Trial ", h("small", {}, `on ${counted(events, "stored event")}${pending ? `; ${pending} pending` : ""}; nothing was saved`)),
    h("p", { class: "counts" }, Object.entries(counts).map(([name, count]) => h("span", {}, h("b", {}, count.toLocaleString("en")), name))),
    Object.entries(suspended).map(([name, reason]) =>
      problem(new Error(`${name} ${isAboutKey(reason) ? "set a key aside" : "was suspended"}: ${reason}`))),
    rows.length > 0 && h("div", { class: "rows", tabindex: 0 }, table(["Time", "First results"], rows)),
  ];
}
