// Keeps the view and the selection in the page's address, as in #view=150000000,170000000&select=job:280&tab=Details.
// Each new selection is a step in the browser's history. Zooming and moving only change the present step.
"use strict";

/** Browsers limit how often an address may change, so it is written once the timeline is at rest. */
const ADDRESS_DELAY_MS = 100;

/**
 * A subject that has no key is kept as its stretch of time.
 * @param {Timeline} timeline
 */
function selectionKey({ selected }) {
  return selected ? selected.key ?? rangeSubject(selected.from, selected.to).key : undefined;
}

/** @param {Timeline} timeline */
function fragmentOf(timeline) {
  const { view: { from, to }, details } = timeline;
  const key = selectionKey(timeline);
  const fields = new URLSearchParams();
  if (to - from < timeline.duration) fields.set("view", `${Math.round(from)},${Math.round(to)}`);
  if (key) fields.set("select", key);
  if (details.panels.has(details.chosen)) fields.set("tab", details.chosen);
  return `#${fields}`.replaceAll("%3A", ":").replaceAll("%2C", ",");
}

/**
 * Shows as much of the address as this run has, and says what it lacks.
 * @param {Run} run
 * @param {Timeline} timeline
 */
function showAddress(run, timeline) {
  const fields = new URLSearchParams(location.hash.slice(1));
  const inRun = (/** @type {{from: number, to: number}} */ { from, to }) =>
    Number.isFinite(to - from) && from <= to && to >= timeline.start && from <= timeline.start + timeline.duration;
  const [, from, to] = (/^(-?\d+),(-?\d+)$/.exec(fields.get("view") ?? "") ?? []).map(Number);
  const hasView = from < to && inRun({ from, to });
  const found = findSubject(run, fields.get("select") ?? "", timeline.lanes.map(({ lane }) => lane));
  const subject = found && inRun(found) ? found : undefined;

  if (hasView) timeline.show(from, to - from);
  else timeline.showAll();
  timeline.details.chosen = fields.get("tab") ?? "";
  if (subject) timeline.visit(subject);
  else timeline.select();
  const lacking = [fields.has("view") && !hasView && "view", fields.has("select") && !subject && "selection"].filter(Boolean);
  if (lacking.length) timeline.details.say(`This page does not have the ${lacking.join(" or the ")} that its address names.`);
}

/**
 * Call it once the timeline is on the page and has its panels.
 * @param {Run} run
 * @param {Timeline} timeline
 */
function followAddress(run, timeline) {
  let timer = 0;
  /** @type {string | undefined} */
  let writtenKey;
  const read = () => {
    showAddress(run, timeline);
    clearTimeout(timer);
    writtenKey = selectionKey(timeline);
  };
  const write = () => {
    const address = new URL(fragmentOf(timeline), location.href);
    const key = selectionKey(timeline);
    if (key === writtenKey) history.replaceState(null, "", address);
    else history.pushState(null, "", address);
    writtenKey = key;
  };
  const writeSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(write, ADDRESS_DELAY_MS);
  };
  // The browser would otherwise scroll away from the selection that it returns to.
  history.scrollRestoration = "manual";
  if (location.hash) read();
  addEventListener("hashchange", read);
  timeline.addEventListener("view", writeSoon);
  timeline.addEventListener("select", writeSoon);
  timeline.details.addEventListener("change", writeSoon);
}
