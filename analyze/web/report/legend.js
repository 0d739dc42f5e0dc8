// The colours of the timeline's marks, and the legend that explains them.
"use strict";

const SW_QUEUE_OPACITY = 0.28;
const HW_QUEUE_OPACITY = 0.6;
// A pale fill alone is hard to see, so a solid line runs below it.
const QUEUE_LINE_PX = 2;
// Red is left to what is late or lost. Each has a contrast of 3:1 with the paper of both themes.
const PROCESS_COLORS = ["#2a6fc9", "#b45309", "#1d7d52", "#8a55c4", "#0c7a8b", "#b0458f", "#737010", "#94613f"];
const OTHER_COLOR = "#66707d";
const FRAME_COLORS = { late: "#d32f2f", suspect: "#a9b0ba", other: "#5f7489" };
/** In the order of STATE_NAMES. */
const STATE_STYLES = [
  { words: "running", color: "#1d7d52", opacity: 1 },
  { words: "waiting for a CPU", color: "#b8860b", opacity: 1 },
  { words: "asleep", color: OTHER_COLOR, opacity: 0.2 },
  { words: "in uninterruptible sleep", color: "#8a55c4", opacity: 0.45 },
];

/** @param {string} color as #rrggbb */
function channelsOf(color) {
  return [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
}

/**
 * Black or white, whichever has more contrast with a solid fill. By WCAG's formula that is at least 4.58:1.
 * @param {string} color as #rrggbb
 */
function textColorOn(color) {
  const [red, green, blue] = channelsOf(color).map((byte) => byte / 255)
    .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
}

/**
 * The processes that matter most have a colour each.
 * @param {Run} run
 */
function processColors(run) {
  const busiest = [...run.threadStates].sort((a, b) => b.running_ns - a.running_ns);
  const names = new Set([
    ...[...run.report.processes, ...run.report.frames].map((row) => row.process),
    ...culpritsOf(run),
    ...[run.jobs.rows, run.submissions.rows, run.spans.rows, busiest].flatMap((rows) => rows.map((row) => row.process)),
  ].map((name) => name ?? NO_OWNER));
  names.delete(NO_OWNER);
  return new Map([...names].slice(0, PROCESS_COLORS.length).map((name, i) => [name, PROCESS_COLORS[i]]));
}

/**
 * It explains only what this run has.
 * @param {Run} run
 * @param {Map<string, string>} colors
 */
function legend(run, colors) {
  /** @type {(label: string, color: string, opacity?: number, line?: number) => HTMLElement} */
  const key = (label, color, opacity = 1, line = 0) => {
    const style = `background: color-mix(in srgb, ${color} ${Math.round(100 * opacity)}%, transparent); ` +
      `box-shadow: inset 0 -${line}px ${color}`;
    return element("span", {}, element("span", { class: "swatch", style }), label);
  };
  /** @type {(name: string, keys: HTMLElement[]) => HTMLElement[]} */
  const part = (name, keys) => [element("span", { class: "part" }, element("span", { class: "faint" }, `${name}:`), ...keys)];
  const [hasJobs, hasStates] = [run.jobs.rows.length > 0, run.threadStates.length > 0];
  const hasColors = hasJobs || hasStates || run.submissions.rows.length > 0;
  return element("div", { class: "legend" },
    ...(hasColors ? [...[...colors].map(([name, color]) => key(name, color)), key("other, or suspect", OTHER_COLOR)] : []),
    ...(run.frames.rows.length ? part("Frames", Object.entries(FRAME_COLORS).map(([name, color]) => key(name, color))) : []),
    ...(hasJobs ? part("Jobs", [
      key("software queue", PROCESS_COLORS[0], SW_QUEUE_OPACITY, QUEUE_LINE_PX),
      key("hardware queue", PROCESS_COLORS[0], HW_QUEUE_OPACITY, QUEUE_LINE_PX),
      key("execution (estimated start)", PROCESS_COLORS[0]),
    ]) : []),
    ...(hasStates ? part("Threads", STATE_STYLES.map(({ words, color, opacity }) => key(words, color, opacity))) : []),
    (run.gaps.rows.length > 0 || !!run.lateStart) && key("data missing", "var(--doubt)", 0.25));
}
