// The history's JSON form, as far as the page uses it. schemas/history.schema.json describes it.
"use strict";

/** @typedef {{metric: string, scope: string, scope_kind: string, unit: string}} Subject */
/** @typedef {Subject & {change: number | null, worse: boolean, text: string}} Movement */
/** @typedef {Movement & {at: string, previous: string}} Step */
/** @typedef {"pass" | "inconclusive" | "regressed"} Verdict */
/**
 * @typedef {Subject & {values: (number | null)[], levels: (number | null)[], run_values: (number | null)[],
 *   outlying_commits: string[], outlying_runs: number[]}} Series
 */
/**
 * @typedef {object} Timeline
 * @property {string} summary
 * @property {string} by
 * @property {string[]} warnings
 * @property {string | null} since
 * @property {Verdict | null} verdict
 * @property {(Movement & {verdict: Verdict})[]} gates
 * @property {Step[]} changes
 * @property {Movement[]} drifts
 * @property {(Step & {moved: boolean})[]} machine_changes
 * @property {{changes: Step[], drifts: Movement[]}} in_doubt
 * @property {{label: string, started_at: string | null, runs: number, left_out: number}[]} commits
 * @property {{run_id: number, name: string, commit: number}[]} runs
 * @property {Series[]} series
 */

const timeline = /** @type {Timeline} */ (pageData("history"));
const commitIndexes = new Map(timeline.commits.map(({ label }, index) => [label, index]));

/** @param {Subject} subject */
function nameOf({ metric, scope }) {
  return scope ? `${metric}@${scope}` : metric;
}

/**
 * @template {Subject} Item
 * @param {Series} series
 * @param {Item[]} items
 */
function about(series, items) {
  return items.filter((item) =>
    item.metric === series.metric && item.scope === series.scope && item.scope_kind === series.scope_kind);
}

/** @param {Movement} movement */
function toneOf({ worse }) {
  return worse ? "bad" : "good";
}
