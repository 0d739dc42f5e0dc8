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

/**
 * The first index from `low` on whose value is above `limit`, or the length. The nearer it is, the sooner it is found.
 * @param {Float64Array} values in rising order
 * @param {number} limit
 * @param {number} low
 */
function indexAbove(values, limit, low) {
  let high = low;
  for (let step = 1; high < values.length && values[high] <= limit; step *= 2) {
    low = high + 1;
    high += step;
  }
  for (high = Math.min(high, values.length); low < high; ) {
    const middle = (low + high) >>> 1;
    if (values[middle] > limit) high = middle;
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
    /** Where each begins. Searching these is quicker than following references to the marks. */
    this.starts = new Float64Array(marks.map((mark) => mark.from));
    /** The total length of the marks before each. */
    this.before = new Float64Array(marks.length + 1);
    marks.forEach((mark, i) => (this.before[i + 1] = this.before[i] + mark.to - mark.from));
  }

  /**
   * Visits what is in view. Marks narrower than a pixel come together, as the one in the middle of their time.
   * @param {TimeView} view
   * @param {(mark: Mark<Row>) => void} wide
   * @param {(mark: Mark<Row>, x: number, covered: number, nextFrom?: number) => void} narrow
   */
  visit(view, wide, narrow) {
    const { marks, starts, before } = this;
    const { pixelNs } = view;
    const isWide = (/** @type {number} */ i) => before[i + 1] - before[i] >= pixelNs;
    let i = firstIndex(marks.length, (n) => marks[n].to >= view.from);
    while (i < marks.length && starts[i] <= view.to) {
      if (isWide(i)) {
        wide(marks[i++]);
        continue;
      }
      const first = i;
      const x = Math.floor(view.x(starts[first]));
      // A mark on the pixel's far edge belongs to the next one.
      i = indexAbove(starts, view.time(x + 1 - 1e-6), first + 1);
      if (isWide(i - 1)) i--;
      const covered = before[i] - before[first];
      const typical = covered ? Math.min(indexAbove(before, before[first] + covered / 2, first + 1), i) - 1 : first;
      narrow(marks[typical], Math.min(x, view.width - 1), covered / pixelNs, starts[i]);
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
