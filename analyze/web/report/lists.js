// The tables under the timeline: the worst frames and jobs, and the totals.
"use strict";

const WORST_COUNT = 10;
const MAX_TOTAL_ROWS = 30;

/**
 * @template Row
 * @param {string} heading
 * @param {(row: Row) => Child} cell
 * @returns {Column<Row>}
 */
function figure(heading, cell) {
  return { heading, cell, numeric: true };
}

/**
 * A figure, or its range if it leaves jobs out.
 * @param {(value: ?number) => string} format
 * @param {?number} value
 * @param {?number} low
 * @param {?number} high
 * @param {?number} inDoubt set if it is in doubt even without bounds
 */
function bounded(format, value, low, high, inDoubt) {
  if (low !== null && high === null) return `at least ${format(low)}`;
  if (low !== null) return [...new Set([format(low), format(high)])].join(" to ");
  if (!inDoubt) return format(value);
  return value === null ? "in doubt" : `${format(value)} (in doubt)`;
}

/**
 * @template Row
 * @param {string} id
 * @param {string} title
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 */
function list(id, title, rows, columns) {
  return rows.length > 0 && element("section", { id }, element("h2", {}, title), table(columns, rows.slice(0, MAX_TOTAL_ROWS)),
    rows.length > MAX_TOTAL_ROWS &&
      element("p", { class: "faint" }, `${formatCount(rows.length - MAX_TOTAL_ROWS)} more with report --json.`));
}

/**
 * @param {Run} run
 * @param {Timeline} timeline
 */
function worstView(run, timeline) {
  const frames = run.frames.rows.filter((frame) => !frame.suspect).sort((a, b) => b.duration_ns - a.duration_ns);
  const jobs = run.jobs.rows.filter((job) => (job.submit ?? job.run) !== null && job.done !== null && isMeasured(job))
    .sort((a, b) => jobLength(b) - jobLength(a));
  return element("div", { class: "columns" },
    list("worst-frames", "Longest frames", frames.slice(0, WORST_COUNT), [
      { heading: "At", cell: (frame) => button(formatMoment(frame.at), () => timeline.jump(frameSubject(frame))) },
      { heading: "Process", cell: (frame) => frame.process },
      figure("Duration", (frame) => formatTime(frame.duration_ns)),
      { heading: "Late", cell: (frame) => frame.why_late },
    ]),
    list("worst-jobs", "Slowest jobs", jobs.slice(0, WORST_COUNT), [
      { heading: "At", cell: (job) => button(formatMoment(job.at), () => timeline.jump(jobSubject(run, job))) },
      { heading: "Process", cell: (job) => job.process },
      { heading: "Ring", cell: (job) => ringName(run, job) },
      figure("Latency", (job) => formatTime(elapsed(job.submit, job.done))),
      figure("Execution", (job) => (startInDoubt(job) ? "in doubt" : formatTime(elapsed(job.start, job.done)))),
      { heading: "Held up by", cell: heldUpBy },
    ]));
}

/**
 * Code without a symbol goes by its file.
 * @param {FunctionName} row
 */
function functionName(row) {
  const file = row.module?.split("/").pop() ?? "unknown";
  return row.function ?? (file.startsWith("[") ? file : `[${file}]`);
}

/** @returns {Column<Latencies>[]} */
function latencyColumns() {
  return [
    figure("Latency p50", (row) =>
      bounded(formatTime, row.latency_p50_ns, row.latency_p50_low_ns, row.latency_p50_high_ns, row.latency_left_out)),
    figure("p99", (row) =>
      bounded(formatTime, row.latency_p99_ns, row.latency_p99_low_ns, row.latency_p99_high_ns, row.latency_left_out)),
    figure("Max", (row) =>
      bounded(formatTime, row.latency_max_ns, row.latency_max_low_ns, row.latency_max_high_ns, row.latency_left_out)),
  ];
}

/** @param {RunReport} report */
function totalsView(report) {
  const formatRate = (/** @type {?number} */ fps) => fps?.toFixed(1) ?? "-";
  const isTimed = report.untimed_jobs.length === 0;
  return element("div", { class: "columns" },
    list("frames", "Frames", report.frames, [
      { heading: "Process", cell: (row) => row.process },
      figure("Frames", (row) => bounded(formatCount, row.frames, row.frames_low, row.frames_high, row.left_out)),
      figure("Late", (row) => bounded(formatCount, row.late, row.late_low, row.late_high, row.left_out)),
      figure("Stutters", (row) =>
        bounded(formatCount, row.stutters, row.stutters_low, row.stutters_high, row.left_out)),
      figure("p50", (row) => bounded(formatTime, row.p50_ns, row.p50_low_ns, row.p50_high_ns, row.left_out)),
      figure("p99", (row) => bounded(formatTime, row.p99_ns, row.p99_low_ns, row.p99_high_ns, row.left_out)),
      figure("fps", (row) => bounded(formatRate, row.fps, row.fps_low, row.fps_high, row.left_out)),
      figure("1% low: fps of the slowest 1%", (row) =>
        bounded(formatRate, row.fps_low1, row.fps_low1_low, row.fps_low1_high, row.left_out)),
    ]),
    list("untimed-jobs", "Jobs without execution times", report.untimed_jobs, [
      { heading: "Of", cell: (row) => `${row.kind} ${row.name}` },
      figure("Jobs", (row) => formatCount(row.seen)),
      figure("A second", (row) => formatRate(row.per_second)),
      figure("Ended", (row) => formatCount(row.ended)),
      ...(report.untimed_jobs.some((row) => row.ended > 0) ? latencyColumns() : []),
    ]),
    isTimed && list("processes", "Processes", report.processes, [
      { heading: "Process", cell: (row) => row.process },
      figure("Jobs", (row) => formatCount(row.jobs)),
      figure("GPU time", (row) => bounded(formatTime, row.exec_ns, row.exec_low_ns, row.exec_high_ns, null)),
      figure("Share", (row) => bounded(formatPercent, row.share, row.share_low, row.share_high, row.exec_left_out)),
      figure("Held up", (row) => bounded(formatTime, row.held_up_ns, null, null, row.held_up_in_doubt)),
      { heading: "Mostly by", cell: (row) => row.held_up_by },
    ]),
    list("submissions", "Timed on the GPU", report.submissions, [
      { heading: "Process", cell: (row) => row.process },
      figure("Submissions", (row) => formatCount(row.submissions)),
      figure("Elapsed", (row) => formatTime(row.elapsed_ns)),
      figure("Own work", (row) => bounded(formatTime, row.own_ns, row.own_low_ns, row.own_high_ns, null)),
      figure("Own p95", (row) => bounded(formatTime, row.own_p95_ns, row.own_p95_low_ns, row.own_p95_high_ns, null)),
      figure("Shared", (row) => formatCount(row.shared)),
      { heading: "Mostly with", cell: (row) => row.shared_with },
    ]),
    isTimed && list("rings", "Rings", report.rings, [
      { heading: "Ring", cell: (row) => row.timeline },
      figure("Jobs", (row) => formatCount(row.jobs)),
      figure("Busy", (row) => bounded(formatPercent, row.busy, row.busy_low, null, null)),
      ...latencyColumns(),
    ]),
    list("threads", "Threads", report.threads, [
      { heading: "Thread", cell: (row) => withId(row.thread, row.tid) },
      { heading: "Process", cell: (row) => row.process },
      figure("CPU time", (row) => formatTime(row.cpu_ns)),
      figure("Of a CPU", (row) => formatPercent(row.load)),
      figure("Waited for one", (row) => formatTime(row.wait_ns)),
    ]),
    list("functions", "Hottest functions", report.functions, [
      { heading: "Function", cell: functionName },
      { heading: "Process", cell: (row) => row.process },
      { heading: "Event", cell: (row) => row.event },
      figure("Self", (row) => formatPercent(row.self_share)),
      figure("With system", (row) => formatPercent(row.own_share)),
      figure("With callees", (row) => formatPercent(row.total_share)),
    ]),
    list("late-functions", "Grew in late frames", report.late_functions, [
      { heading: "Function", cell: functionName },
      { heading: "Process", cell: (row) => row.process },
      figure("In a late frame", (row) => formatTime(row.late_ns)),
      figure("In one on time", (row) => formatTime(row.on_time_ns)),
      figure("Samples", (row) => formatCount(row.late_samples)),
    ]),
    list("counters", "Counters", report.counters, [
      { heading: "Counter", cell: (row) => row.name },
      figure("Total", (row) => formatAmount(row.value, row.unit)),
      figure("Counted", (row) => formatPercent(row.counted)),
    ]),
    list("notes", "Notes", report.notes, [{ heading: "What was unavailable, skipped or guessed", cell: (note) => note.text }]));
}
