// The stored events, a box to send test events, and the events that were rejected.

import { call, plainly, session } from "../api.js";
import { card, changed, empty, field, fill, h, input, problem, table, writing } from "../parts/dom.js";
import { conditions } from "../parts/filters.js";
import { counted, head, moment, text } from "../parts/words.js";
import { storedEvents } from "./stored.js";

const EXAMPLE = '{"type": "started", "pump": "p4"}';

export function eventsView() {
  const body = h("textarea", { rows: 7, spellcheck: "false", required: true, placeholder: EXAMPLE, "aria-label": "Events" });
  const time = Object.assign(input("2026-03-01T08:00:00Z"), { required: true });
  const options = input("source=plant, time_field=Logged");
  const stored = storedEvents();
  const receipt = h("div", { role: "status" });
  const rejected = card({ "aria-label": "Rejected events" });
  // A request that got no answer is sent again under the same key, so that it counts once.
  let [isBusy, unanswered] = [false, null];

  const submit = (request) => async (event) => {
    event.preventDefault();
    if (isBusy || session.readOnly) return;
    isBusy = true;
    fill(receipt, h("p", { class: "faint" }, "Sending…"));
    try {
      fill(receipt, outcome(await request()));
    } catch (error) {
      fill(receipt, problem(error));
    }
    isBusy = false;
    changed();
  };

  async function send() {
    const given = conditions(options.value.trim()).map((one) => one.split(/:(.*)/s));
    const query = Object.fromEntries([...Map.groupBy(given, ([name]) => name)].map(([name, all]) => [name, all.map(([, value]) => value)]));
    const content = `${options.value}\n${body.value}`;
    if (unanswered?.content !== content) unanswered = { content, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const answer = await call("POST", "events", { query, body: body.value, headers: { "Idempotency-Key": unanswered.key } });
    unanswered = null;
    return answer;
  }

  // The first click of a double one may have had its answer before the second comes.
  const onclick = (event) => event.detail > 1 && event.preventDefault();

  // A key that is held down sends once.
  function onkeydown(event) {
    if (event.key !== "Enter") return;
    const isShortcut = event.ctrlKey || event.metaKey;
    if (isShortcut || (event.repeat && event.target !== body)) event.preventDefault();
    if (isShortcut && !event.repeat) sending.requestSubmit();
  }

  const sending = h("form", { onsubmit: submit(send), onkeydown },
    h("p", { class: "faint" }, "JSON, JSON Lines or CSV. These are stored like any others."), body,
    h("p", { class: "bar" }, field("Options", options), writing({ class: "primary", title: "Ctrl+Enter", onclick }, "Send")));

  const clock = h("form", {
    class: "bar",
    onsubmit: submit(() => call("POST", "clock", { body: JSON.stringify({ time: time.value.trim() }) })),
  }, field("The stream is history, so its clock stands still. All has arrived before", time), writing({}, "Move the clock"));

  return {
    element: h("div", { class: "beside" }, stored.element,
      h("div", { class: "stack" }, card({ class: "sending" }, h("h2", {}, "Send events"), sending, clock, receipt), rejected)),
    enter: stored.enter,
    refresh(service) {
      clock.hidden = !service.health.history;
      const rows = service.rejected.toReversed().map(({ received, reason, event }) =>
        [h("time", {}, moment(received)), [h("p", {}, plainly(reason)), h("code", { class: "faint" }, text(event))]]);
      fill(rejected, h("h2", {}, "Rejected events ", h("small", {}, rows.length ? `the last ${rows.length}` : "")),
        rows.length ? table(["Received", "Why, and what"], rows) : empty("No event has been rejected."));
      return stored.refresh(service);
    },
  };
}

function outcome({ accepted, late, duplicates, rejected = [], notes = [], watermark, recognized, recognitions }) {
  const figures = [
    accepted === undefined ? `The watermark is ${moment(watermark)}` : `${counted(accepted, "event")} accepted`,
    late && `${late} late`,
    duplicates && counted(duplicates, "duplicate"),
    rejected.length && `${rejected.length} rejected`,
    counted(recognized, "recognition"),
  ];
  return [
    h("p", { class: "fine" }, `✓ ${figures.filter(Boolean).join(", ")}`),
    notes.map((note) => h("p", { class: "faint" }, `Note: ${plainly(note)}`)),
    recognitions.slice(0, 10).map((one) => h("p", {}, head(one.chronicle, one.args), ` at ${moment(one.time)}`)),
  ];
}
