// What every row in the timeline offers, and two kinds of row: marks in tracks, and a graph of values.
"use strict";

/**
 * @typedef {object} Surface
 * @property {CanvasRenderingContext2D} pen
 * @property {TimeView} view
 * @property {(name: string) => string} color resolves a variable of common.css, and passes on any other colour
 *
 * @typedef {object} Lane
 * @property {string} label
 * @property {string} key no other lane of the run has it
 * @property {string} group the heading above it: a process, or a kind of row
 * @property {?number} [tid] the thread whose states it shows
 * @property {boolean} [minor] a group that has only such lanes begins folded
 * @property {string} [scale] shown below the label
 * @property {string} source whose gaps shade it
 * @property {boolean} [empty] it has nothing to show
 * @property {number} height
 * @property {(surface: Surface) => void} draw
 * @property {(view: TimeView, x: number, y: number) => Subject | undefined} find
 * @property {(time: number, direction: number) => Subject | undefined} next the first that begins after `time`, or
 *   with a negative direction the last that begins before it
 * @property {(row: object) => {from: number, to: number, top: number, height: number} | undefined} locate
 */

/**
 * @template Row
 * @typedef {object} MarkStyle
 * @property {number} maxTracks
 * @property {(row: Row) => [number, number]} extent
 * @property {(row: Row) => string} color
 * @property {(row: Row) => Subject} subject
 * @property {boolean} [moments] the marks have no length, and their text follows them
 * @property {(row: Row) => ?string} [text]
 * @property {(row: Row) => [number, number][]} [stages] the end and opacity of each
 * @property {(row: Row) => boolean} [stressed] such a row shows at any zoom
 */

const TRACK_HEIGHT = 18;
const THIN_TRACK_HEIGHT = 9;
const GRAPH_HEIGHT = 34;
const POINTER_SLACK_PX = 3;
const MIN_TEXT_PX = 28;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {?string | undefined} text
 * @param {number} left
 * @param {number} right
 * @param {number} top
 */
function drawText(pen, text, left, right, top) {
  const x = Math.max(left, 0) + 3;
  if (!text || right - x < MIN_TEXT_PX) return;
  pen.save();
  pen.beginPath();
  pen.rect(x, top, right - x - 2, TRACK_HEIGHT);
  pen.clip();
  pen.fillText(printable(text), x, top + 13);
  pen.restore();
}

/**
 * @template {object} Row
 * @implements {Lane}
 */
class MarkLane {
  source = "trace";
  key = "";
  group = "";

  /**
   * @param {string} label
   * @param {Row[]} rows
   * @param {MarkStyle<Row>} style
   */
  constructor(label, rows, style) {
    const marks = rows.map((row) => {
      const [from, to] = style.extent(row);
      return { from, to, row };
    });
    const { tracks, clipped } = packTracks(marks, style.maxTracks);
    this.label = label;
    this.style = style;
    this.tracks = tracks;
    this.clipped = clipped;
    this.empty = !rows.length;
    this.stressed = tracks.map((track) => new Track(track.marks.filter((mark) => style.stressed?.(mark.row))));
    this.step = tracks.length > 4 ? THIN_TRACK_HEIGHT : TRACK_HEIGHT;
    this.height = Math.max(tracks.length, 1) * this.step + 1;
  }

  /** @param {Surface} surface */
  draw(surface) {
    const { pen, view } = surface;
    this.tracks.forEach((track, index) => {
      const top = index * this.step + 1;
      const { moments: isMoment } = this.style;
      const bars = Bars.blank(view, 1);
      /** @type {(mark: Mark<Row>, x: number, opacity: number) => void} */
      const line = (mark, x, opacity) => bars.fill(x, 0, 1, Bars.ink(surface.color(this.style.color(mark.row)), opacity));
      track.visit(view, (mark) => this.drawWide(surface, mark, top), (mark, x, covered, nextFrom) => {
        line(mark, x, isMoment ? 0.8 : 0.35 + 0.65 * Math.min(covered, 1));
        if (!isMoment || this.step !== TRACK_HEIGHT) return;
        const right = nextFrom === undefined ? view.width : view.clippedX(nextFrom);
        if (right - x < MIN_TEXT_PX) return;
        pen.globalAlpha = 1;
        pen.fillStyle = surface.color("--ink");
        drawText(pen, this.style.text?.(mark.row), x, right, top);
      });
      this.stressed[index].visit(view, () => {}, (mark, x) => {
        line(mark, x, 1);
        line(mark, x + 1, 1);
      });
      bars.copyTo(pen, top, this.step - 1);
    });
  }

  /**
   * @param {Surface} surface
   * @param {Mark<Row>} mark
   * @param {number} top
   */
  drawWide({ pen, view, color }, mark, top) {
    const left = view.clippedX(mark.from);
    const end = view.clippedX(mark.to);
    const right = end - left > 4 ? end - 1 : end;
    let x = left;
    let solidFrom = right;
    const fill = color(this.style.color(mark.row));
    pen.fillStyle = fill;
    for (const [until, opacity] of this.style.stages?.(mark.row) ?? [[mark.to, 1]]) {
      const next = Math.min(Math.max(view.clippedX(until), x), right);
      pen.globalAlpha = opacity;
      pen.fillRect(x, top, next - x, this.step - 1);
      pen.globalAlpha = 1;
      if (opacity === 1) solidFrom = x;
      else pen.fillRect(x, top + this.step - 1 - QUEUE_LINE_PX, next - x, QUEUE_LINE_PX);
      x = next;
    }
    if (this.step !== TRACK_HEIGHT || right - left < MIN_TEXT_PX) return;
    pen.fillStyle = solidFrom < right ? textColorOn(fill) : color("--ink");
    drawText(pen, this.style.text?.(mark.row), solidFrom < right ? solidFrom : left, right, top);
  }

  /** @type {Lane["find"]} */
  find(view, x, y) {
    const index = Math.min(Math.max(Math.floor(y / this.step), 0), this.tracks.length - 1);
    const slack = POINTER_SLACK_PX * view.pixelNs;
    const plain = this.tracks[index]?.find(view.time(x), slack);
    const isWide = plain && plain.to - plain.from > slack;
    const mark = (!isWide && this.stressed[index]?.find(view.time(x), slack)) || plain;
    return mark && this.subject(mark.row);
  }

  /** @param {Row} row */
  subject(row) {
    const subject = this.style.subject(row);
    return { key: laneSubjectKey(subject.kind ?? "mark", this.key, subject.from), ...subject };
  }

  /** @type {Lane["next"]} */
  next(time, direction) {
    const marks = this.tracks.flatMap((track) => track.next(time, direction, (mark) => this.style.extent(mark.row)[0]) ?? []);
    const mark = marks.sort((a, b) => direction * (this.style.extent(a.row)[0] - this.style.extent(b.row)[0])).at(0);
    return mark && this.subject(mark.row);
  }

  /** @type {Lane["locate"]} */
  locate(row) {
    this.places ??= new Map(this.tracks.flatMap((track, index) =>
      track.marks.map((mark) => /** @type {[object, [Mark<Row>, number]]} */ ([mark.row, [mark, index]]))));
    const [mark, index = 0] = this.places.get(row) ?? [];
    return mark && { from: mark.from, to: mark.to, top: index * this.step, height: this.step };
  }

  /** @type {Map<object, [Mark<Row>, number]> | undefined} */
  places;
}

/** @implements {Lane} */
class GraphLane {
  height = GRAPH_HEIGHT;
  key = "";
  group = "";

  /**
   * @param {string} label
   * @param {string} source
   * @param {Mark<{value: number, facts: Fact[]}>[]} steps in time order
   * @param {(value: number) => string} format
   * @param {number} minimumTop
   */
  constructor(label, source, steps, format, minimumTop) {
    this.label = label;
    this.source = source;
    this.track = new Track(steps);
    this.format = format;
    this.empty = !steps.length;
    this.top = steps.reduce((top, step) => Math.max(top, step.row.value), minimumTop);
    this.bottom = steps.reduce((bottom, step) => Math.min(bottom, step.row.value), 0);
    this.scale = `${this.bottom ? format(this.bottom) : 0} to ${format(this.top)}`;
  }

  /**
   * Each pixel shows the lowest value in it solid, and the highest faint, so that neither a dip nor a peak is lost.
   * @param {Surface} surface
   */
  draw({ pen, view, color }) {
    const width = Math.ceil(view.width);
    const lows = new Float64Array(width).fill(Infinity);
    const highs = new Float64Array(width).fill(-Infinity);
    const { marks } = this.track;
    let i = firstIndex(marks.length, (n) => marks[n].to >= view.from);
    for (; i < marks.length && marks[i].from <= view.to; i++) {
      const left = Math.max(Math.round(view.x(marks[i].from)), 0);
      const right = Math.min(Math.max(Math.round(view.x(marks[i].to)), left + 1), width);
      for (let x = left; x < right; x++) {
        lows[x] = Math.min(lows[x], marks[i].row.value);
        highs[x] = Math.max(highs[x], marks[i].row.value);
      }
    }
    pen.fillStyle = color("--accent");
    pen.globalAlpha = 0.4;
    for (const values of [highs, lows]) {
      for (let x = 0, end = 1; x < width; x = end++) {
        while (end < width && values[end] === values[x]) end++;
        const size = 1 + ((values[x] - this.bottom) / (this.top - this.bottom || 1)) * (this.height - 3);
        if (Number.isFinite(size)) pen.fillRect(x, this.height - size, end - x, size);
      }
    }
  }

  /** @type {Lane["find"]} */
  find(view, x) {
    return this.subject(this.track.find(view.time(x), view.pixelNs));
  }

  /** @type {Lane["next"]} */
  next(time, direction) {
    return this.subject(this.track.next(time, direction));
  }

  /**
   * @param {Mark<{value: number, facts: Fact[]}>} [step]
   * @returns {Subject | undefined}
   */
  subject(step) {
    if (!step) return undefined;
    const { from, to, row } = step;
    const key = laneSubjectKey("sample", this.key, from);
    return { kind: "sample", key, row, title: this.label, from, to, facts: [["Value", this.format(row.value)], ...row.facts] };
  }

  locate() {
    return undefined;
  }
}
