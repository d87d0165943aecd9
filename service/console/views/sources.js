// Who sends events, how late they come, and who holds the watermark up.

import { get, latest } from "../api.js";
import { card, empty, fill, h, problem, table } from "../parts/dom.js";
import { duration, moment } from "../parts/words.js";

const COLUMNS = ["Source", "State", "Events", "Last event", "Offset", "Delay", "Holds up"];

export function sourceList(onLoad = () => {}) {
  const element = card({ "aria-label": "Sources" });
  const refresh = latest(() => get("sources"), show, (error) => fill(element, problem(error)));

  function show({ sources, connectors }) {
    onLoad(sources);
    const rows = sources.map(({ name, state, events, last_event: last, offset, delay, holds_up: holds }) => [
      h("b", {}, name),
      state,
      events.toLocaleString("en"),
      last == null ? "" : h("time", {}, moment(last)),
      offset == null ? "" : `${span(Math.abs(offset))} ${offset < 0 ? "ahead" : "behind"}`,
      delay == null ? "" : span(Math.max(delay - Math.min(offset, 0), 0)),
      holds ? span(holds) : "",
    ]);
    const links = connectors.map(({ name, protocol, connected, problem: cause, lag, lag_unit: unit }) => [
      [h("b", {}, name), " ", h("span", { class: "faint" }, protocol)],
      h("span", { class: connected && !cause ? "fine" : "problem" }, cause ?? (connected ? "connected" : "not connected")),
      `${lag.toLocaleString("en")} ${unit}`,
    ]);
    fill(element, h("h2", {}, "Sources"), rows.length ? table(COLUMNS, rows) : empty("No event has come yet."),
      links.length > 0 && table(["Connector", "State", "Waiting"], links));
  }

  return { element, refresh };
}

const span = (seconds) => duration(seconds, true);
