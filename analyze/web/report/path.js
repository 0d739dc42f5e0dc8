// A selected frame's critical path: drawn across the rows, and listed in the details.
"use strict";

const MIN_PATH_PX = 12;
const MAX_LISTED_STEPS = 12;

/**
 * Consecutive steps in one place: a thread's row, a job's mark, or the frame's own mark if neither has a row.
 * @typedef {object} Leg
 * @property {number} from
 * @property {number} to
 * @property {Lane} lane
 * @property {object} [row] the mark, if it is not the whole lane
 * @property {PathStep[]} steps
 */

/**
 * How many waits lie between the frame's own thread and a step.
 * @param {PathStep} step
 */
function stepDepth(step) {
  return step.waiters.length + (step.kind === "dependency" ? 1 : 0);
}

/**
 * Who did what.
 * @param {PathStep} step
 */
function stepWords(step) {
  const who = step.job_id !== null ? `Job ${step.job_id} of ${step.process ?? NO_OWNER}`
    : withId(step.thread ?? step.process, step.tid) ?? "The frame";
  const rival = step.kind !== "dependency" && (step.culprit_thread ?? step.culprit);
  const reason = step.reason !== "work" && step.reason !== "sleep" && inWords("frames.reason", step.reason);
  return `${who} ${inWords("frame_path.kind", step.kind)}${rival ? ` behind ${rival}` : ""}` +
    `${reason ? ` (${reason})` : ""}${step.function ? `, in ${step.function}` : ""}`;
}

class CriticalPath {
  /** @type {Leg[]} */
  legs = [];
  /** @type {Leg[]} What stays bright beside the path: the frame, and the jobs that had an engine that it waited for. */
  context = [];
  /** Takes the colour out of what is off the path. Unlike dimming, that leaves text its contrast. */
  veil = element("canvas", { id: "veil" });

  /**
   * @param {Run} run
   * @param {Timeline} timeline
   */
  constructor(run, timeline) {
    this.run = run;
    this.timeline = timeline;
    timeline.addEventListener("select", () => this.follow(timeline.selected));
    timeline.overlay.before(this.veil);
    timeline.overlays.unshift((surface) => this.draw(surface));
    timeline.addPanel("Critical path", (subject) => this.panel(subject));
  }

  /** @param {Subject} [subject] */
  stepsOf(subject) {
    return subject?.kind === "frame" ? this.run.pathOf(/** @type {Frame} */ (subject.row)) : [];
  }

  /** @param {Subject} [subject] */
  follow(subject) {
    const steps = this.stepsOf(subject);
    [this.legs, this.context] = [[], []];
    if (!subject || !steps.length) return;
    const lanes = this.timeline.rows.views.map(({ lane }) => lane);
    const threads = new Map(lanes.map((lane) => [lane.tid, lane]));
    const homeOf = (/** @type {object | undefined} */ row) => {
      const lane = row && lanes.find((each) => each.locate(row));
      return lane && { lane, row };
    };
    const own = homeOf(subject.row);
    if (own) this.context.push({ ...own, from: subject.from, to: subject.to, steps: [] });
    for (const step of steps) {
      const job = this.run.jobsById.get(step.job_id ?? -1);
      const thread = step.job_id === null && step.tid !== null && threads.get(step.tid);
      const home = thread ? { lane: thread, row: undefined } : homeOf(job) ?? own;
      const [from, to, last] = [step.at, step.at + step.duration_ns, this.legs.at(-1)];
      if (!home) continue;
      if (last?.lane === home.lane && last.row === home.row) last.to = to;
      else this.legs.push({ ...home, from, to, steps: [] });
      this.legs.at(-1)?.steps.push(step);
      const ahead = step.kind === "gpu_contention" && homeOf(this.run.jobsById.get(job?.behind_job_id ?? -1));
      if (ahead) this.context.push({ ...ahead, from, to, steps: [] });
    }
    for (const lane of this.lanes()) this.timeline.rows.reveal(lane);
  }

  lanes() {
    return [...new Set([...this.context, ...this.legs].map(({ lane }) => lane))];
  }

  /** @param {Surface} surface */
  draw({ pen, view, color }) {
    const { legs, timeline, veil } = this;
    veil.hidden = true;
    if (!legs.length) return;
    const [left, right] = [view.clippedX(legs[0].from), view.clippedX(legs[legs.length - 1].to)];
    if (right - left < MIN_PATH_PX) return;
    const places = new Map(this.lanes().map((lane) => [lane, timeline.place(lane)]));
    const boxOf = (/** @type {Leg} */ { lane, row, from, to }) => {
      const place = places.get(lane);
      const { top, height } = (row && lane.locate(row)) ?? { top: 0, height: lane.height };
      const x = view.clippedX(from);
      return place && { x, y: place.top + top, width: Math.max(view.clippedX(to) - x, 1), height };
    };
    const boxes = legs.map(boxOf);
    const height = timeline.overlay.clientHeight;
    const grey = timeline.clear(veil, height);
    veil.style.cssText = timeline.overlay.style.cssText;
    veil.hidden = false;
    grey.fillRect(left, 0, right - left, height);
    for (const box of [...boxes, ...this.context.map(boxOf)]) if (box) grey.clearRect(box.x, box.y, box.width, box.height);
    pen.lineWidth = 1.5;
    pen.strokeStyle = color("--ink");
    legs.forEach(({ steps }, i) => {
      const box = boxes[i];
      if (!box) return;
      pen.strokeRect(box.x, box.y + 1, box.width, box.height - 1);
      pen.fillStyle = color("--bad");
      for (const { at, duration_ns: duration, growth_ns: growth } of steps) {
        const x = view.clippedX(at);
        if ((growth ?? 0) > duration / 2) pen.fillRect(x, box.y + box.height - 2, view.clippedX(at + duration) - x, 4);
      }
    });
    pen.fillStyle = color("--ink");
    for (let i = 1; i < legs.length; i++) {
      const [before, after] = [boxes[i - 1], boxes[i]];
      const beginsWait = stepDepth(legs[i].steps[0]) > stepDepth(legs[i - 1].steps[legs[i - 1].steps.length - 1]);
      if (!before || !after || before.y === after.y) continue;
      const isDown = after.y > before.y;
      drawPathArrow(pen, after.x, before.y + before.height / 2, isDown ? after.y + 1 : after.y + after.height, beginsWait);
    }
  }

  /** @param {Subject} subject */
  panel(subject) {
    const steps = this.stepsOf(subject);
    if (!steps.length) return undefined;
    const sum = (/** @type {PathStep[]} */ some, /** @type {"duration_ns" | "growth_ns"} */ key) =>
      some.reduce((total, step) => total + (step[key] ?? 0), 0);
    const groups = groupBy(steps, stepWords).sort((a, b) => sum(b, "duration_ns") - sum(a, "duration_ns"));
    const rest = groups.slice(MAX_LISTED_STEPS).flat();
    const { timeline } = this;
    const zoomTo = (/** @type {PathStep[]} */ some) => {
      const { at, duration_ns: duration } = some.reduce((a, b) => (b.duration_ns > a.duration_ns ? b : a));
      timeline.show(at - duration / 2, 2 * duration);
    };
    return element("div", { id: "path" },
      element("p", { class: "faint" }, button("Pin its rows", () => timeline.rows.pin(this.lanes(), true)),
        " A dashed arrow begins a wait. A solid one is a wake-up, a submission or a dependency that is met. Red marks what grew."),
      table([
        figure("Time", (/** @type {PathStep[]} */ some) => formatTime(sum(some, "duration_ns"))),
        figure("Over the usual", (some) => sum(some, "growth_ns") > 0 && formatTime(sum(some, "growth_ns"))),
        { heading: "What happened", cell: (some) => (some === rest ? "Everything else" : stepWords(some[0])) },
        { heading: "Longest", cell: (some) => button("Show", () => zoomTo(some)) },
      ], [...groups.slice(0, MAX_LISTED_STEPS), ...(rest.length ? [rest] : [])]));
  }
}

/**
 * An upright arrow.
 * @param {CanvasRenderingContext2D} pen
 * @param {number} x
 * @param {number} tail
 * @param {number} tip
 * @param {boolean} dashed
 */
function drawPathArrow(pen, x, tail, tip, dashed) {
  const neck = tip - 7 * Math.sign(tip - tail);
  pen.setLineDash(dashed ? [4, 3] : []);
  pen.stroke(new Path2D(`M${x} ${tail}V${neck}`));
  pen.fill(new Path2D(`M${x} ${tip}L${x - 4} ${neck}h8z`));
}
