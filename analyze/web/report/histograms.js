// Latency histograms, on one logarithmic scale.
"use strict";

const MAX_HISTOGRAMS = 12;
// Nearly even on that scale, and of three digits like the data, so that every count is exact.
const DECADE_EDGES = [100, 112, 125, 140, 160, 180, 200, 224, 250, 280, 315, 355, 400, 450, 500, 560, 630, 710, 800, 900];

/** @param {Latency[]} latencies */
function binEdges(latencies) {
  const lowest = latencies.reduce((low, { ns }) => Math.min(low, ns), Infinity);
  const highest = latencies.reduce((high, { ns }) => Math.max(high, ns), 0);
  const skip = highest > 1e6 * lowest ? 4 : highest > 1e3 * lowest ? 2 : 1;
  const edges = [0];
  for (let scale = 1; scale <= Math.max(highest, 1); scale *= 10) {
    edges.push(...DECADE_EDGES.filter((_, i) => i % skip === 0).map((edge) => edge * scale));
  }
  return edges.slice(edges.findIndex((edge) => edge > lowest) - 1, edges.findIndex((edge) => edge > highest) + 1);
}

/**
 * @param {Run} run
 * @param {Latency[]} latencies of one ring and process
 * @param {number[]} edges
 * @param {string} color
 */
function histogram(run, latencies, edges, color) {
  const counts = edges.slice(1).map(() => 0);
  for (const { ns, count } of latencies) counts[firstIndex(edges.length, (i) => edges[i] > ns) - 1] += count;
  const most = Math.max(...counts);
  const { process } = latencies[0];
  const bars = counts.map((count, i) => element("div", {
    style: `background: ${color}; height: ${count ? `max(2px, ${(100 * count) / most}%)` : 0}`,
    title: `${plural(count, "job")} from ${formatTime(edges[i])} to ${formatTime(edges[i + 1])}`,
  }));
  const ends = [0, counts.length / 2, counts.length].map((place) =>
    element("span", {}, formatTime(Math.sqrt(edges[Math.floor(place)] * edges[Math.ceil(place)]))));
  const total = counts.reduce((sum, count) => sum + count);
  return element("div", { class: "histogram" },
    element("h3", {}, `${process ?? NO_OWNER} on ${ringName(run, latencies[0])} `,
      element("span", { class: "faint" }, plural(total, "job"))),
    element("div", { class: "bars" }, ...bars),
    element("div", { class: "ends" }, ...ends));
}

/**
 * @param {Run} run
 * @param {Map<string, string>} colors
 */
function histogramsView(run, colors) {
  if (!run.latencies.length) return null;
  const total = (/** @type {Latency[]} */ group) => group.reduce((sum, { count }) => sum + count, 0);
  const groups = groupBy(run.latencies, (row) => JSON.stringify([ringName(run, row), row.process]))
    .sort((a, b) => total(b) - total(a));
  const shown = groups.slice(0, MAX_HISTOGRAMS);
  const edges = binEdges(shown.flat());
  return element("section", { id: "latency" },
    element("h2", {}, "Latency, from submit to done"),
    element("div", { class: "columns" }, ...shown.map((group) =>
      histogram(run, group, edges, colors.get(group[0].process ?? NO_OWNER) ?? OTHER_COLOR))),
    groups.length > shown.length &&
      element("p", { class: "faint" }, `These have the most jobs, of ${formatCount(groups.length)} pairs of ring and process.`));
}
