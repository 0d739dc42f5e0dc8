// What print_html.c puts in the page. schemas/compare.schema.json describes the result.
"use strict";

/** @typedef {"base" | "new"} Side */
/** @typedef {"pass" | "inconclusive" | "regressed"} Verdict */
/** @typedef {{name: string, uuid: string, group: ?string, started_at: ?string, gpu: ?string,
 *   kernel: ?string}} ListedRun */
/** @typedef {{command: ?string, labels: [string, string][]}} RunNote */
/** @typedef {ListedRun & RunNote} Run */
/** @typedef {{inputs: string[], labels: string[], last: number, last_groups: number, runs: RunNote[]}} SideNote */
/** @typedef {{low: number, high: ?number, left_out: number}} Bounds What a value can be with the jobs it leaves out. */

/**
 * A gate, a budget or information. There is one value for each run, null where it lacks the metric.
 * @typedef {object} Measured
 * @property {string} unit
 * @property {(?number)[]} [base_values]
 * @property {(?number)[]} new_values
 * @property {(?Bounds)[]} [base_bounds]
 * @property {(?Bounds)[]} new_bounds
 * @property {?number} [base]
 * @property {?number} [new]
 * @property {?number} [median]
 * @property {number} [limit]
 * @property {Verdict} [verdict]
 * @property {string} [explanation]
 */

/**
 * @typedef {object} TestNote
 * @property {string} change
 * @property {string} interval empty if there are too few runs for one
 * @property {[?number, ?number]} bounds the ends of the interval, as values of the metric
 * @property {?number} threshold also as a value of the metric
 * @property {?number} tolerance likewise
 * @property {boolean} moved whether the whole interval is beyond the threshold
 */

/** @typedef {"gates" | "budgets" | "information"} ListName */
/** @typedef {{list: ListName, index: number, subject: string, absences: string, test: ?TestNote}} Note */
/** @typedef {Measured & Note} Finding */

/**
 * @typedef {object} Result
 * @property {Verdict} verdict
 * @property {string} headline
 * @property {string} summary
 * @property {{blocking: boolean}[]} warnings
 * @property {ListedRun[]} base_runs
 * @property {ListedRun[]} new_runs
 */

/**
 * @typedef {object} Comparison
 * @property {Result & Record<ListName, Measured[]>} result
 * @property {string} confidence of every interval, such as "90%"
 * @property {string[]} warnings
 * @property {string} group_by the label that `last_groups` counts
 * @property {Record<Side, SideNote>} sides
 * @property {Note[]} findings gates and budgets, worst first; then information, largest first
 */

const comparison = /** @type {Comparison} */ (pageData("comparison"));

/** @type {Side[]} */
const SIDES = ["base", "new"];

/**
 * @param {Side} side
 * @returns {Run[]}
 */
function runsOf(side) {
  return comparison.result[`${side}_runs`].map((run, index) => ({ ...run, ...comparison.sides[side].runs[index] }));
}

/** @param {Run} run */
function labelText(run) {
  return run.labels.map((pair) => pair.join("=")).join(", ");
}

/** @returns {Finding[]} */
function allFindings() {
  return comparison.findings.map((note) => ({ ...comparison.result[note.list][note.index], ...note }));
}
