// Puts the report's page together: findings, the timeline that supports them, then histograms and lists.
"use strict";

const FIRST_SCREEN_TIMELINE_PX = 550;

/**
 * @param {Run} run
 * @param {Timeline} timeline
 * @param {Map<string, string>} colors
 * @param {string[]} remarks
 */
function timelineView(run, timeline, colors, remarks) {
  fill(timeline.details.legend, {}, [
    element("ul", { class: "findings", id: "remarks" }, ...remarks.map((text) => element("li", { class: "doubt" }, text))),
    legend(run, colors),
    element("p", { class: "faint" },
      "Click anything for its details. Drag to move, and along the axis to measure. W and S zoom. Press ? for all keys.")]);
  return element("section", { id: "timeline-section" }, element("h2", { class: "unseen" }, "Timeline"), timeline.root);
}

/**
 * Shows as many whole findings as leave the timeline its part of the first screen, and at least one.
 * @param {HTMLElement} section
 */
function leadingFindings(section) {
  const list = /** @type {HTMLElement} */ (section.querySelector("ul"));
  let showsAll = false;
  const more = button("", () => {
    showsAll = !showsAll;
    fit();
  });
  const fit = () => {
    list.style.maxHeight = "";
    const { top } = list.getBoundingClientRect();
    const ends = [...list.children].map((item) => item.getBoundingClientRect().bottom - top);
    const room = innerHeight - FIRST_SCREEN_TIMELINE_PX - (top + scrollY);
    const shown = Math.max(ends.filter((end) => end <= room).length, 1);
    more.hidden = shown >= ends.length;
    more.textContent = showsAll ? "Fewer findings" : plural(ends.length - shown, "more finding");
    more.setAttribute("aria-expanded", String(showsAll));
    if (!showsAll && !more.hidden) list.style.maxHeight = `${Math.ceil(ends[shown - 1])}px`;
  };
  more.id = "more-findings";
  section.querySelector("h2")?.classList.add("unseen");
  section.after(more);
  addEventListener("resize", fit);
  fit();
}

function showReport() {
  const run = loadRun();
  const { report } = run;
  const colors = processColors(run);
  const { lanes, remarks } = buildRows(run, colors);
  const timeline = new Timeline(run, lanes);
  timeline.addPanel("Details", (subject) => subjectDetails(run, subject));
  new FrameGraph(run, timeline);
  new CriticalPath(run, timeline);
  const { name, started_at: started, host, kernel, gpu, command } = report.run;
  const labels = Object.entries(report.labels).map(([key, value]) => `${key}=${value ?? ""}`);
  const part = "window_origin_ns" in report.info &&
    `window from ${formatTime(run.start)} to ${formatTime(run.end)} of the recording`;
  const about = [formatTime(run.end - run.start), part, started, host, kernel && `Linux ${kernel}`, gpu, command, ...labels];
  const metricsOnly = report.run.level === "summary";
  const hasTimeline = lanes.length > 0 && !metricsOnly;
  const findings = findingsView(run, hasTimeline ? timeline : null);
  showPage(
    element("header", { id: "about" },
      element("h1", {}, name ?? "Run"),
      element("p", { class: "faint" }, about.filter(Boolean).join(" \u00b7 "))),
    findings,
    hasTimeline && timelineView(run, timeline, colors, [...run.thinning.remarks, ...remarks]),
    metricsOnly && element("p", { id: "no-timeline", class: "faint" },
      "There is no timeline, because this run was stored as metrics only. For one, report on its log."),
    worstView(run, timeline),
    flameSections(run),
    histogramsView(run, colors),
    totalsView(report));
  if (!hasTimeline) return;
  leadingFindings(findings);
  followPointer(timeline);
  addControls(run, timeline);
  timeline.toolbar.append(new Search(run, timeline).root);
  addStatistics(run, timeline);
  timeline.addPanel("Flame graph", (subject) => flamePanel(run, subject));
  followAddress(run, timeline);
}

inflateSections().then(showReport);
