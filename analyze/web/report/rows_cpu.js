// The rows of CPUs and threads.
"use strict";

const MAX_THREAD_LANES = 1000;
const MAX_OPEN_THREADS = 6;

/**
 * @param {Run} run
 * @param {number} tid
 */
function threadLabel(run, tid) {
  return `${run.threadsByTid.get(tid)?.thread ?? "thread"} (${tid})`;
}

/**
 * @param {States} states
 * @param {number} index
 * @returns {Fact[]}
 */
function stretchTimes({ at, end }, index) {
  return [["Began at", formatMoment(at[index])], ["Duration", formatTime(end[index] - at[index])]];
}

/**
 * @param {States} states
 * @param {number} index of a thinned stretch
 * @param {number[]} kinds
 * @returns {Fact[]}
 */
function thinnedFacts(states, index, kinds) {
  /** @type {Fact[]} */
  const parts = kinds.map((state) => {
    const ns = states.timeIn(index, state);
    return [`Time ${STATE_STYLES[state].words}`, ns > 0 && formatTime(ns)];
  });
  return [["Thinned", "only the totals of this stretch are in the page"], ...stretchTimes(states, index), ...parts];
}

/**
 * The exact stretch of a thread that lasts up to `time`, or beyond.
 * @param {Run} run
 * @param {number} tid
 * @param {number} time
 * @returns {Stretch | undefined}
 */
function stretchOfThread(run, tid, time) {
  const states = run.threadsByTid.get(tid)?.states;
  const index = states ? stretchAfter(states, time - 0.5) : 0;
  return states && states.at[index] < time && states.state[index] !== STATE_MIXED ? { states, index } : undefined;
}

/**
 * The thread that had a CPU for the longest between two times, unless some of that time was thinned.
 * @param {Run} run
 * @param {number} cpu
 * @param {number} from
 * @param {number} to
 */
function cpuHolder(run, cpu, from, to) {
  const states = run.cpuStates.find((each) => each.cpu === cpu)?.states;
  if (!states) return null;
  /** @type {Map<number, number>} */
  const held = new Map();
  for (let i = stretchAfter(states, from); states.at[i] < to; i++) {
    if (states.state[i] === STATE_MIXED) return null;
    held.set(states.tid[i], (held.get(states.tid[i]) ?? 0) + Math.min(states.end[i], to) - Math.max(states.at[i], from));
  }
  const longest = [...held].sort((a, b) => b[1] - a[1]).at(0);
  return longest ? `${threadLabel(run, longest[0])}, for ${formatTime(longest[1])}` : null;
}

/**
 * @param {Run} run
 * @param {ThreadStates} thread
 */
function threadStateLane(run, { tid, pid, process, states }) {
  const label = threadLabel(run, tid);
  const stacked = [STATE_RUNNING, STATE_RUNNABLE, STATE_IO, STATE_SLEEPING];
  /** @type {StateStyle["describe"]} */
  const describe = (i) => {
    const [state, cpu] = [states.state[i], states.cpu[i]];
    /** @type {Fact} */
    const owner = ["Process", withId(process, pid)];
    if (state === STATE_MIXED) return { title: label, pid, tid, facts: [...thinnedFacts(states, i, stacked), owner] };
    // A sleep names its waker, and so does the wait for a CPU that follows it.
    const sleep = state === STATE_RUNNABLE && states.end[i - 1] === states.at[i] ? i - 1 : i;
    const waker = states.waker[sleep];
    return {
      title: `${label}: ${STATE_STYLES[state].words}`,
      pid,
      tid,
      related: waker < 0 ? undefined : stretchOfThread(run, waker, states.end[sleep]),
      facts: [...stretchTimes(states, i), ["CPU", cpu >= 0 && String(cpu)], ["Woken by", waker >= 0 && threadLabel(run, waker)],
        ["Mostly behind", state === STATE_RUNNABLE && cpuHolder(run, cpu, states.at[i], states.end[i])], owner],
    };
  };
  const text = (/** @type {number} */ i) => {
    const { words, opacity } = STATE_STYLES[states.state[i]];
    return opacity === 1 ? words : null;
  };
  return new StateLane(label, states, { stacked, text, describe }, tid);
}

/**
 * @param {RowPlan} plan
 * @param {Run} run
 */
function addCpus(plan, run) {
  const other = { color: OTHER_COLOR, opacity: 1 };
  const looks = new Map(run.threadStates.map(({ tid, process }) => [tid, { color: plan.colorOf(process), opacity: 1 }]));
  for (const { cpu, states } of run.cpuStates) {
    /** @type {StateStyle["describe"]} */
    const describe = (i) => {
      if (states.state[i] === STATE_MIXED) return { title: `CPU ${cpu}`, facts: thinnedFacts(states, i, [STATE_RUNNING]) };
      const tid = states.tid[i];
      const { pid = null, process = null } = run.threadsByTid.get(tid) ?? {};
      return {
        title: `CPU ${cpu}: ${threadLabel(run, tid)}`,
        pid,
        tid,
        related: stretchOfThread(run, tid, states.end[i]),
        facts: [...stretchTimes(states, i), ["Process", withId(process, pid)]],
      };
    };
    plan.add(CPU_GROUP, new StateLane(`CPU ${cpu}`, states, {
      stacked: [STATE_RUNNING],
      look: (i) => looks.get(states.tid[i]) ?? other,
      text: (i) => run.threadsByTid.get(states.tid[i])?.thread ?? null,
      describe,
    }));
  }
}

/**
 * A thread has a row of its states, or else one of its sampled load. They are ranked by their time on a CPU over the
 * whole run, after those that are on the critical path of a late frame.
 * @param {RowPlan} plan
 * @param {Run} run
 */
function addThreads(plan, run) {
  const onPath = new Set(run.frames.rows.flatMap((frame) => (frame.late ? run.pathOf(frame).map((step) => step.tid) : [])));
  const traced = run.threadStates.map((thread) => ({
    process: thread.process,
    ns: thread.running_ns,
    needed: onPath.has(thread.tid),
    lane: () => /** @type {Lane} */ (threadStateLane(run, thread)),
  }));
  const format = (/** @type {number} */ value) => `${formatPercent(value)} of a CPU`;
  const sampled = groupBy(run.threads.rows, (sample) => sample.name)
    .filter(([{ name }]) => !run.threadsByTid.has(parseInt(name.slice(name.lastIndexOf("(") + 1), 10)))
    .map((samples) => ({
      process: samples[0].instance,
      ns: samples.reduce((sum, { value, from, to }) => sum + (value ?? 0) * ((to ?? from) - from), 0),
      needed: false,
      lane: () => new GraphLane(`CPU: ${samples[0].name}`, "threads", stepsOf(samples), format, 1),
    }));
  const threads = [...traced, ...sampled].filter(({ ns, needed }) => ns > 0 || needed)
    .sort((a, b) => Number(b.needed) - Number(a.needed) || b.ns - a.ns);
  for (const own of groupBy(plan.first(threads, "threads", MAX_THREAD_LANES), (thread) => thread.process)) {
    const process = plan.process(own[0].process);
    process.cpuNs = own.reduce((sum, { ns }) => sum + ns, 0);
    const mostNs = Math.max(...own.map(({ ns }) => ns));
    const busy = own.filter(({ ns, needed }) => !needed && ns >= MIN_BUSY_SHARE * mostNs).slice(0, MAX_OPEN_THREADS);
    const quiet = new Set(own.filter((thread) => !thread.needed && !busy.includes(thread)));
    // Folding a single row away would save nothing.
    for (const thread of own) (quiet.size > 1 && quiet.has(thread) ? process.moreThreads : process.threads).push(thread.lane());
  }
}
