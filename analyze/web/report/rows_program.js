// The rows of what programs say about themselves: frames, presents, markers and spans.
"use strict";

/**
 * @param {RowPlan} plan
 * @param {Run} run
 */
function addFrames(plan, run) {
  const groups = groupBy(run.frames.rows, (frame) => `${frame.pid} ${frame.pid === null ? frame.process : ""}`);
  for (const frames of plan.largest("processes with frames", groups)) {
    const name = frames[0].process ?? frames[0].pid;
    plan.process(frames[0].process).lanes.push(new MarkLane(name === null ? "Frames" : `Frames: ${name}`, frames, {
      // Only a log of MangoHud names no process. Its frames follow one another, but their times are too rough to fit.
      maxTracks: name === null ? 1 : 4,
      extent: (frame) => [frame.at, frame.at + frame.duration_ns],
      color: (frame) => FRAME_COLORS[frame.late ? "late" : frame.suspect ? "suspect" : "other"],
      text: (frame) => `${formatTime(frame.duration_ns)}${frame.late ? `, late ${frame.why_late}` : ""}`,
      subject: frameSubject,
      stressed: (frame) => !!frame.late,
    }));
  }
}

/**
 * @param {RowPlan} plan
 * @param {Run} run
 */
function addPresents(plan, run) {
  for (const presents of plan.largest("processes with presents", groupBy(run.presents.rows, (present) => present.pid))) {
    const { process, pid } = presents[0];
    plan.process(process).lanes.push(new MarkLane(`Presents: ${process ?? `pid ${pid}`}`, presents, {
      maxTracks: 4,
      moments: true,
      extent: ({ at, duration_ns: ns }) => [at, at + (ns ?? 0)],
      color: () => plan.colorOf(process),
      subject: (row) => ({
        kind: "present",
        row,
        pid,
        tid: row.tid,
        title: `Present of ${withId(process, pid)}`,
        from: row.at,
        to: row.at + (row.duration_ns ?? 0),
        facts: [["Called at", formatMoment(row.at)], ["The call took", knownTime(row.duration_ns) || "unknown"], ["API", row.api],
          ["Swapchain", row.swapchain !== null && String(row.swapchain)], ["Thread", row.tid !== null && threadLabel(run, row.tid)]],
      }),
    }));
  }
}

/**
 * @param {RowPlan} plan
 * @param {Run} run
 */
function addMarkers(plan, run) {
  const shown = run.markers.rows.filter((marker) => !run.spans.rows.length || !marker.of_span);
  for (const markers of plan.largest("processes with markers", groupBy(shown, (marker) => marker.pid))) {
    const { pid } = markers[0];
    const writers = [...new Set(markers.map(({ tid }) => plan.nameOf(pid, tid)))];
    const name = writers.length === 1 ? writers[0] : null;
    const lane = momentLane("marker", pid === null ? "Markers" : `Markers: ${name ?? `pid ${pid}`}`, markers, "--faint",
      (marker) => marker.text, (marker) => [["Thread", marker.tid !== null && String(marker.tid)], ["Text", marker.text]]);
    if (name === null) plan.add(MARKER_GROUP, lane);
    else plan.process(name).lanes.push(lane);
  }
}

/**
 * @param {RowPlan} plan
 * @param {Run} run
 */
function addSpans(plan, run) {
  for (const spans of plan.largest("threads with spans", groupBy(run.spans.rows, (span) => span.tid))) {
    plan.process(spans[0].process).lanes.push(new MarkLane(`Spans: ${withId(spans[0].thread, spans[0].tid)}`, spans, {
      maxTracks: 12,
      extent: (span) => [span.at, span.at + (span.duration_ns ?? 0)],
      color: (span) => plan.colorOf(span.process),
      text: (span) => span.name,
      subject: (span) => ({
        kind: "span",
        row: span,
        pid: span.pid,
        tid: span.tid,
        title: span.name ?? "Span",
        from: span.at,
        to: span.at + (span.duration_ns ?? 0),
        facts: [["Began at", formatMoment(span.at)], ["Duration", knownTime(span.duration_ns) || "unknown"],
          ["Process", withId(span.process, span.pid)]],
      }),
    }));
  }
}
