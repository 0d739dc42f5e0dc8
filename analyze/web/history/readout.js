// Chooses a commit in a plot, or one of its runs, by the pointer or by keys, and says what it is.
"use strict";

/**
 * @param {SVGElement} svg
 * @param {Series} series
 * @param {Scales} scales
 */
function readoutOf(svg, series, scales) {
  const cursor = svgElement("line", { class: "cursor", y1: CHART.top, y2: scales.bottom, visibility: "hidden" });
  const ring = svgElement("circle", { class: "chosen", r: 5, visibility: "hidden" });
  const readout = element("p", { class: "faint readout", role: "status" }, "\u00a0");
  let chosenCommit = timeline.commits.length - 1;
  let chosenRun = 0;

  /**
   * @param {number} index of the commit
   * @param {number} place of a run in it, from 1; 0 for the commit as a whole
   */
  function choose(index, place) {
    const commit = timeline.commits[index];
    const runs = timeline.runs.flatMap((run, i) => (run.commit === index ? [{ ...run, value: series.run_values[i] }] : []));
    [chosenCommit, chosenRun] = [index, Math.max(0, Math.min(place, runs.length))];
    const run = chosenRun ? runs[chosenRun - 1] : null;
    const value = run ? run.value : series.values[index];
    const amount = run ? formatValue(value, series.unit, 6) : formatAmount(value, series.unit);
    const outlying = run ? scales.outlying.has(run.run_id) : series.outlying_commits.includes(commit.label);
    const text = run
      ? `, run ${chosenRun} of ${runs.length}, ${run.name}: ${amount}`
      : `: ${amount}, ${plural(commit.runs, "run")}${commit.started_at ? `, from ${commit.started_at}` : ""}`;
    const x = String(scales.x(index));
    fill(cursor, { x1: x, x2: x, visibility: "visible" }, []);
    fill(ring, { cx: x, cy: String(scales.y(value ?? 0)), visibility: value === null ? "hidden" : "visible" }, []);
    readout.textContent = printable(`${timeline.by} ${commit.label}${text}${outlying ? ", left out as an outlier" : ""}`);
  }

  svg.append(cursor, ring);
  svg.addEventListener("pointermove", (event) => {
    const box = svg.getBoundingClientRect();
    const index = Math.floor(((event.clientX - box.left) * CHART.width / box.width - CHART.left) / scales.pitch);
    if (timeline.commits[index]) choose(index, 0);
  });
  svg.addEventListener("focus", () => choose(chosenCommit, chosenRun));
  svg.addEventListener("keydown", (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const next = step ? chosenCommit : indexAfterKey(event, chosenCommit, timeline.commits.length);
    if (next === null) return;
    event.preventDefault();
    choose(next, step ? chosenRun + step : 0);
  });
  return readout;
}
