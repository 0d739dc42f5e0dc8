// What the page says about the thing under the pointer.
"use strict";

/**
 * @typedef {[string, string | null | false]} Fact One without a value is left out.
 * @typedef {object} Subject
 * @property {string} [kind] job, frame, state, span, marker, range, ...
 * @property {string} [key] `KIND:ID`, short and stable, which findSubject() turns back
 * @property {?number} [pid]
 * @property {?number} [tid]
 * @property {object} row by which lanes know it
 * @property {object} [related] a row to outline with it
 * @property {string} title
 * @property {number} from
 * @property {number} to
 * @property {Fact[]} facts
 */

const NO_OWNER = "(no owner)";

/**
 * To the microsecond.
 * @param {number} ns
 */
function formatMoment(ns) {
  return `${(ns / 1e9).toFixed(6)} s`;
}

/** @param {?number} ns */
function knownTime(ns) {
  return ns !== null && formatTime(ns);
}

/**
 * @param {?string} name
 * @param {?number} id
 */
function withId(name, id) {
  return id === null ? name : `${name ?? "unknown"} (${id})`;
}

/**
 * What a job waited for longest: a dependency, other processes on its engine, or neither, as behind its own jobs.
 * schemas/queries/slowest-jobs.sql has the same rule.
 * @param {Job} job
 */
function heldUpBy(job) {
  const [dependency, blocked] = [job.dependency_ns ?? 0, job.blocked_ns ?? 0];
  const rest = (elapsed(job.submit, job.start) ?? 0) - dependency - blocked;
  if (job.blocked_ns === null && !dependency) return job.blocked_by && `perhaps ${job.blocked_by}`;
  if (!dependency && !blocked) return null;
  if (rest > Math.max(dependency, blocked)) return `its own queue, for ${formatTime(rest)}`;
  if (dependency >= blocked) return `${job.depends_on ?? "no known process"}, for ${formatTime(dependency)} (a dependency)`;
  return `mostly ${job.blocked_by ?? NO_OWNER}, for ${startInDoubt(job) ? "an estimated " : ""}${formatTime(blocked)}`;
}

/**
 * @param {Run} run
 * @param {Job} job
 * @returns {Subject}
 */
function jobSubject(run, job) {
  const behind = run.jobsById.get(job.behind_job_id ?? -1);
  const missing = [job.run === null && "run", job.done === null && "end"].filter(Boolean);
  const doubt = startInDoubt(job) ? " (in doubt)" : "";
  const moment = (/** @type {?number} */ offset) => offset !== null && formatMoment(job.at + offset);
  return {
    kind: "job",
    key: `job:${job.job_id}`,
    pid: job.pid,
    tid: job.tid,
    row: job,
    related: behind,
    title: `Job ${job.job_id} of ${job.process ?? NO_OWNER}`,
    from: job.at,
    to: job.at + jobLength(job),
    facts: [
      ["Held up by", heldUpBy(job)],
      ["Ring", [job.timeline, job.device].filter(Boolean).join(" on ")],
      ["Queue", job.queue],
      ["Not GPU time", !!job.off_gpu && "an NPU or the CPU executes it"],
      ["The driver's own", inWords("gpu_jobs.purpose", job.purpose)],
      ["Context, seqno", job.seqno !== null && `${job.context}, ${job.seqno}`],
      [job.purpose ? "Submitted in" : "Process", withId(job.purpose ? job.submitter : job.process, job.pid)],
      ["Thread", withId(job.thread, job.tid)],
      ["Submitted at", moment(job.submit)],
      ["On the ring at", moment(job.run)],
      ["Done at", moment(job.done)],
      ["Software queue", knownTime(elapsed(job.submit, job.run))],
      [`Hardware queue${doubt}`, knownTime(elapsed(job.run, job.start))],
      [job.exec_measured ? "Execution" : `Execution${doubt || " (est.)"}`, knownTime(elapsed(job.start, job.done))],
      ["Latency", knownTime(elapsed(job.submit, job.done))],
      ["Waited behind", job.behind_job_id !== null &&
        `job ${job.behind_job_id}${behind ? ` of ${behind.process ?? NO_OWNER}` : ""}`],
      ["Shared its engine with", !job.blocked_ns && job.suspect_reason !== null && job.blocked_by],
      [`Others had its engine${doubt}`, !!job.blocked_ns &&
        `${formatTime(job.blocked_ns)}${job.blocked_by ? `, mostly ${job.blocked_by}` : ""}`],
      ["Dependency", !!job.dependency_ns &&
        `${formatTime(job.dependency_ns)}${job.depends_on ? `, on ${job.depends_on}` : ""}`],
      ["On the ring for", job.open !== null && `${formatTime(elapsed(job.run, job.open))}, until the run ended`],
      ["Incomplete", missing.length > 0 && `its ${missing.join(" and ")} went unseen`],
      ["Batched", !!job.batched && "ended by the same interrupt as the job before, so it looks too short"],
      ["Suspect", inWords("gpu_jobs.suspect_reason", job.suspect_reason)],
    ],
  };
}

/**
 * @param {Frame} frame
 * @returns {Subject}
 */
function frameSubject(frame) {
  const drop = frame.gpu_clock_drop ? `, ${formatPercent(frame.gpu_clock_drop)} below usual` : "";
  return {
    kind: "frame",
    key: `frame:${frame.frame_id}`,
    pid: frame.pid,
    row: frame,
    title: [`Frame ${frame.frame_id}`, withId(frame.process, frame.pid)].filter(Boolean).join(" of "),
    from: frame.at,
    to: frame.at + frame.duration_ns,
    facts: [
      ["Began at", formatMoment(frame.at)],
      ["Duration", formatTime(frame.duration_ns)],
      ["Boundary", inWords("frames.boundary", frame.boundary)],
      ["Marker", frame.marker],
      ["Budget", knownTime(frame.budget_ns)],
      ["Late", frame.why_late],
      ["Suspect", !!frame.suspect && "events may be missing from it"],
      ["CPU", knownTime(frame.cpu_ns)],
      ["CPU: running", knownTime(frame.cpu_running_ns)],
      ["CPU: waiting", knownTime(frame.cpu_waiting_ns)],
      ["CPU: asleep", knownTime(frame.cpu_asleep_ns)],
      ["Own GPU work", knownTime(frame.gpu_ns)],
      ["Behind others", knownTime(frame.gpu_contention_ns)],
      ["Dependency", knownTime(frame.dependency_ns)],
      ["Otherwise queued", knownTime(frame.queue_ns)],
      ["Idle", knownTime(frame.idle_ns)],
      ["GPU clock", frame.gpu_clock_hz !== null && `${Math.round(frame.gpu_clock_hz / 1e6)} MHz${drop}`],
    ],
  };
}

/**
 * A stretch of time, in either order of its ends.
 * @param {number} one
 * @param {number} other
 * @returns {Subject}
 */
function rangeSubject(one, other) {
  const [from, to] = [Math.round(Math.min(one, other)), Math.round(Math.max(one, other))];
  return {
    kind: "range",
    key: `range:${from}:${to}`,
    row: {},
    title: `Range of ${formatTime(to - from)}`,
    from,
    to,
    facts: [["Length", formatTime(to - from)]],
  };
}

/**
 * What a lane shows at a time. It serves every kind of subject that has no number of its own.
 * @param {string} kind
 * @param {string} laneKey
 * @param {number} from where the subject begins
 */
function laneSubjectKey(kind, laneKey, from) {
  return `${kind}:${from}:${laneKey}`;
}

/**
 * The subject that has this key. A thinned run, or another run, may lack it.
 * @param {Run} run
 * @param {string} key
 * @param {Lane[]} lanes those that laneSubjectKey() may have named
 * @returns {Subject | undefined}
 */
function findSubject(run, key, lanes = []) {
  const [, kind, number, rest] = /^(\w+):(-?\d+)(?::(.*))?$/s.exec(key) ?? [];
  const id = Number(number);
  if (kind === "job") {
    const job = run.jobsById.get(id);
    return job && jobSubject(run, job);
  }
  if (kind === "frame") {
    const frame = run.frames.rows.find((row) => row.frame_id === id);
    return frame && frameSubject(frame);
  }
  if (kind === "range") return /^-?\d+$/.test(rest) ? rangeSubject(id, Number(rest)) : undefined;
  const found = lanes.find((lane) => rest !== undefined && lane.key === rest)?.next(id - 0.5, 1);
  return found?.from === id ? found : undefined;
}

/** @param {Subject} subject */
function subjectView(subject) {
  const facts = subject.facts.map(([name, value]) =>
    value && element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  return [element("h3", {}, subject.title), element("dl", {}, ...facts)];
}
