// Who sends events, how late they come, and who holds the watermark up.

import { get, latest } from "../api.js";
import { card, empty, fill, h, problem, table } from "../parts/dom.js";
import { duration, moment } from "../parts/words.js";

const COLUMNS = ["Source", "State", "Events", "Last event", "Offset", "Delay", "Holds up"];

export function sourcesView() {
  const element = card({ "aria-label": "Sources" });
  const refresh = latest(() => get("sources"), show, (error) => fill(element, problem(error)));

  function show({ sources }) {
    const rows = sources.map(({ name, state, events, last_event: last, offset, delay, holds_up: holds }) => [
      h("b", {}, name),
      state,
      events.toLocaleString("en"),
      last == null ? "" : h("time", {}, moment(last)),
      offset == null ? "" : `${span(Math.abs(offset))} ${offset < 0 ? "ahead" : "behind"}`,
      delay == null ? "" : span(Math.max(delay - Math.min(offset, 0), 0)),
      holds ? `all rules, by ${span(holds)}` : "",
    ]);
    fill(element, h("h2", {}, "Sources"), rows.length ? table(COLUMNS, rows) : empty("No event has come yet."));
  }

  return { element, refresh };
}

const span = (seconds) => duration(seconds, true);
