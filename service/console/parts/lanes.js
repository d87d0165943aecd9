// Lanes on a common time axis. A lane is { label, marks }; a mark is { kind, from, to, title, text }.
// A mark without `to` is an instant, and a null end is open. With a `range`, what lies outside it is cut off.

import { h } from "./dom.js";
import { isDated, position } from "./words.js";

const CLOCK_STEPS = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const MOST_TICKS = 7;

export function lanes(rows, { range, label = "Timeline" } = {}) {
  const times = range ?? rows.flatMap((row) => row.marks.flatMap((mark) => [mark.from, mark.to])).filter((time) => time != null);
  if (!times.length) return null;
  const axis = axisFor(times, range ? 0 : 0.05);
  const grid = () => axis.ticks.map(({ at }) => h("span", { class: "gridline", style: { left: `${at}%` } }));
  return h("div", { class: "lanes", role: "group", "aria-label": label },
    h("span"),
    h("div", { class: "axis", "aria-hidden": "true" },
      axis.ticks.map(({ at, name }) => h("span", { style: { left: `${at}%` } }, name))),
    rows.map((row) => [
      h("span", { class: "label" }, row.label),
      h("div", { class: "lane" }, grid(), row.marks.map((mark) => drawn(mark, axis))),
    ]));
}

function drawn({ kind, from, to, title, text, href }, axis) {
  const left = from == null ? 0 : axis.percent(from);
  const style = { left: `${left}%` };
  if (to !== undefined) style.width = `${Math.max(0, (to === null ? 100 : axis.percent(to)) - left)}%`;
  const shape = to === undefined ? "instant" : "stretch";
  return h(href ? "a" : "span",
    { class: `${shape} ${kind}`, style, title, href, role: href ? null : "img", "aria-label": title }, text);
}

function axisFor(times, share) {
  const dated = isDated(times[0]);
  const positions = times.map(position);
  const [least, most] = [Math.min(...positions), Math.max(...positions)];
  const margin = most > least ? (most - least) * share : 2;
  const [first, span] = [least - margin, most - least + 2 * margin];
  const step = roundStep(span / MOST_TICKS, dated);
  const start = Math.ceil(first / step);
  const ticks = Array.from({ length: MOST_TICKS + 1 }, (_, at) => (start + at) * step)
    .map((time) => ({ at: (100 * (time - first)) / span, name: tickName(time, step, dated) }))
    .filter(({ at }) => at > 2 && at < 98);
  return { ticks, percent: (time) => Math.max(0, Math.min(100, (100 * (position(time) - first)) / span)) };
}

function roundStep(least, dated) {
  if (dated && least >= 1 && least <= 86400) return CLOCK_STEPS.find((step) => step >= least);
  const unit = dated && least > 86400 ? 86400 : 1;
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least) ?? least;
}

function tickName(time, step, dated) {
  if (!dated) return String(Number(time.toPrecision(15)));
  const iso = new Date(Math.round(time * 1000)).toISOString();
  if (step >= 86400 || (step >= 3600 && time % 86400 === 0)) return iso.slice(0, 10);
  return iso.slice(step < 1 ? 14 : 11, step < 1 ? 23 : step < 60 ? 19 : 16);
}
