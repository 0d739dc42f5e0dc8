// The rows of the GPU and the displays.
"use strict";

const MAX_QUEUE_TRACKS = 16;

/**
 * @param {RowPlan} plan
 * @param {Run} run
 */
function addRings(plan, run) {
  const style = {
    color: (/** @type {Job} */ job) =>
      (job.suspect_reason && job.suspect_reason !== "firmware_scheduled" ? OTHER_COLOR : plan.colorOf(job.process)),
    text: (/** @type {Job} */ job) => job.process,
    subject: (/** @type {Job} */ job) => jobSubject(run, job),
  };
  const keyOf = (/** @type {Job} */ job) => ringName(run, job);
  for (const jobs of plan.largest("rings", groupBy(run.jobs.rows, keyOf))) {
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
    plan.add(GPU_GROUP, queues);
    plan.add(GPU_GROUP, new MarkLane(`${name}: execution`, executed, {
      ...style,
      color: (job) => (job.suspect_reason ? OTHER_COLOR : plan.colorOf(job.process)),
      maxTracks: 2,
      extent: (job) => [job.at + (job.start ?? 0), job.at + (job.done ?? 0)],
    }));
    if (queues.clipped) {
      plan.remarks.push(`${name} had over ${MAX_QUEUE_TRACKS} jobs queued at once, so ` +
        `${formatCount(queues.clipped)} are drawn without their beginning.`);
    }
  }
}

/**
 * @param {Submission} submission
 * @returns {[number, number]}
 */
function submissionExtent({ at, start, done }) {
  return [at + Math.min(start ?? 0, 0), at + Math.max(done ?? 0, 0)];
}

/**
 * @param {RowPlan} plan
 * @param {Run} run
 */
function addSubmissions(plan, run) {
  const queues = groupBy(run.submissions.rows, ({ pid, device, queue }) => `${pid} ${device} ${queue}`);
  for (const submissions of plan.largest("Vulkan queues", queues)) {
    const { process, pid, queue } = submissions[0];
    plan.add(GPU_GROUP, new MarkLane(`Measured: ${[process ?? `pid ${pid}`, queue].filter(Boolean).join(", ")}`, submissions, {
      maxTracks: 4,
      extent: submissionExtent,
      color: (row) => (row.start === null ? OTHER_COLOR : plan.colorOf(row.process)),
      text: (row) => (row.elapsed_ns === null ? null : formatTime(row.elapsed_ns)),
      stages: (row) => [[row.at + (row.start ?? row.done ?? 0), HW_QUEUE_OPACITY], [submissionExtent(row)[1], 1]],
      subject: (row) => {
        const [from, to] = submissionExtent(row);
        const moment = (/** @type {?number} */ offset) => offset !== null && formatMoment(row.at + offset);
        /** @type {Fact[]} */
        const facts = [["Queue", [row.queue, row.device].filter(Boolean).join(" on ")], ["Submitted at", moment(0)],
          ["Reached at", moment(row.start)], ["Done at", moment(row.done)],
          ["Measured", knownTime(row.elapsed_ns) || "it could not be timed"], ["Shared the GPU with", row.shared_with]];
        return { kind: "submission", row, pid, tid: row.tid, title: `Submission of ${withId(process, pid)}`, from, to, facts };
      },
    }));
  }
}

/**
 * @param {RowPlan} plan
 * @param {Run} run
 */
function addDisplays(plan, run) {
  const severalGpus = new Set(run.flips.rows.map((flip) => flip.device)).size > 1;
  const displayOf = (/** @type {Flip} */ { crtc, device }) =>
    `${crtc === null ? "a display" : `crtc ${crtc}`}${severalGpus ? ` of ${device ?? "an unknown GPU"}` : ""}`;
  const count = (/** @type {?number} */ seq) => seq !== null && String(seq);
  for (const flips of plan.largest("displays with flips", groupBy(run.flips.rows, displayOf))) {
    plan.add(DISPLAY_GROUP, momentLane("flip", `Flips: ${displayOf(flips[0])}`, flips, "--accent", () => null,
      ({ seq, pid }) => [["Vblank", count(seq)], ["Asked for by", withId(plan.nameOf(pid, null), pid)]]));
  }
  for (const vblanks of plan.largest("displays", groupBy(run.vblanks.rows, (vblank) => vblank.crtc))) {
    plan.add(DISPLAY_GROUP, momentLane("vblank", `Vblanks: crtc ${vblanks[0].crtc}`, vblanks, "--faint", () => null,
      ({ seq }) => [["Count", count(seq)]]));
  }
}
