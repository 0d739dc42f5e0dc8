// The page of a history: the summary and warnings, the gates of --since, then each series.
"use strict";

/** Series are drawn this many at a time. */
const BATCH = 20;
const TONES = { pass: "good", inconclusive: "doubt", regressed: "bad" };

/**
 * @param {string} tone
 * @param {string | null} heading
 * @param {string} text
 */
function item(tone, heading, text) {
  return element("li", { class: tone }, heading && element("b", {}, `${heading}: `), text);
}

/** @param {Series} series */
function findingsOf(series) {
  const place = (/** @type {Step} */ step) => `At ${timeline.by} ${step.at}, after ${step.previous}`;
  return [
    ...about(series, timeline.changes).map((step) => item(toneOf(step), place(step), step.text)),
    ...about(series, timeline.drifts).map((drift) => item(toneOf(drift), "Slow creep", drift.text)),
    ...about(series, timeline.in_doubt.changes).map((step) => item("doubt", place(step), step.text)),
    ...about(series, timeline.in_doubt.drifts).map((drift) => item("doubt", "Slow creep", drift.text)),
    ...about(series, timeline.machine_changes).filter(({ moved }) => moved).map(({ text }) => item("", null, text)),
  ];
}

/** Those with findings come first. */
function seriesSection() {
  const waiting = timeline.series.map((series) => ({ series, findings: findingsOf(series) }))
    .sort((a, b) => Math.sign(b.findings.length) - Math.sign(a.findings.length));
  const list = element("div", {});
  const more = element("button", {}, "Show more");

  function showBatch() {
    list.append(...waiting.splice(0, BATCH).map(({ series, findings }) => element("article", {},
      element("h2", {}, nameOf(series)), chart(series), element("ul", { class: "findings" }, ...findings))));
    more.hidden = !waiting.length;
  }

  more.addEventListener("click", showBatch);
  showBatch();
  return element("section", {}, list, more);
}

function showHistory() {
  const { verdict } = timeline;
  showPage(element("div", { id: "history" },
    element("header", { id: "verdict", class: verdict ? TONES[verdict] : "" },
      element("h1", {}, verdict ? verdict[0].toUpperCase() + verdict.slice(1) : "History"),
      element("p", {}, timeline.summary)),
    element("ul", { class: "findings" },
      ...timeline.warnings.map((text) => item("doubt", "Warning", text)),
      ...timeline.gates.map((gate) => item(TONES[gate.verdict], `Since ${timeline.since}`, gate.text))),
    element("p", { class: "faint" }, "A dot is a run, and an amber dot is left out as an outlier. The line is the " +
      "fitted level. An upright line is a step or, if broken, a change of machine. Axes need not start at zero. " +
      `In a plot, the left and right keys choose a ${timeline.by}, and down and up one of its runs.`),
    seriesSection()));
}

showHistory();
