// What the run shows, in sentences: the first thing on the page.
"use strict";

const MAX_LATE_FINDINGS = 6;
const MAX_TRIGGER_FINDINGS = 3;
// A job that is still on its ring after this long was not merely under way when the run ended. As in tally.c.
const STUCK_NS = 100e6;

/** @typedef {{tone: "bad" | "doubt" | "good" | "plain", text: string, subject?: Subject}} Finding */

/**
 * @param {Run} run
 * @returns {Finding[]}
 */
function triggerFindings(run) {
  /** @type {Finding[]} */
  const findings = run.triggers.slice(0, MAX_TRIGGER_FINDINGS).map((trigger) => {
    const at = trigger.at ?? 0;
    const job = run.jobsById.get(trigger.job_id ?? -1);
    const why = job ? `a job of ${job.process ?? NO_OWNER} stalled on ${job.timeline ?? "its ring"}` : trigger.name;
    return {
      tone: job ? "bad" : "plain",
      text: `The flight recorder was triggered at ${formatMoment(at)}: ${why}.`,
      subject: job ? jobSubject(run, job) : { row: trigger, title: "Trigger", from: at, to: at, facts: [["Why", why]] },
    };
  });
  const more = run.triggers.length - findings.length;
  return more ? [...findings, { tone: "plain", text: `The timeline has ${plural(more, "more trigger")}.` }] : findings;
}

/**
 * @param {Run} run
 * @returns {Finding[]}
 */
function failureFindings(run) {
  const status = run.report.info.exit_status ?? "0";
  const stuck = run.jobs.rows.filter((job) => (elapsed(job.run, job.open) ?? 0) > STUCK_NS).sort((a, b) => a.at - b.at);
  /** @type {Finding[]} */
  const findings = groupBy(stuck, (job) => ringName(run, job)).slice(0, MAX_TRIGGER_FINDINGS).map(([job]) => ({
    tone: "bad",
    text: `A job of ${job.process ?? NO_OWNER} was on ${ringName(run, job)} for the last ` +
      `${formatTime(elapsed(job.run, job.open))} of the run, and no end was seen. No figure counts that time.`,
    subject: jobSubject(run, job),
  }));
  return status === "0" ? findings : [{ tone: "bad", text: `The command exited with status ${status}.` }, ...findings];
}

/**
 * @param {Run} run
 * @returns {Finding[]}
 */
function frameFindings(run) {
  const { late_frames: causes, totals } = run.report;
  const count = totals["frame.count"];
  if (count && totals["frame.late"] === 0) return [{ tone: "good", text: `None of ${plural(count, "frame")} was late.` }];
  /** @type {Finding[]} */
  const findings = causes.slice(0, MAX_LATE_FINDINGS).map((late) => {
    const worst = run.frames.rows.find((frame) => frame.at === late.worst_offset_ns && frame.process === late.process);
    const drops = late.clock_drops ? ` The GPU's clock had dropped in ${formatCount(late.clock_drops)}.` : "";
    return {
      tone: "bad",
      text: `${late.process ?? NO_OWNER} had ${plural(late.frames, "late frame")} ${causePhrase(late)}; ` +
        `${late.frames > 1 ? "the worst" : "it"} took ${formatTime(late.worst_ns)}.${drops}`,
      subject: worst && frameSubject(worst),
    };
  });
  const others = causes.slice(MAX_LATE_FINDINGS).reduce((sum, late) => sum + late.frames, 0);
  if (others) findings.push({ tone: "bad", text: `Other causes or culprits made ${plural(others, "more frame")} late.` });
  return findings;
}

/**
 * @param {Run} run
 * @returns {Finding[]}
 */
function gpuFindings(run) {
  const { processes, totals, threads } = run.report;
  if (!processes.length) {
    const busiest = threads.length ? ` The busiest thread was ${threads[0].thread}, with ${formatTime(threads[0].cpu_ns)}.` : "";
    return [{ tone: "plain", text: `No complete GPU jobs were recorded.${busiest}` }];
  }
  const busy = totals["gpu.busy"] === undefined ? "" : ` ${run.severalGpus ? "At least one" : "The"} GPU was busy ` +
    `${formatPercent(totals["gpu.busy"])} of the ${formatTime(run.report.run.window_ns)} covered.`;
  const [most] = processes;
  /** @type {Finding[]} */
  const findings = [{
    tone: "plain",
    text: `${most.process} held the GPU most: ${formatPercent(most.share)} of execution, in ${plural(most.jobs, "job")}.${busy}`,
  }];
  for (const { waiter, holder, jobs, holders, hw_queue_ns: waited } of run.contention) {
    const worst = run.jobs.rows
      .filter((job) => job.process === waiter && job.blocked_by === holder && job.blocked_ns && !job.suspect_reason)
      .reduce((/** @type {?Job} */ a, b) => ((a?.blocked_ns ?? 0) >= (b.blocked_ns ?? 0) ? a : b), null);
    const whom = holders > 1 ? `${holders} processes named ` : holder === waiter ? "another " : "";
    findings.push({
      tone: "plain",
      text: `${jobs === null ? "Jobs" : plural(jobs, "job")} of ${waiter ?? NO_OWNER} waited behind ` +
        `${whom}${holder ?? NO_OWNER}, for ${formatTime(waited)} in all.`,
      subject: worst ? jobSubject(run, worst) : undefined,
    });
  }
  return findings;
}

/**
 * @param {Run} run
 * @returns {Finding[]}
 */
function missingFindings(run) {
  const { gaps, totals, run: { level } } = run.report;
  const parts = gaps.filter((gap) => gap.source !== "start").map((gap) => {
    const lost = gap.lost ? `, ${formatCount(gap.lost)}${gap.uncounted ? " or more" : ""} lost` : "";
    return `${plural(gap.gaps, "gap")}${lost}: ${gap.reason}.`;
  });
  if (run.windowFrom > 0) {
    parts.unshift(`The first ${formatTime(run.windowFrom)} is not covered: not every CPU has events yet.`);
  }
  if (totals["gpu.incomplete"]) parts.push(`Jobs that lack a run or an end: ${formatCount(totals["gpu.incomplete"])}.`);
  if (totals["gpu.suspect"]) parts.push(`Suspect jobs, left out of the figures: ${formatCount(totals["gpu.suspect"])}.`);
  if (totals["frame.suspect"]) {
    parts.push(`Frames that may lack events, and were not judged: ${formatCount(totals["frame.suspect"])}.`);
  }
  if (level === "summary") parts.push("This run was stored as metrics only; for a timeline, report on its log.");
  return parts.length ? [{ tone: "doubt", text: parts.join(" ") }] : [];
}

/** @param {Run} run */
function frameRule(run) {
  const [rule] = run.report.frame_rules;
  if (!rule) return "There are no frames, since there are no vblanks. --frame-marker cuts a run at a program's markers.";
  const boundary = rule.marker === null
    ? `the vblanks of crtc ${rule.crtc} that show new work` : `markers that match "${rule.marker}"`;
  const budget = rule.budget_ns === null ? "There are no vblanks, so a budget needs --frame-budget"
    : `The budget is ${formatTime(rule.budget_ns)}${rule.budget_from === "refresh" ? ": the refresh period plus 10%" : ""}`;
  return `Frames run between ${boundary}${run.report.frames.length ? "" : ", and none was found"}. ${budget}.`;
}

/**
 * @param {Run} run
 * @param {Timeline} timeline
 */
function findingsView(run, timeline) {
  const findings = [triggerFindings, failureFindings, frameFindings, gpuFindings, missingFindings].flatMap((find) => find(run));
  return element("section", { id: "findings" },
    element("h2", {}, "Findings"),
    element("ul", { class: "findings" }, ...findings.map(({ tone, text, subject }) =>
      element("li", { class: tone }, text, !!subject && button("Show", () => timeline.jump(subject))))),
    element("p", { class: "faint" }, frameRule(run)));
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
