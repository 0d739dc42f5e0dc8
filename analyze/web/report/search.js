// The search box: finds jobs, frames, threads, markers, spans and stack samples, and steps through them in order of time.
"use strict";

const SEARCH_FIELDS = ["anything", "job", "seqno", "process", "thread", "marker", "span", "function"];

/**
 * A name matches by any part of it, in either case. An id matches only as a whole.
 * @typedef {object} Query
 * @property {(field: string, name: ?string | undefined) => boolean} names
 * @property {(field: string, id: number | string | null) => boolean} numbers
 * @property {(job: Job) => boolean} isFence written CONTEXT:SEQNO
 *
 * @typedef {{at: number, subject: () => Subject}} Match
 * @typedef {{noun: string, section: string, matches: Match[]}} Found `section` is empty for what is never thinned.
 */

/**
 * @param {string} typed
 * @param {string} chosen one of SEARCH_FIELDS
 * @returns {Query}
 */
function parseQuery(typed, chosen) {
  const text = typed.trim().toLowerCase();
  const [, prefix, digits] = /^(?:(job|seqno|frame|process|thread)\s*)?(\d+)$/.exec(text.replaceAll(",", "")) ?? [];
  const [, context, seqno] = /^(\d+)\s*(?::|, )\s*(\d+)$/.exec(text) ?? [];
  const allows = (/** @type {string} */ field) => chosen === "anything" || chosen === field;
  // Ids beyond a double's digits are text in the page's data.
  const id = Number.isSafeInteger(Number(digits)) ? Number(digits) : digits;
  /** @type {Map<string, boolean>} */
  const verdicts = new Map();
  return {
    names(field, name) {
      if (!name || !allows(field)) return false;
      if (!verdicts.has(name)) verdicts.set(name, name.toLowerCase().includes(text));
      return verdicts.get(name) === true;
    },
    numbers: (field, value) => value === id && allows(field) && (!prefix || prefix === field),
    isFence: (job) => !!seqno && allows("seqno") && String(job.seqno) === seqno && String(job.context) === context,
  };
}

/**
 * What a row's lane says of it. A row may have no lane, and then has only a title.
 * @param {Timeline} timeline
 * @param {{at: number, duration_ns?: ?number}} row
 * @param {string} title
 * @returns {Subject}
 */
function subjectInLanes(timeline, row, title) {
  for (const { lane } of timeline.lanes) {
    const box = lane.locate(row);
    const view = Object.assign(new TimeView(), { from: box?.from, to: (box?.from ?? 0) + 1, width: 100 });
    const found = box && lane.find(view, box.to > box.from ? 50 : 0, box.top + box.height / 2);
    if (found?.row === row) return found;
  }
  return { row, title, from: row.at, to: row.at + (row.duration_ns ?? 0), facts: [["At", formatMoment(row.at)]] };
}

/**
 * @param {Run} run
 * @param {StackSample} sample
 * @returns {Subject}
 */
function sampleSubject(run, sample) {
  const calls = run.stackOf(sample.stack_id).map((call) => functionName({ process: null, ...call }));
  return {
    kind: "sample",
    row: sample,
    pid: sample.pid,
    tid: sample.tid,
    title: `Stack sample of ${withId(sample.thread, sample.tid) ?? NO_OWNER}`,
    from: sample.at,
    to: sample.at,
    facts: [["At", formatMoment(sample.at)], ["Event", sample.event], ["Thread was", sample.blocked ? "going to sleep" : "running"],
      ["Stands for", sample.count > 1 && plural(sample.count, "sample")],
      ["Calls, innermost first", [...calls, ...(sample.cut ? [CUT_CALL.function] : [])].join(" \u2190 ")]],
  };
}

/**
 * @param {Run} run
 * @param {Timeline} timeline
 * @param {Query} query
 * @returns {Found[]}
 */
function findMatches(run, timeline, { names, numbers, isFence }) {
  const owned = (/** @type {{pid: ?number, tid?: ?number, process?: ?string, thread?: ?string}} */ row) =>
    names("process", row.process) || names("thread", row.thread) || numbers("process", row.pid) || numbers("thread", row.tid ?? null);
  const stacks = new Set([...new Set(run.stackSamples.rows.map((sample) => sample.stack_id))].filter((id) =>
    run.stackOf(id).some((call) => names("function", functionName({ process: null, ...call })))));
  /**
   * @template {{at: number}} Row
   * @param {string} noun
   * @param {string} section
   * @param {Row[]} rows
   * @param {(row: Row) => Subject} subject
   */
  const found = (noun, section, rows, subject) =>
    ({ noun, section, matches: rows.map((row) => ({ at: row.at, subject: () => subject(row) })) });
  const threads = run.threadStates.filter((thread) => thread.states.count && owned(thread)).map((thread) => ({ thread, at: thread.states.at[0] }));
  return [
    found("job", "jobs", run.jobs.rows.filter((job) => numbers("job", job.job_id) || numbers("seqno", job.seqno) || isFence(job) ||
      owned(job) || names("job", job.timeline) || names("job", job.purpose)), (job) => jobSubject(run, job)),
    found("frame", "frames", run.frames.rows.filter((frame) => numbers("frame", frame.frame_id) || owned(frame)), frameSubject),
    found("thread", "", threads, (row) =>
      timeline.lanes.find(({ lane }) => lane.tid === row.thread.tid)?.lane.next(-Infinity, 1) ??
        subjectInLanes(timeline, row, `Thread ${withId(row.thread.thread, row.thread.tid)}`)),
    found("marker", "markers", run.markers.rows.filter((marker) => names("marker", marker.text) || owned(marker)),
      (marker) => subjectInLanes(timeline, marker, `Marker ${marker.text}`)),
    found("span", "spans", run.spans.rows.filter((span) => names("span", span.name) || owned(span)),
      (span) => subjectInLanes(timeline, span, span.name ?? "Span")),
    found("sample", "samples", run.stackSamples.rows.filter((sample) => stacks.has(sample.stack_id)),
      (sample) => sampleSubject(run, sample)),
  ];
}

class Search {
  input = element("input", { type: "search", placeholder: "Search ( / )", "aria-label": "Search" });
  field = element("select", { "aria-label": "Search by" }, ...SEARCH_FIELDS.map((field) => element("option", {}, field)));
  status = element("span", { role: "status" });
  caution = element("span", { class: "caution", hidden: "" });
  steps = element("span", { hidden: "" }, button("Previous", () => this.step(-1)), " ", button("Next", () => this.step(1)));
  root = element("span", { id: "search", role: "search" }, this.input, this.field, this.steps, this.status, this.caution);
  /** @type {Match[]} In order of time. */
  matches = [];
  /** -1 until the first step. */
  position = -1;
  counts = "";

  /**
   * @param {Run} run
   * @param {Timeline} timeline
   */
  constructor(run, timeline) {
    this.run = run;
    this.timeline = timeline;
    this.input.addEventListener("input", () => this.find());
    this.field.addEventListener("change", () => this.find());
    this.input.addEventListener("keydown", (event) => this.press(event));
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || isTaken(event)) return;
      event.preventDefault();
      this.input.focus();
      this.input.select();
    });
    timeline.overlays.push((surface) => this.draw(surface));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key === "Enter") this.step(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") this.timeline.root.focus({ preventScroll: true });
  }

  find() {
    const { run, input: { value: text }, field: { value: field } } = this;
    const found = text.trim() ? findMatches(run, this.timeline, parseQuery(text, field)) : [];
    const thinned = found.filter(({ section }) => isThinned(run, section)).map(({ noun }) => `${noun}s`);
    this.matches = found.flatMap(({ matches }) => matches).sort((a, b) => a.at - b.at);
    this.position = -1;
    this.counts = found.filter(({ matches }) => matches.length).map(({ noun, matches }) => plural(matches.length, noun)).join(", ");
    this.status.textContent = this.counts || (found.length ? `No match${thinned.length ? " in the page" : ""}` : "");
    this.caution.textContent = `The run may have more: the page has only some of its ${thinned.join(", ")}.`;
    this.caution.hidden = !thinned.length;
    this.steps.hidden = !this.matches.length;
    this.timeline.redraw();
  }

  /**
   * The first step goes from the edge of the view, and the last match is followed by the first.
   * @param {1 | -1} direction
   */
  step(direction) {
    const { matches, timeline } = this;
    if (!matches.length) return;
    const { from, to } = timeline.view;
    const inView = firstIndex(matches.length, (i) => (direction > 0 ? matches[i].at >= from : matches[i].at > to));
    const next = this.position < 0 ? inView + Math.min(direction, 0) : this.position + direction;
    const focused = document.activeElement;
    this.position = (next + matches.length) % matches.length;
    this.status.textContent = `${formatCount(this.position + 1)} of ${formatCount(matches.length)}: ${this.counts}`;
    timeline.jump(matches[this.position].subject());
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  }

  /**
   * A tick under the axis in each pixel that has a match.
   * @param {Surface} surface
   */
  draw({ pen, view, color }) {
    const { matches } = this;
    pen.fillStyle = color("--accent");
    for (let x = 0; x < view.width; x++) {
      const match = matches.at(firstIndex(matches.length, (i) => matches[i].at >= view.time(x)));
      if (!match) return;
      x = Math.max(Math.floor(view.x(match.at)), x);
      pen.fillRect(x, 0, 2, 6);
    }
  }
}
