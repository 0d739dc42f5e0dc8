// Which rows the timeline has for a run, from top to bottom.
"use strict";

const MAX_LANES_OF_A_KIND = 24;
const MAX_QUEUE_TRACKS = 16;
const MIN_THREAD_LOAD = 0.01;
const SW_QUEUE_OPACITY = 0.22;
const HW_QUEUE_OPACITY = 0.5;
// Red is left to what is late or lost. White text can be read on each.
const PROCESS_COLORS = ["#2a6fc9", "#c96a12", "#23875a", "#8a55c4", "#0f8496", "#b0458f", "#7d7a12", "#8a5a3c"];
const OTHER_COLOR = "#76808d";

/** @typedef {{lanes: Lane[], remarks: string[]}} Rows `remarks` say what is not shown. */

/**
 * Those with the most GPU time have a colour each.
 * @param {Run} run
 */
function processColors(run) {
  const names = new Set([...run.report.processes, ...run.report.frames].map((row) => row.process ?? NO_OWNER));
  for (const job of run.jobs.rows) names.add(job.process ?? NO_OWNER);
  names.delete(NO_OWNER);
  return new Map([...names].slice(0, PROCESS_COLORS.length).map((name, i) => [name, PROCESS_COLORS[i]]));
}

/**
 * The largest groups, with a remark on the rest.
 * @template Row
 * @param {Rows} rows
 * @param {string} kind
 * @param {Row[][]} groups
 * @param {(group: Row[]) => number} size
 */
function largest(rows, kind, groups, size = (group) => group.length) {
  if (groups.length > MAX_LANES_OF_A_KIND) {
    rows.remarks.push(`Of ${formatCount(groups.length)} ${kind}, ${MAX_LANES_OF_A_KIND} have a row.`);
  }
  const sized = groups.map((group) => ({ group, size: size(group) }));
  return sized.sort((a, b) => b.size - a.size).slice(0, MAX_LANES_OF_A_KIND).map(({ group }) => group);
}

/**
 * @param {Rows} rows
 * @param {Run} run
 * @param {(process: ?string) => string} colorOf
 */
function addRings(rows, run, colorOf) {
  const style = {
    color: (/** @type {Job} */ job) => (job.suspect_reason && job.suspect_reason !== "firmware_scheduled" ? OTHER_COLOR : colorOf(job.process)),
    text: (/** @type {Job} */ job) => job.process,
    subject: (/** @type {Job} */ job) => jobSubject(run, job),
  };
  const keyOf = (/** @type {Job} */ job) => ringName(run, job);
  for (const jobs of largest(rows, "rings", groupBy(run.jobs.rows, keyOf))) {
    const name = `${keyOf(jobs[0])}${jobs[0].off_gpu ? " (not GPU)" : ""}`;
    const queues = new MarkLane(name, jobs, {
      ...style,
      maxTracks: MAX_QUEUE_TRACKS,
      extent: (job) => [job.at, job.at + jobLength(job)],
      text: (job) => (job.open === null ? job.process : `${job.process ?? NO_OWNER}: no end seen`),
      // Time that cannot be told apart counts to the earlier stage.
      stages: (job) => [
        [job.at + (job.run ?? job.start ?? jobLength(job)), SW_QUEUE_OPACITY],
        [job.at + (job.open ?? (startInDoubt(job) ? null : job.start) ?? jobLength(job)), HW_QUEUE_OPACITY],
        [job.at + jobLength(job), 1],
      ],
    });
    const executed = jobs.filter((job) => elapsed(job.start, job.done) !== null);
    rows.lanes.push(queues, new MarkLane(`${name}: execution`, executed, {
      ...style,
      color: (job) => (job.suspect_reason ? OTHER_COLOR : colorOf(job.process)),
      maxTracks: 2,
      extent: (job) => [job.at + (job.start ?? 0), job.at + (job.done ?? 0)],
    }));
    if (queues.clipped) {
      rows.remarks.push(`${name} had over ${MAX_QUEUE_TRACKS} jobs queued at once, so ` +
        `${formatCount(queues.clipped)} are drawn without their beginning.`);
    }
  }
}

/**
 * @param {Rows} rows
 * @param {Run} run
 */
function addFrames(rows, run) {
  const groups = groupBy(run.frames.rows, (frame) => `${frame.pid} ${frame.pid === null ? frame.process : ""}`);
  for (const frames of largest(rows, "processes with frames", groups)) {
    rows.lanes.push(new MarkLane(`Frames: ${frames[0].process ?? frames[0].pid ?? NO_OWNER}`, frames, {
      maxTracks: 4,
      extent: (frame) => [frame.at, frame.at + frame.duration_ns],
      color: (frame) => (frame.late ? "#d32f2f" : frame.suspect ? "#a9b0ba" : "#5f7489"),
      text: (frame) => `${formatTime(frame.duration_ns)}${frame.late ? `, late ${frame.why_late}` : ""}`,
      subject: frameSubject,
      stressed: (frame) => !!frame.late,
    }));
  }
  for (const vblanks of groupBy(run.vblanks.rows, (vblank) => vblank.crtc).slice(0, MAX_LANES_OF_A_KIND)) {
    rows.lanes.push(momentLane(`Vblanks: crtc ${vblanks[0].crtc}`, vblanks, "--faint", () => null,
      (vblank) => [["Count", String(vblank.seq)]]));
  }
}

/**
 * @template {{at: ?number}} Row
 * @param {string} label
 * @param {Row[]} moments
 * @param {string} color
 * @param {(row: Row) => ?string} text
 * @param {(row: Row) => Fact[]} facts
 */
function momentLane(label, moments, color, text, facts) {
  return new MarkLane(label, moments, {
    maxTracks: 1,
    moments: true,
    extent: ({ at }) => [at ?? 0, at ?? 0],
    color: () => color,
    text,
    subject: (row) => {
      const at = row.at ?? 0;
      return { row, title: label, from: at, to: at, facts: [["At", formatMoment(at)], ...facts(row)] };
    },
  });
}

/**
 * @param {Rows} rows
 * @param {Run} run
 * @param {(process: ?string) => string} colorOf
 */
function addMarkers(rows, run, colorOf) {
  /** @type {Map<?number, ?string>} */
  const names = new Map();
  for (const section of [run.jobs, run.frames, run.spans]) {
    for (const { pid, process } of section.rows) if (pid !== null && process) names.set(pid, process);
  }
  for (const markers of largest(rows, "processes with markers", groupBy(run.markers.rows, (marker) => marker.pid))) {
    const { pid } = markers[0];
    const label = pid === null ? "Markers" : `Markers: ${names.get(pid) ?? `pid ${pid}`}`;
    rows.lanes.push(momentLane(label, markers, "--faint", (marker) => marker.text,
      (marker) => [["Thread", marker.tid !== null && String(marker.tid)], ["Text", marker.text]]));
  }
  for (const spans of largest(rows, "threads with spans", groupBy(run.spans.rows, (span) => span.tid))) {
    rows.lanes.push(new MarkLane(`Spans: ${withId(spans[0].thread, spans[0].tid)}`, spans, {
      maxTracks: 12,
      extent: (span) => [span.at, span.at + (span.duration_ns ?? 0)],
      color: (span) => colorOf(span.process),
      text: (span) => span.name,
      subject: (span) => ({
        row: span,
        title: span.name ?? "Span",
        from: span.at,
        to: span.at + (span.duration_ns ?? 0),
        facts: [["Began at", formatMoment(span.at)], ["Duration", knownTime(span.duration_ns) || "unknown"],
          ["Process", withId(span.process, span.pid)]],
      }),
    }));
  }
}

/**
 * A reading stands until the next. Rates are added up over their instances, and unknown if one of those is.
 * @param {Sample[]} samples of one name
 */
function stepsOf(samples) {
  /** @type {Mark<{value: number, facts: Fact[]}>[]} */
  const steps = [];
  if (samples[0].to === null) {
    samples.sort((a, b) => a.from - b.from).forEach(({ from, value, exact }, i) => {
      /** @type {Fact[]} */
      const facts = [["Exactly", exact], ["Read at", formatMoment(from)]];
      if (value !== null) steps.push({ from, to: samples[i + 1]?.from ?? from, row: { value: Number(value), facts } });
    });
    return steps;
  }
  const edges = samples.flatMap((sample) =>
    [{ at: sample.from, sample, sign: 1 }, { at: sample.to ?? sample.from, sample, sign: -1 }]);
  const instances = new Set(samples.map((sample) => sample.instance)).size;
  let [value, open, unknown] = [0, 0, 0];
  edges.sort((a, b) => a.at - b.at || a.sign - b.sign).forEach(({ at, sample, sign }, i) => {
    open += sign;
    unknown += sample.value === null ? sign : 0;
    value = open ? Math.max(value + sign * (sample.value ?? 0), 0) : 0;
    const to = edges[i + 1]?.at ?? at;
    if (!open || unknown || to === at) return;
    /** @type {Fact[]} */
    const facts = [instances > 1 ? ["Sum of", `${open} of ${instances} instances`] : ["Of", sample.instance],
      ["From", formatMoment(at)], ["To", formatMoment(to)]];
    steps.push({ from: at, to, row: { value, facts } });
  });
  return steps;
}

/**
 * @param {Rows} rows
 * @param {Run} run
 */
function addGraphs(rows, run) {
  const cpuTime = (/** @type {Sample[]} */ samples) =>
    samples.reduce((sum, { value, from, to }) => sum + (value ?? 0) * ((to ?? from) - from), 0);
  for (const source of /** @type {const} */ (["threads", "counters", "registers", "sensors"])) {
    const isCpu = source === "threads";
    const all = groupBy(run[source].rows, (sample) => sample.name);
    const groups = all.filter((samples) => !isCpu || samples.some(({ value }) => (value ?? 0) >= MIN_THREAD_LOAD));
    if (groups.length < all.length) {
      rows.remarks.push(`Threads that never used ${formatPercent(MIN_THREAD_LOAD)} of a CPU have no row: ${formatCount(all.length - groups.length)}.`);
    }
    for (const samples of largest(rows, source, groups, isCpu ? cpuTime : () => 0)) {
      const { name, unit } = samples[0];
      const format = (/** @type {number} */ value) => {
        if (isCpu) return `${formatPercent(value)} of a CPU`;
        return unit === "ns/s" ? `${formatTime(value)}/s` : formatAmount(value, unit);
      };
      rows.lanes.push(new GraphLane(isCpu ? `CPU: ${name}` : name, source, stepsOf(samples), format, isCpu ? 1 : 0));
    }
  }
}

/**
 * @param {Rows} rows
 * @param {Run} run
 */
function addTrouble(rows, run) {
  if (run.triggers.length) {
    rows.lanes.push(momentLane("Triggers", run.triggers, "--bad", ({ name }) => name, ({ name }) => [["Why", name]]));
  }
  const gaps = run.gaps.rows.filter((gap) => gap.source !== "start");
  if (run.lateStart) gaps.push(run.lateStart);
  if (!gaps.length) return;
  rows.lanes.push(new MarkLane("Missing", gaps, {
    maxTracks: 1,
    extent: (gap) => [gap.from, gap.to ?? run.end],
    color: () => "#9a6700",
    text: (gap) => gap.reason,
    stressed: () => true,
    subject: (gap) => ({
      row: gap,
      title: `Missing: ${gap.reason}`,
      from: gap.from,
      to: gap.to ?? run.end,
      facts: [["Source", gap.source], ["CPU", gap.cpu !== null && String(gap.cpu)],
        ["Lost", gap.lost !== null && formatCount(gap.lost)], ["From", formatMoment(gap.from)],
        ["To", gap.to === null ? "the end" : formatMoment(gap.to)]],
    }),
  }));
}

/**
 * @param {Run} run
 * @param {Map<string, string>} colors
 */
function buildRows(run, colors) {
  const colorOf = (/** @type {?string} */ process) => colors.get(process ?? NO_OWNER) ?? OTHER_COLOR;
  /** @type {Rows} */
  const rows = { lanes: [], remarks: [] };
  addTrouble(rows, run);
  addFrames(rows, run);
  addRings(rows, run, colorOf);
  addMarkers(rows, run, colorOf);
  addGraphs(rows, run);
  rows.lanes.forEach((lane, i) => Object.assign(lane, { key: String(i), group: "Rows" }));
  return rows;
}

/**
 * When a lane of this source may lack something. Damage to the log is every lane's gap.
 * @param {Run} run
 * @param {string} source
 */
function gapTrack(run, source) {
  const marks = run.gaps.rows
    .filter((gap) => gap.source === source || gap.source === "log")
    .map((gap) => ({ from: gap.from, to: gap.to ?? run.end, row: null }));
  if (source === "trace" && run.lateStart) marks.push({ from: 0, to: run.lateStart.to, row: null });
  return packTracks(marks, 1).tracks.at(0) ?? new Track([]);
}
