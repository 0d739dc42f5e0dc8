// One series over its commits: the runs, the fitted level, and a mark at each step.
"use strict";

const CHART = { width: 1200, height: 210, left: 76, right: 14, top: 22, bottom: 24 };
const LABEL_WIDTH = 110;

/**
 * The axis covers every commit's value. A run beyond it is drawn at the edge.
 * @param {Series} series
 */
function scalesOf(series) {
  const outlying = new Set(series.outlying_runs);
  const values = series.run_values.filter((_, i) => !outlying.has(timeline.runs[i].run_id)).filter((v) => v !== null);
  const least = values.reduce((a, b) => Math.min(a, b), Infinity);
  const most = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const padding = Math.max((most - least) * 0.08, Math.abs(most) * 0.01) || 1;
  const [low, high] = [least < 0 ? least - padding : Math.max(least - padding, 0), most + padding];
  const pitch = (CHART.width - CHART.left - CHART.right) / timeline.commits.length;
  const bottom = CHART.height - CHART.bottom;
  return {
    low, high, pitch, bottom, outlying,
    x: (/** @type {number} */ commit) => CHART.left + (commit + 0.5) * pitch,
    y: (/** @type {number} */ value) =>
      bottom - Math.min(Math.max((value - low) / (high - low), 0), 1) * (bottom - CHART.top),
  };
}

/** @typedef {ReturnType<typeof scalesOf>} Scales */

/**
 * @param {Series} series
 * @param {Scales} scales
 */
function axes(series, { low, high, pitch, x, y }) {
  const group = svgElement("g", {});
  for (const share of [0, 1 / 3, 2 / 3, 1]) {
    const value = low + share * (high - low);
    group.append(svgElement("line", { class: "tick", x1: CHART.left, x2: CHART.width - CHART.right, y1: y(value), y2: y(value) }),
      svgElement("text", { x: CHART.left - 8, y: y(value) + 4, "text-anchor": "end" }, formatAmount(value, series.unit)));
  }
  const stride = Math.ceil(LABEL_WIDTH / pitch);
  for (let commit = 0; commit < timeline.commits.length; commit += stride) {
    group.append(svgElement("text", { x: x(commit), y: CHART.height - 6, "text-anchor": "middle" },
      [...timeline.commits[commit].label].slice(0, 12).join("")));
  }
  return group;
}

/**
 * One path holds all dots of a kind, so that tens of thousands draw quickly.
 * @param {Series} series
 * @param {Scales} scales
 */
function dots(series, { x, y, outlying }) {
  const commits = new Set(series.outlying_commits);
  const paths = { runs: "", outliers: "" };
  timeline.runs.forEach(({ run_id: id, commit }, index) => {
    const value = series.run_values[index];
    const kind = outlying.has(id) || commits.has(timeline.commits[commit].label) ? "outliers" : "runs";
    if (value !== null) paths[kind] += `M${x(commit).toFixed(1)} ${y(value).toFixed(1)}h0`;
  });
  return Object.entries(paths).map(([kind, d]) => svgElement("path", { class: kind, d }));
}

/**
 * @param {Series} series
 * @param {Scales} scales
 * @param {Set<string>} breaks the commits before which the line is broken
 */
function levelLine(series, { x, y, pitch }, breaks) {
  let d = "";
  series.levels.forEach((level, commit) => {
    if (level === null) return;
    const starts = !d || breaks.has(timeline.commits[commit].label);
    d += `${starts ? "M" : "L"}${(x(commit) - pitch / 3).toFixed(1)} ${y(level).toFixed(1)}h${(pitch / 1.5).toFixed(1)}`;
  });
  return svgElement("path", { class: "level", d });
}

/**
 * @param {Series} series
 * @param {Scales} scales
 */
function marks(series, { x, pitch, bottom }) {
  const percent = (/** @type {Movement} */ { change }) =>
    (change === null ? "step" : `${change > 0 ? "+" : ""}${formatPercent(change)}`);
  const all = [
    ...about(series, timeline.changes).map((step) => ({ ...step, kind: `step ${toneOf(step)}`, word: percent(step) })),
    ...about(series, timeline.in_doubt.changes).map((step) => ({ ...step, kind: "step doubt", word: "in doubt" })),
    ...about(series, timeline.machine_changes).map((step) => ({ ...step, kind: "machine", word: "machine" })),
  ].map((mark) => ({ ...mark, place: x(commitIndexes.get(mark.at) ?? 0) - pitch / 2 }));
  let freeFrom = 0;
  return all.sort((a, b) => a.place - b.place).map(({ at, place, kind, word, text }) => {
    const fits = place >= freeFrom;
    if (fits) freeFrom = place + 56;
    return {
      at,
      node: svgElement("g", { class: kind }, svgElement("title", {}, `${at}: ${text}`),
        svgElement("line", { x1: place, x2: place, y1: CHART.top - 4, y2: bottom }),
        fits && svgElement("text", { x: place, y: CHART.top - 8, "text-anchor": "middle" }, word)),
    };
  });
}

/** @param {Series} series */
function chart(series) {
  if (series.values.every((value) => value === null)) return null;
  const scales = scalesOf(series);
  const steps = marks(series, scales);
  const svg = svgElement("svg", {
    viewBox: `0 0 ${CHART.width} ${CHART.height}`, role: "application", tabindex: 0,
    "aria-label": `${nameOf(series)}; the arrow keys choose a ${timeline.by} and a run`,
  }, axes(series, scales), ...dots(series, scales),
  levelLine(series, scales, new Set(steps.map(({ at }) => at))), ...steps.map(({ node }) => node));
  return element("div", {}, svg, readoutOf(svg, series, scales));
}
