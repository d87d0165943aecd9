// The rule editor. It checks while the user types, and can try a file on the stored history before saving it.

import { call, filePath, latest, request, session } from "../api.js";
import { remember } from "../parts/address.js";
import { codebox } from "../parts/codebox.js";
import { difference } from "../parts/difference.js";
import { card, changed, empty, field, fill, h, input, offer, problem, writing } from "../parts/dom.js";
import { trial } from "../parts/trial.js";
import { counted } from "../parts/words.js";

const PAUSE = 300;
const TRIAL_ROWS = 20;
const EXAMPLE = `// A request that got no reply within 30 seconds.
chronicle unanswered[?id] {
  event( request[id=?id], T )
  noevent( reply[id=?id], (T, T + 30s) )
}
`;

export function editorView() {
  const files = h("select", { onchange: () => { wanted = null; open(files.value); } });
  const name = input("alarms.crs", { oninput: typed });
  const naming = field("Name", name);
  const box = codebox(typed);
  const findings = h("div", { class: "findings", role: "status" });
  const outcome = card({ class: "stack", hidden: true, "aria-label": "Outcome", "aria-live": "polite" });
  const picture = card({ class: "network", "aria-label": "Network", tabindex: 0 });
  const state = h("span", { class: "faint state" });
  // What the editor's text started from: the file's name, which is empty for a new one, its text and its ETag.
  let opened = null;
  let [wanted, installed, timer, queue] = [null, [], 0, Promise.resolve()];
  // What the trial that is shown depends on.
  let [stream, tried] = ["", null];
  // The version of the installed rules that the open file was last held against, and whether a check got no answer.
  let [followed, mustCheck] = [null, false];

  const file = () => opened?.file || name.value.trim();
  const unsaved = () => opened !== null && box.text !== opened.text;
  const showOutcome = (...content) => { tried = null; outcome.hidden = false; outcome.replaceChildren(...h("div", {}, content).childNodes); };

  // Opening, saving and removing take turns, so that a slow answer never lands on another file.
  const inTurn = (work) => (...args) => (queue = queue.then(() => work(...args)).catch(showRefusal).then(showState));

  const open = inTurn(async (chosen, line) => {
    if (chosen !== opened?.file) {
      const found = !chosen ? { file: "", text: EXAMPLE } : await read(chosen).catch((error) => {
        if (error.isPassing) wanted ??= { file: chosen, line };
        throw error;
      });
      if (unsaved() && !confirm("Drop the changes that are not saved?")) return;
      name.value = "";
      take(found);
    }
    if (line) box.moveTo(line, 1);
  });

  // A text that has not been edited keeps up with what others do to its file. An edited one meets that when it is saved.
  const follow = inTurn(async (version) => {
    if (!opened?.file || unsaved()) return;
    const theirs = await readIfThere(opened.file);
    if (unsaved()) return;
    followed = version;
    if (!theirs) return keepRemoved("Someone has removed");
    if (theirs.etag === opened.etag) return;
    take(theirs);
    showOutcome(h("p", {}, `Someone has changed ${theirs.file}. The editor has its new text.`));
  });

  function keepRemoved(words) {
    name.value = opened.file;
    opened = { file: "", text: "" }; // the editor now has the only copy, so that counts as not saved
    showOutcome(h("p", {}, `${words} ${name.value}. Its text is still in the editor.`));
  }

  function take(found) {
    box.text = found.text;
    opened = { ...found, text: box.text };
    [outcome.hidden, tried] = [true, null];
    check();
  }

  const check = latest(() => (session.readOnly ? null : call("POST", "checks", { query: { file: file() }, body: box.text })),
    (answer) => {
      picture.hidden = !answer;
      if (!answer) return fill(findings, h("p", { class: "faint" }, "This token can only read."));
      showFindings(answer.warnings);
      picture.classList.remove("stale");
      fill(picture, h("img", { alt: "The tightened network of each rule", src: `data:image/svg+xml,${encodeURIComponent(answer.diagram)}` }));
    },
    (error) => {
      mustCheck = error.isPassing;
      showFailure(error);
    });

  function typed() {
    showState();
    clearTimeout(timer);
    timer = setTimeout(check, PAUSE);
  }

  function showState() {
    if (!opened) return;
    state.textContent = !opened.file ? "not installed" : unsaved() ? "not saved" : "installed";
    [naming.hidden, remover.hidden] = [Boolean(opened.file), !opened.file];
    offer(files, [...new Set([...installed, opened.file])].filter(Boolean), "New file…");
    files.value = opened.file;
    if (!wanted) remember("editor", opened.file ? { file: opened.file } : { new: 1 });
    const cause = tried && (tried.text !== box.text ? "text has" : tried.stream !== stream && "stored events or the installed rules have");
    if (tried) fill(tried.note, cause && `Out of date: the ${cause} changed since this trial.`);
  }

  function showFailure(error) {
    picture.classList.add("stale");
    error.document?.errors?.length ? showFindings(error.document.errors) : fill(findings, problem(error));
  }

  function showRefusal(error) {
    const hasErrors = error.document?.errors?.length;
    if (hasErrors) showFailure(error);
    showOutcome(problem(hasErrors ? new Error("The rules have errors, so nothing was done.") : error));
  }

  function showFindings(diagnostics) {
    const isHere = (one) => !installed.includes(one.file) || one.file === file();
    box.paint(diagnostics.filter(isHere));
    findings.replaceChildren(...diagnostics.map((one) =>
      h("button", { class: one.severity, disabled: !isHere(one), onclick: () => box.moveTo(one.line, one.column) },
        h("b", {}, `${isHere(one) ? "" : `${one.file} `}${one.line}:${one.column}`), one.message, one.fix && h("i", {}, one.fix))));
    if (!diagnostics.length) findings.append(h("p", { class: "fine" }, "✓ No errors"));
  }

  const tryOut = latest(
    async () => {
      const [asked, from] = [{ text: box.text, stream, note: h("p", { class: "outdated" }) }, opened];
      showOutcome(empty("Going through the stored events…"));
      const query = { file: file(), limit: TRIAL_ROWS, compare: true };
      return { asked, from, found: await call("POST", "backtests", { query, body: asked.text }) };
    },
    ({ asked, from, found }) => {
      if (from !== opened) return;
      const namesake = !opened.file && installed.find((one) => stem(one) === stem(file()));
      if (namesake) found.conflicts.unshift(`there is a file ${namesake} already, and this would replace it`);
      showOutcome(asked.note, trial(found));
      tried = asked;
      showState();
    },
    showRefusal);

  const save = inTurn(async (etag = opened.etag) => {
    if (!file()) throw new Error("Give the file a name first.");
    const [target, text] = [file(), box.text];
    const headers = etag ? { "If-Match": etag } : { "If-None-Match": "*" };
    const put = (strict) => request("PUT", filePath(target), { query: { strict }, body: text, headers });
    showOutcome(empty("Saving…"));
    try {
      const answer = await put(true).catch((error) => {
        if (!error.document?.conflicts) throw error;
        if (confirm(`${error.document.conflicts.join(".\n")}.\n\nSave it all the same?`)) return put(false);
        throw new Error(`Not saved: ${error.message}.`);
      });
      const { file: saved, recognized } = answer.content;
      opened = { file: saved, text, etag: answer.etag };
      const found = recognized ? ` It found ${counted(recognized, "recognition")} in the stored history.` : "";
      showOutcome(h("p", { class: "fine" }, `✓ Saved ${saved}.${found}`));
    } catch (error) {
      if (error.status !== 412) throw error;
      await showClash(target, error);
    }
    changed();
  });

  async function showClash(target, refusal) {
    const theirs = await readIfThere(target);
    const takeTheirs = inTurn(() => confirm("Drop your changes?") && take(theirs));
    showOutcome(
      problem(new Error(`Not saved: ${refusal.message}.`)),
      theirs && [h("p", { class: "faint" }, "Saving yours would take out the lines with −, and put in those with +."), difference(theirs.text, box.text)],
      h("p", { class: "bar" },
        h("button", { onclick: () => save(theirs?.etag ?? null) }, theirs ? "Replace it with mine" : "Install it again"),
        theirs && h("button", { onclick: () => takeTheirs() }, "Drop mine")));
  }

  const remove = inTurn(async () => {
    if (!opened.file || !confirm(`Remove ${opened.file}? Its recognitions stay.`)) return;
    await call("DELETE", filePath(opened.file), { headers: { "If-Match": opened.etag } });
    keepRemoved("Removed");
    changed();
  });

  function onkeydown(event) {
    const action = (event.ctrlKey || event.metaKey) && { s: save, Enter: tryOut }[event.key];
    if (!action) return;
    event.preventDefault();
    if (!session.readOnly && !event.repeat) action();
  }

  const remover = writing({ onclick: () => remove() }, "Remove");
  const bar = h("div", { class: "bar" }, field("File", files), naming, state, remover,
    writing({ onclick: () => tryOut(), title: "Ctrl+Enter" }, "Try on history"),
    writing({ onclick: () => save(), title: "Ctrl+S", class: "primary" }, "Save"));
  addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
  return {
    element: h("div", { class: "split wide-first", onkeydown },
      card({ class: "column" }, bar, box.element, findings), h("div", { class: "stack scroll" }, outcome, picture)),
    enter(asked) { wanted = asked; },
    async refresh({ files: names, rules, health }) {
      const asked = wanted ?? {};
      [installed, stream, wanted] = [names, `${health.events} ${health.rules_version}`, null];
      const rule = rules.find((one) => one.name === asked.name);
      const chosen = asked.new ? "" : rule?.file ?? installed.find((one) => one === asked.file);
      if (followed !== health.rules_version) await follow(health.rules_version);
      if (chosen !== undefined || !opened) await open(chosen ?? installed[0] ?? "", rule?.line ?? asked.line);
      if (chosen === undefined && (asked.file || asked.name)) showOutcome(problem(new Error(`${asked.file ?? asked.name} is not installed.`)));
      if (mustCheck) {
        mustCheck = false;
        check();
      }
      if (!opened) wanted ??= asked; // it could not be read, so try again
      else if (document.activeElement !== files) showState();
    },
  };
}

async function read(file) {
  const { content, etag } = await request("GET", filePath(file));
  return { file, text: content, etag };
}

const readIfThere = (file) => read(file).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

// To the service, `pumps` and `pumps.crs` are one file.
const stem = (file) => file.replace(/\.crs$/, "");
