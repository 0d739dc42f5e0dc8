// The page of a comparison: the verdict and warnings, gates and budgets, other metrics, the runs.
"use strict";

/** Findings are drawn this many at a time, since each has a dot for every run. */
const BATCH = 30;
const TONES = { pass: "good", inconclusive: "doubt", regressed: "bad" };

/** The headline names only the worst. */
function regressedList() {
  const names = allFindings().filter(({ verdict }) => verdict === "regressed")
    .map(({ subject, test }) => (test && test.change !== "-" ? `${subject} (${test.change})` : subject));
  return names.length > 1 && element("p", { id: "regressed" }, element("b", {}, "Regressed: "), firstFew(names, 8));
}

function verdictBanner() {
  const { verdict } = comparison.result;
  return element("header", { id: "verdict", class: TONES[verdict] },
    element("h1", {}, verdict[0].toUpperCase() + verdict.slice(1)),
    element("p", { id: "headline" }, comparison.result.headline),
    element("p", { id: "summary" }, comparison.result.summary),
    regressedList());
}

/** Those that rule out a pass come first. */
function warningList() {
  const items = (/** @type {boolean} */ blocking) => comparison.warnings
    .filter((_, i) => comparison.result.warnings[i].blocking === blocking)
    .map((text) => element("li", { class: blocking ? "doubt" : "" }, `Warning: ${text}`));
  return element("ul", { id: "warnings", class: "findings" }, ...items(true), ...items(false));
}

/** @param {Finding} finding */
function figures({ test, unit, ...finding }) {
  if (!test) return null;
  const means = element("p", {}, `${formatValue(finding.base, unit)} \u2192 ${formatValue(finding.new, unit)} `);
  if (finding.explanation) return means;
  return fill(means, {}, [
    test.change !== "-" && element(test.moved ? "b" : "span", { class: "change" }, test.change),
    test.interval && element("span", { class: "faint" }, ` (${test.interval})`),
  ]);
}

/** @param {Finding} finding */
function explained({ explanation, test }) {
  if (!explanation) return null;
  const change = test && explanation.startsWith(test.change) ? test.change : "";
  return element("p", { class: "explanation" },
    change && element("b", { class: "change" }, change), explanation.slice(change.length));
}

/** @param {Finding} finding */
function findingCard(finding) {
  const { verdict } = finding;
  return element("article", { class: verdict ? TONES[verdict] : "" },
    element("div", {},
      element("h3", {},
        element("span", { class: "subject" }, finding.subject),
        verdict ? element("span", { class: "badge" }, verdict) : null),
      figures(finding),
      explained(finding),
      finding.absences && element("p", { class: "faint" }, finding.absences)),
    plot(finding));
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string} guide
 * @param {Finding[]} findings
 */
function findingSection(id, title, guide, findings) {
  if (!findings.length) return null;
  const filter = element("input", { type: "search", placeholder: "Filter by name", "aria-label": `Filter ${title}` });
  const list = element("div", {});
  const count = element("span", { class: "faint count" });
  const more = element("button", {}, "Show more");

  function showBatch() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matches = findings.filter(({ subject }) => words.every((word) => subject.toLowerCase().includes(word)));
    list.append(...matches.slice(list.children.length, list.children.length + BATCH).map(findingCard));
    more.hidden = list.children.length === matches.length;
    count.textContent = matches.length ? `${list.children.length} of ${formatCount(matches.length)} shown` : "No match";
  }

  more.addEventListener("click", showBatch);
  filter.addEventListener("input", () => {
    clearHover();
    list.replaceChildren();
    showBatch();
  });
  showBatch();
  const long = findings.length > BATCH;
  return element("section", { id },
    element("div", { class: "heading" }, element("h2", {}, title), long && filter),
    element("p", { class: "faint" }, guide),
    list,
    long && element("div", { class: "controls" }, more, count));
}

function runList() {
  const rows = SIDES.flatMap((side) => runsOf(side).map((run, index) => ({ ...run, place: `${side} ${index + 1}` })));
  return element("details", { id: "runs" },
    element("summary", {}, plural(rows.length, "run")),
    table([
      { heading: "Run", cell: (run) => run.place },
      { heading: "Name", cell: (run) => run.name },
      { heading: "Group", cell: (run) => run.group },
      { heading: "Labels", cell: labelText },
      { heading: "Started", cell: (run) => run.started_at },
      { heading: "GPU", cell: (run) => run.gpu },
      { heading: "Kernel", cell: (run) => run.kernel },
      { heading: "UUID", cell: (run) => run.uuid },
    ], rows));
}

function showComparison() {
  const findings = allFindings();
  const { confidence } = comparison;
  const band = comparison.result.gates.length
    ? ` The band is the ${confidence} interval of the change. A sure change beyond the threshold is a regression;` +
      " a pass needs the band within the tolerance."
    : "";
  const bounds = findings.some((finding) => [...finding.base_bounds ?? [], ...finding.new_bounds].some(Boolean))
    ? " A level line is what a run's value can be with the jobs that it leaves out."
    : "";
  showPage(element("div", { id: "comparison" },
    verdictBanner(),
    sidesTable(),
    warningList(),
    findingSection("judged", "Gates and budgets",
      `A dot is a run, and a bar the mean (geometric, if every value is above 0) or, for a budget, the median.${band}${bounds}` +
        " In a plot, the arrow keys choose a run.",
      findings.filter(({ list }) => list !== "information")),
    findingSection("information", "Other metrics",
      `Largest change first, with its ${confidence} interval. These decide nothing: chance alone moves some of many metrics.`,
      findings.filter(({ list }) => list === "information")),
    runList()));
}

showComparison();
