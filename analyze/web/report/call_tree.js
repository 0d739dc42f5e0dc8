// Adds stack samples up into trees of calls. A tree holds one event of running threads, or one of sleeps, never both.
"use strict";

/** @type {StackCall} Stands for the missing outer calls of a cut stack. */
const CUT_CALL = { function: "[cut]", module: null, is_system: 1 };

/**
 * @typedef {object} Profile
 * @property {string} label
 * @property {boolean} blocked
 * @property {boolean} isTime the weights are nanoseconds
 * @property {StackSample[]} samples
 *
 * @typedef {{late: number, usual: number}} ByVerdict
 */

class CallNode {
  /** @type {Map<string, CallNode>} */
  callees = new Map();
  /** What the width shows, with callees. */
  weight = 0;
  /** How many the page has, which in a thinned run is fewer than were taken. */
  samples = 0;
  /** When late frames are set against usual ones: the weight in a usual frame. */
  usual = 0;
  /** Of `weight - usual`, the part in functions that the report names as grown. */
  confirmed = 0;

  /**
   * @param {string} name
   * @param {?StackCall} call null for the root and for a process
   * @param {?CallNode} caller
   */
  constructor(name, call, caller) {
    this.name = name;
    this.call = call;
    this.caller = caller;
    /** @type {number} */
    this.depth = caller ? caller.depth + 1 : 0;
  }

  /** @param {StackCall | string} what a call, or the name of a process */
  callee(what) {
    const key = typeof what === "string" ? what : functionKey(what);
    const node = this.callees.get(key) ??
      (typeof what === "string" ? new CallNode(what, null, this) : new CallNode(functionName({ process: null, ...what }), what, this));
    this.callees.set(key, node);
    return node;
  }

  /**
   * The nodes of a sample, from this one to its innermost call.
   * @param {Run} run
   * @param {StackSample} sample
   */
  pathOf(run, sample) {
    const calls = [...run.stackOf(sample.stack_id)];
    if (sample.cut || !calls.length) calls.push(CUT_CALL);
    /** @type {CallNode[]} */
    const path = [this];
    for (const call of calls.reverse()) path.push(path[path.length - 1].callee(call));
    return path;
  }
}

/** @param {{function: ?string, module: ?string}} call */
function functionKey(call) {
  return `${call.function ?? ""}\0${call.module ?? ""}`;
}

/** @param {StackSample} sample */
function weighsCpuTime({ blocked, event }) {
  return !blocked && /^(cpu|task)-clock($|[:/])/.test(event ?? "");
}

/** @param {StackSample[]} samples */
function byStack(samples) {
  return groupBy(samples, ({ stack_id: id, cut }) => 2 * (id ?? -1) + Number(!!cut));
}

/**
 * CPU time comes first, and sleeps last.
 * @param {StackSample[]} samples
 * @returns {Profile[]}
 */
function profilesOf(samples) {
  const profiles = groupBy(samples, ({ blocked }) => !!blocked).flatMap((some) => groupBy(some, ({ event }) => event)).map((own) => ({
    label: `${own[0].blocked ? "Asleep" : "Running"}: ${own[0].event ?? "unknown event"}`,
    blocked: !!own[0].blocked,
    isTime: !!own[0].blocked || weighsCpuTime(own[0]),
    samples: own,
  }));
  return profiles.sort((a, b) => Number(a.blocked) - Number(b.blocked) || Number(b.isTime) - Number(a.isTime));
}

/**
 * The samples of a stretch of time. A sleep lasts from its sample on, and is clipped to the stretch.
 * @param {StackSample[]} samples
 * @param {{from: number, to: number}} stretch
 */
function samplesDuring(samples, { from, to }) {
  /** @type {StackSample[]} */
  const inside = [];
  for (const sample of samples) {
    if (sample.at >= to) break;
    if (sample.blocked && sample.weight && sample.count === 1) {
      const weight = Math.min(sample.at + sample.weight, to) - Math.max(sample.at, from);
      if (weight > 0) inside.push({ ...sample, weight });
    } else if (sample.at >= from) {
      inside.push(sample);
    }
  }
  return inside;
}

/**
 * @param {Run} run
 * @param {StackSample[]} samples of one profile
 * @param {(sample: StackSample) => number} weigh
 */
function callTree(run, samples, weigh) {
  const root = new CallNode("all", null, null);
  for (const stack of groupBy(samples, ({ process }) => process).flatMap(byStack)) {
    const weight = stack.reduce((sum, sample) => sum + weigh(sample), 0);
    for (const node of [root, ...root.callee(stack[0].process ?? NO_OWNER).pathOf(run, stack[0])]) {
      node.weight += weight;
      node.samples += stack.length;
    }
  }
  return root;
}

/**
 * The frames that can be compared, by the rules of analyze/trackers/stacks/late.c. A thinned run has them only where
 * it is whole.
 * @param {Run} run
 */
function comparableFrames(run) {
  const losses = gapsOf(run, "stacks").filter(({ lost }) => lost !== 0);
  const frames = run.frames.rows.filter((frame) => {
    const stretch = { from: frame.at, to: frame.at + frame.duration_ns };
    return frame.late !== null && frame.pid !== null && frame.process !== null &&
      (stretch.from >= run.start || stretch.to >= run.end) &&
      isWhole(run, "frames", stretch) && isWhole(run, "samples", stretch) &&
      !losses.some(({ from, to }) => from <= stretch.to && (to ?? Infinity) >= stretch.from);
  });
  return groupBy(frames, ({ pid }) => pid).flatMap((own) => {
    let end = -Infinity;
    return own.sort((a, b) => a.at - b.at).filter((frame) => {
      if (frame.at < end) return false;
      end = frame.at + frame.duration_ns;
      return true;
    });
  });
}

/**
 * One process's mean CPU time in a late frame and in a usual one. `own` has it for each function wherever it is called
 * from, with the system code that it calls, which is what the report's late_functions measures.
 * @param {Run} run
 * @param {Frame[]} frames its comparable ones, some late and some not
 * @param {StackSample[]} samples of one clock
 */
function growthTree(run, frames, samples) {
  const { process } = frames[0];
  const framesByPid = new Map(groupBy(frames, ({ pid }) => pid).map((own) => [own[0].pid, own]));
  const late = frames.filter((frame) => frame.late).length;
  const frameCounts = { late, usual: frames.length - late };
  /** @type {{late: StackSample[], usual: StackSample[]}} */
  const sorted = { late: [], usual: [] };
  for (const sample of samples) {
    const own = framesByPid.get(sample.pid) ?? [];
    const frame = own.at(firstIndex(own.length, (i) => own[i].at + own[i].duration_ns > sample.at));
    if (frame && frame.at <= sample.at) sorted[frame.late ? "late" : "usual"].push(sample);
  }
  const named = new Map(run.report.late_functions.filter((row) => row.process === process).map((row) => [functionKey(row), row]));
  const root = new CallNode(process ?? NO_OWNER, null, null);
  /** @type {Map<string, ByVerdict>} */
  const own = new Map();
  for (const verdict of /** @type {const} */ (["late", "usual"])) {
    for (const stack of byStack(sorted[verdict])) {
      const weight = stack.reduce((sum, sample) => sum + sample.weight, 0) / frameCounts[verdict];
      const ownCall = run.stackOf(stack[0].stack_id).find((call) => !call.is_system);
      const key = ownCall ? functionKey(ownCall) : "";
      const total = own.get(key) ?? { late: 0, usual: 0 };
      total[verdict] += weight;
      own.set(key, total);
      for (const node of root.pathOf(run, stack[0])) {
        node[verdict === "late" ? "weight" : "usual"] += weight;
        if (verdict === "late") node.samples += stack.length;
        if (named.has(key)) node.confirmed += verdict === "late" ? weight : -weight;
      }
    }
  }
  return { root, frameCounts, own, named, lateSamples: sorted.late };
}
