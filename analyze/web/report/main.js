// Puts the report's page together: findings, the timeline that supports them, then histograms and lists.
"use strict";

/** @param {Run} run */
function thinningRemarks(run) {
  /** @type {[Section<unknown>, string, string][]} */
  const kinds = [
    [run.jobs, "jobs", "the slowest"],
    [run.frames, "frames", "the longest"],
    [run.spans, "spans", "the longest"],
    [run.vblanks, "vblanks", "the first"],
    [run.markers, "markers", "the first"],
    [run.threads, "thread samples", "the mean"],
    [run.counters, "counter samples", "the mean"],
    [run.registers, "register samples", "the first, or the mean rate,"],
    [run.sensors, "sensor readings", "the first"],
    [run.gaps, "gaps", "the whole extent"],
  ];
  const parts = kinds.filter(([section]) => section.stride > 1).map(([{ total, stride }, noun, kept]) =>
    `of ${formatCount(total)} ${noun}, ${kept} of each ${formatCount(stride)}`);
  return parts.length
    ? [`This run was thinned. The timeline shows, ${parts.join("; ")}. ` +
      "So rows look emptier than they were. Findings, histograms and totals count everything."]
    : [];
}

/** @param {Map<string, string>} colors */
function legend(colors) {
  /** @type {(label: string, color: string, opacity?: number) => HTMLElement} */
  const key = (label, color, opacity = 1) =>
    element("span", {}, element("span", { class: "swatch", style: `background: ${color}; opacity: ${opacity}` }), label);
  return element("div", { class: "legend" },
    ...[...colors].map(([name, color]) => key(name, color)),
    key("other, or suspect", OTHER_COLOR),
    element("span", { class: "faint" }, "|"),
    key("software queue", PROCESS_COLORS[0], SW_QUEUE_OPACITY),
    key("hardware queue", PROCESS_COLORS[0], HW_QUEUE_OPACITY),
    key("execution (its start is an estimate)", PROCESS_COLORS[0]),
    key("data missing", "var(--doubt)", 0.25));
}

/**
 * @param {Timeline} timeline
 * @param {Map<string, string>} colors
 * @param {string[]} remarks
 */
function timelineView(timeline, colors, remarks) {
  return element("section", {},
    element("h2", {}, "Timeline"),
    element("ul", { class: "findings", id: "remarks" }, ...remarks.map((text) => element("li", { class: "doubt" }, text))),
    colors.size > 0 && legend(colors),
    fill(timeline.toolbar, {}, [
      button("Zoom in", () => timeline.zoom(2)),
      button("Zoom out", () => timeline.zoom(0.5)),
      button("Whole run", () => timeline.show(timeline.start, timeline.duration)),
      timeline.range,
      element("span", { class: "faint" }, "Drag to move. To zoom: Ctrl+wheel, W and S, or drag along the axis. Click to keep the details.")]),
    timeline.root);
}

function showReport() {
  const run = loadRun();
  const { report } = run;
  const colors = processColors(run);
  const { lanes, remarks } = buildRows(run, colors);
  const timeline = new Timeline(run, lanes);
  const { name, started_at: started, host, kernel, gpu, command } = report.run;
  const labels = Object.entries(report.labels).map(([key, value]) => `${key}=${value ?? ""}`);
  const part = "window_origin_ns" in report.info &&
    `window from ${formatTime(run.start)} to ${formatTime(run.end)} of the recording`;
  const about = [formatTime(run.end - run.start), part, started, host, kernel && `Linux ${kernel}`, gpu, command, ...labels];
  const metricsOnly = report.run.level === "summary";
  const hasTimeline = lanes.length > 0 && !metricsOnly;
  showPage(
    element("h1", {}, name ?? "Run"),
    element("p", { class: "faint" }, about.filter(Boolean).join(" \u00b7 ")),
    findingsView(run, hasTimeline ? timeline : null),
    hasTimeline && timelineView(timeline, colors, [...thinningRemarks(run), ...remarks]),
    metricsOnly && element("p", { id: "no-timeline", class: "faint" },
      "There is no timeline, because this run was stored as metrics only. For one, report on its log."),
    worstView(run, timeline),
    histogramsView(run, colors),
    totalsView(report));
}

showReport();
