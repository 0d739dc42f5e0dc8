// Moving the selection without a pointer: from job to job or frame to frame, along a row, across rows, and over a range.
"use strict";

/** Something narrower than this is zoomed to when a step reaches it. */
const MIN_STEP_WIDTH_PX = 4;
/** No track of a lane is lower than this. */
const TRACK_PROBE_PX = 4;

/** @typedef {"job" | "frame" | "late frame"} StepKind */

/**
 * What a lane shows at a time, from top to bottom.
 * @param {Lane} lane
 * @param {number} time
 */
function subjectsAt(lane, time) {
  const instant = Object.assign(new TimeView(), { from: time, to: time + 1 });
  /** @type {Subject[]} */
  const found = [];
  for (let y = 1; y < lane.height; y += TRACK_PROBE_PX) {
    const subject = lane.find(instant, 0.25, y);
    if (subject && !found.some((other) => isSameSubject(other, subject))) found.push(subject);
  }
  return found;
}

/**
 * Some lanes make a new row for each subject, so rows cannot be compared.
 * @param {Subject} a
 * @param {Subject} b
 */
function isSameSubject(a, b) {
  return a.from === b.from && a.to === b.to && a.title === b.title;
}

class Steps {
  /** @type {Map<StepKind, (Job | Frame)[]>} Each in time order. */
  lists = new Map();
  /** @type {number | undefined} The time that a series of steps across rows keeps to. */
  column;

  /**
   * @param {Run} run
   * @param {Timeline} timeline
   */
  constructor(run, timeline) {
    this.run = run;
    this.timeline = timeline;
    timeline.addEventListener("select", () => (this.column = undefined));
  }

  /**
   * @param {StepKind} kind
   * @returns {(Job | Frame)[]}
   */
  rowsOf(kind) {
    const { jobs, frames } = this.run;
    return kind === "job" ? jobs.rows : frames.rows.filter((frame) => kind === "frame" || frame.late);
  }

  /**
   * The time from which a step goes on: that of the selection, or the edge of the view.
   * @param {number} direction
   */
  origin(direction) {
    const { selected, view } = this.timeline;
    return selected?.from ?? (direction > 0 ? view.from - 0.5 : view.to + 0.5);
  }

  /**
   * From a frame, the next frame is one of the same process.
   * @param {StepKind} kind
   * @param {number} direction
   */
  toNext(kind, direction) {
    const { selected } = this.timeline;
    const rows = this.lists.get(kind) ?? this.rowsOf(kind).toSorted((a, b) => a.at - b.at);
    this.lists.set(kind, rows);
    const here = rows.findIndex((row) => row === selected?.row);
    const origin = this.origin(direction);
    let i = here >= 0 ? here + direction : firstIndex(rows.length, (n) => rows[n].at >= origin) - (direction < 0 ? 1 : 0);
    const isOther = (/** @type {Job | Frame} */ row) => row.pid !== rows[here].pid || row.process !== rows[here].process;
    while (kind === "frame" && here >= 0 && rows[i] && isOther(rows[i])) i += direction;
    const row = rows[i];
    if (!row) this.timeline.details.say(`There is no ${kind} ${direction > 0 ? "after" : "before"} this.`);
    else this.arrive("job_id" in row ? jobSubject(this.run, row) : frameSubject(row));
  }

  /** @param {number} direction */
  alongRow(direction) {
    const { selected, current, rows, details } = this.timeline;
    const row = current ?? rows.visible().at(0) ?? this.timeline.lanes[0];
    // Lanes step by time, which would pass over those that begin together.
    const together = (/** @type {Subject} */ { from }) => {
      const all = subjectsAt(row.lane, from).filter((subject) => subject.from === from);
      return direction > 0 ? all : all.reverse();
    };
    const peers = selected ? together(selected) : [];
    const here = peers.findIndex((subject) => selected && isSameSubject(subject, selected));
    const later = row.lane.next(this.origin(direction), direction);
    const next = (here >= 0 && peers[here + 1]) || (later && (together(later).at(0) ?? later));
    if (next) this.arrive(next, row);
    else details.say(`${row.lane.label} has nothing ${direction > 0 ? "after" : "before"} this.`);
  }

  /**
   * Selects what the row below or above shows at the same time, or nearest to it. Empty rows are passed over.
   * @param {number} direction
   */
  acrossRows(direction) {
    const { selected, current, rows, view, details } = this.timeline;
    const column = this.column ?? ((selected ?? view).from + (selected ?? view).to) / 2;
    const distance = (/** @type {Subject} */ { from, to }) => Math.max(from - column, column - to, 0);
    const visible = rows.visible();
    const here = current ? visible.indexOf(current) : -1;
    for (let i = here < 0 ? 0 : here + direction; visible[i]; i += direction) {
      const { lane } = visible[i];
      const candidates = [subjectsAt(lane, column), lane.next(column, -1) ?? [], lane.next(column - 0.5, 1) ?? []].flat();
      const nearest = candidates.sort((a, b) => distance(a) - distance(b)).at(0);
      if (!nearest) continue;
      this.bringIntoView(nearest);
      this.timeline.visit(nearest, visible[i]);
      this.column = column;
      return;
    }
    details.say(`There is no open row ${direction > 0 ? "below" : "above"} this.`);
  }

  /**
   * @param {Subject} subject
   * @param {LaneView} [row]
   */
  arrive(subject, row) {
    const { timeline } = this;
    const length = subject.to - subject.from;
    if (length > 0 && length < MIN_STEP_WIDTH_PX * timeline.view.pixelNs) timeline.zoomTo(subject);
    else this.bringIntoView(subject);
    timeline.visit(subject, row);
  }

  /**
   * Keeps the zoom. Something longer than the view needs only to show in it.
   * @param {Subject} subject
   */
  bringIntoView({ from, to }) {
    const { view } = this.timeline;
    const length = view.to - view.from;
    const fits = to - from <= length;
    if (fits ? from >= view.from && to <= view.to : from < view.to && to > view.from) return;
    this.timeline.show(fits ? (from + to - length) / 2 : from - length / 4, length);
  }

  /** The first call marks the selection, or the middle of the view. The second selects the range that holds both. */
  mark() {
    const { timeline } = this;
    const { draft, selected, view } = timeline;
    const middle = (view.from + view.to) / 2;
    const { from, to } = selected && selected.kind !== "range" ? selected : { from: middle, to: middle };
    const range = draft && rangeSubject(Math.min(from, draft.from), Math.max(to, draft.to));
    if (range && range.to > range.from) {
      timeline.draft = undefined;
      timeline.select(range);
    } else {
      timeline.draft = { from, to };
      timeline.details.say(`Marked ${formatMoment(from)}. Go to the range's other end, and press M again.`);
      timeline.redraw();
    }
  }

  /** A pair of buttons for each kind that the run has. */
  buttons() {
    return /** @type {const} */ (["job", "frame", "late frame"]).filter((kind) => this.rowsOf(kind).length).map((kind) => {
      const key = kind[0].toUpperCase();
      return element("span", { class: "steps" },
        namedButton("\u2039", `Previous ${kind}`, `Shift+${key}`, () => this.toNext(kind, -1)),
        namedButton(`${key}${kind.slice(1)} \u203a`, `Next ${kind}`, key, () => this.toNext(kind, 1)));
    });
  }
}
