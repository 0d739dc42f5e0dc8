// Stretches of time that do not overlap. Drawing them costs by the pixel, however many there are.
"use strict";

/**
 * @template Row
 * @typedef {{from: number, to: number, row: Row}} Mark
 */

/**
 * The first index below `count` that passes, where all later ones pass too; or `count`.
 * @param {number} count
 * @param {(index: number) => boolean} passes
 */
function firstIndex(count, passes) {
  let low = 0;
  for (let high = count; low < high; ) {
    const middle = (low + high) >>> 1;
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The part of the run that is on screen. */
class TimeView {
  from = 0;
  to = 1;
  width = 1;

  get pixelNs() {
    return (this.to - this.from) / this.width;
  }

  /** @param {number} time */
  x(time) {
    return (time - this.from) / this.pixelNs;
  }

  /**
   * Canvases lose precision far outside their edges.
   * @param {number} time
   */
  clippedX(time) {
    return Math.min(Math.max(this.x(time), -4), this.width + 4);
  }

  /** @param {number} x */
  time(x) {
    return this.from + x * this.pixelNs;
  }
}

/** @template Row */
class Track {
  /** @param {Mark<Row>[]} marks in time order */
  constructor(marks) {
    this.marks = marks;
    /** The total length of the marks before each. */
    this.before = new Float64Array(marks.length + 1);
    marks.forEach((mark, i) => (this.before[i + 1] = this.before[i] + mark.to - mark.from));
  }

  /**
   * Visits what is in view. Marks narrower than a pixel come together, as the one in the middle of their time.
   * @param {TimeView} view
   * @param {(mark: Mark<Row>) => void} wide
   * @param {(mark: Mark<Row>, x: number, covered: number, next?: Mark<Row>) => void} narrow
   */
  visit(view, wide, narrow) {
    const { marks, before } = this;
    const isWide = (/** @type {number} */ i) => marks[i].to - marks[i].from >= view.pixelNs;
    let i = firstIndex(marks.length, (n) => marks[n].to >= view.from);
    while (i < marks.length && marks[i].from <= view.to) {
      if (isWide(i)) {
        wide(marks[i++]);
        continue;
      }
      const first = i;
      const x = Math.floor(view.x(marks[first].from));
      const limit = view.time(x + 1);
      i = Math.max(firstIndex(marks.length, (n) => marks[n].from >= limit), first + 1);
      if (isWide(i - 1)) i--;
      const middle = (before[first] + before[i]) / 2;
      const typical = first + firstIndex(i - first - 1, (n) => before[first + n + 1] >= middle);
      narrow(marks[typical], Math.min(x, view.width - 1), (before[i] - before[first]) / view.pixelNs, marks[i]);
    }
  }

  /**
   * The nearest mark that is within `slack` of `time`.
   * @param {number} time
   * @param {number} slack
   */
  find(time, slack) {
    const after = firstIndex(this.marks.length, (n) => this.marks[n].to >= time);
    const distance = (/** @type {Mark<Row>} */ mark) => Math.max(mark.from - time, time - mark.to, 0);
    return this.marks
      .slice(Math.max(after - 1, 0), after + 1)
      .filter((mark) => distance(mark) <= slack)
      .sort((a, b) => distance(a) - distance(b))
      .at(0);
  }

  /**
   * The first mark that begins after `time`, or with a negative direction the last that begins before it.
   * @param {number} time
   * @param {number} direction
   * @param {(mark: Mark<Row>) => number} beginning
   * @returns {Mark<Row> | undefined}
   */
  next(time, direction, beginning = (mark) => mark.from) {
    const { marks } = this;
    if (direction > 0) return marks[firstIndex(marks.length, (n) => beginning(marks[n]) > time)];
    return marks[firstIndex(marks.length, (n) => beginning(marks[n]) >= time) - 1];
  }
}

/**
 * Spreads marks over at most `limit` tracks. One that fits nowhere loses its beginning.
 * @template Row
 * @param {Mark<Row>[]} marks
 * @param {number} limit
 */
function packTracks(marks, limit) {
  /** @type {Mark<Row>[][]} */
  const tracks = [];
  /** @type {number[]} */
  const ends = [];
  let clipped = 0;
  for (const mark of marks.sort((a, b) => a.from - b.from || b.to - a.to)) {
    let place = ends.findIndex((end) => end <= mark.from);
    if (place < 0 && tracks.length < limit) {
      place = tracks.push([]) - 1;
    } else if (place < 0) {
      place = ends.indexOf(Math.min(...ends));
      mark.from = ends[place];
      mark.to = Math.max(mark.to, mark.from);
      clipped++;
    }
    tracks[place].push(mark);
    ends[place] = mark.to;
  }
  return { tracks: tracks.map((each) => new Track(each)), clipped };
}
