// The findings, first on the page. analyze/report/findings/ words them; this only finds what "Show" jumps to.
"use strict";

/**
 * For each type of reference, looks for the row that it describes. A thinned run may lack that row.
 * @type {Record<string, ((run: Run, reference: Reference) => Subject | undefined) | undefined>}
 */
const SUBJECT_LOOKUPS = {
  trigger(run, { offset_ns: at }) {
    const trigger = run.triggers.find((row) => row.at === at);
    return trigger && { row: trigger, title: "Trigger", from: at ?? 0, to: at ?? 0, facts: [["Why", triggerWords(trigger)]] };
  },
  frame(run, { offset_ns: at, process }) {
    const frame = run.frames.rows.find((row) => row.at === at && row.process === process);
    return frame && frameSubject(frame);
  },
  job(run, { job_id: id, offset_ns: at, process }) {
    const job = id !== null ? run.jobsById.get(id)
      : run.jobs.rows.find((row) => row.run !== null && row.at + row.run === at && row.process === process);
    return job && jobSubject(run, job);
  },
  wait(run, { process, blocked_by: holder }) {
    const jobs = run.jobs.rows
      .filter((job) => job.process === process && job.blocked_by === holder && (job.blocked_ns || job.suspect_reason) && isMeasured(job));
    if (!jobs.length) return undefined;
    return jobSubject(run, jobs.reduce((a, b) => ((a.blocked_ns ?? 0) >= (b.blocked_ns ?? 0) ? a : b)));
  },
  dependency(run, { process, blocked_by: holder }) {
    const own = run.jobs.rows.filter((job) => job.process === process && job.dependency_ns);
    // The driver's jobs are depended on under the name of the process that submitted them.
    const jobs = holder === "(driver)" ? [] : own.filter((job) => job.depends_on === holder);
    if (!jobs.length) return undefined;
    return jobSubject(run, jobs.reduce((a, b) => ((a.dependency_ns ?? 0) >= (b.dependency_ns ?? 0) ? a : b)));
  },
};

/**
 * The row that a finding is about, or else its stretch of time.
 * @param {Run} run
 * @param {Finding} finding
 * @returns {Subject | undefined}
 */
function findingSubject(run, { topic, subject: reference }) {
  if (!reference) return undefined;
  const found = SUBJECT_LOOKUPS[reference.type]?.(run, reference);
  if (found || reference.offset_ns === null) return found;
  const from = reference.offset_ns;
  const to = from + (reference.duration_ns ?? 0);
  // Such a stretch is one in which events are missing, so it is not of the kind `range`, which has statistics.
  return { ...rangeSubject(from, to), kind: "gap", title: topic, facts: [["From", formatMoment(from)], ["To", formatMoment(to)]] };
}

/**
 * @param {Run} run
 * @param {?Timeline} timeline null if the page has none to jump to
 */
function findingsView(run, timeline) {
  const items = run.report.findings.map((finding) => {
    const subject = timeline && findingSubject(run, finding);
    return element("li", { class: finding.tone }, finding.text, !!subject && button("Show", () => timeline.jump(subject)));
  });
  return element("section", { id: "findings" }, element("h2", {}, "Findings"), element("ul", { class: "findings" }, ...items));
}

/**
 * @param {string} label
 * @param {() => void} action
 */
function button(label, action) {
  const made = element("button", { type: "button" }, label);
  made.addEventListener("click", action);
  return made;
}
