// The page's flame graphs: of the selection, of the whole run, and of late frames against usual ones.
"use strict";

/** With fewer samples, chance alone moves a share of one half by over ten points one time in twenty. */
const FEW_SAMPLES = 100;
const NO_STACKS = "This run has no stack samples. For flame graphs, record it with fenceline-record --stacks.";

/**
 * A menu, and below it the view of what is chosen. A single choice needs no menu.
 * @template Choice
 * @param {string} name
 * @param {Choice[]} choices
 * @param {(choice: Choice) => string} label
 * @param {(choice: Choice) => HTMLElement} view
 */
function chooser(name, choices, label, view) {
  const menu = element("select", { "aria-label": name }, ...choices.map((choice) => element("option", {}, label(choice))));
  const root = element("div", { class: "chooser" }, choices.length > 1 && menu, view(choices[0]));
  menu.addEventListener("change", () => root.lastElementChild?.replaceWith(view(choices[menu.selectedIndex])));
  return root;
}

/** @param {StackSample[]} samples */
function sampleCautions(samples) {
  const count = samples.length;
  const cut = samples.filter((sample) => sample.cut || sample.stack_id === null).length;
  return [
    count < FEW_SAMPLES && !samples[0]?.blocked && `This rests on only ${plural(count, "sample")}, so the widths are rough.`,
    cut > 0 && `Outer calls are missing from ${formatCount(cut)} of ${plural(count, "stack")}. [cut] stands for them, ` +
      "so their callers look narrower than they were.",
  ];
}

/** @param {CallNode} node */
function callTitle({ name, call }) {
  return call?.function && call.module ? `${name} in ${call.module.split("/").pop()}` : name;
}

/**
 * @param {Run} run
 * @param {Profile} profile
 * @param {StackSample[]} samples some or all of its own
 */
function profileView(run, profile, samples) {
  const weighed = samples.filter(({ weight }) => weight);
  const byCount = weighed.length === 0;
  const unknown = byCount ? 0 : samples.filter(({ weight }) => weight === null).length;
  const drawn = byCount ? samples : weighed;
  const tree = callTree(run, drawn, (sample) => (byCount ? sample.count : sample.weight));
  const amount = (/** @type {number} */ weight) => (profile.isTime ? formatTime(weight) : `${formatCount(weight)} events`);
  const graph = new FlameGraph(tree, {
    describe: (node) => `${callTitle(node)}: ${byCount ? "" : `${amount(node.weight)}, `}` +
      `${formatPercent(node.weight / tree.weight)}, ${plural(node.samples, "sample")}`,
    paint({ call, name }) {
      if (!call || call.is_system) return flameTint(OTHER_COLOR, call ? 0.6 : 0.3);
      const shade = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 101, 0) / 100;
      return flameTint(profile.blocked ? "#2a6fc9" : "#e8830c", 0.55 + 0.45 * shade);
    },
  });
  return element("div", {},
    element("p", { class: "faint" }, `${profile.label}. A call is as wide as its share, with its callees below it. System code is grey.`),
    cautionsView([
      // The sample of a sleep that reaches into a whole stretch may have been thinned before it.
      isThinned(run, "samples") && (profile.blocked || samples.some(({ count }) => count > 1)) &&
        "Samples were thinned, and one carries the weight of several, so these figures are estimates.",
      ...sampleCautions(drawn),
      byCount && "No sample has a known weight, so the widths count samples.",
      unknown > 0 && `This leaves out ${plural(unknown, profile.blocked ? "sleep" : "sample")} of unknown length.`,
    ]),
    graph.root);
}

/**
 * Offers each profile, and within it each thread.
 * @param {Run} run
 * @param {StackSample[]} samples
 */
function samplesView(run, samples) {
  return chooser("Samples", profilesOf(samples), ({ label }) => label, (profile) => {
    const threads = groupBy(profile.samples, ({ tid }) => tid).sort((a, b) => b.length - a.length);
    return chooser("Thread", threads.length > 1 ? [profile.samples, ...threads] : threads,
      (own) => (own === profile.samples ? "All threads" : withId(own[0].thread, own[0].tid) ?? "Unknown thread"),
      (own) => profileView(run, profile, own));
  });
}

/**
 * A frame has the samples of its process, a span or a state those of its thread, and a range everyone's.
 * @param {Run} run
 * @param {Subject} subject
 */
function flamePanel(run, subject) {
  const { kind, pid = null, tid = null } = subject;
  if (!["frame", "range", "span", "state"].includes(kind ?? "")) return null;
  if (!run.stackSamples.rows.length) return element("p", { class: "faint" }, NO_STACKS);
  const owns = (/** @type {StackSample} */ sample) =>
    (kind === "frame" || tid === null ? pid === null || sample.pid === pid : sample.tid === tid);
  // A sleep is sampled microseconds away from its start, so it reaches a little into a neighbouring state.
  const isStray = (/** @type {StackSample} */ sample) =>
    kind === "state" && sample.blocked && sample.weight < (subject.to - subject.from) / 2;
  const samples = samplesDuring(run.stackSamples.rows, subject).filter((sample) => owns(sample) && !isStray(sample));
  return element("div", {},
    cautionsView([
      !isWhole(run, "samples", subject) && "The page has only some of the selection's samples.",
      hasGap(run, "stacks", subject) && "Samples were lost here, so these figures may be too low.",
    ]),
    samples.length ? samplesView(run, samples) : element("p", { class: "faint" }, "The page has no stack sample in the selection."));
}

/**
 * @param {Run} run
 * @param {ReturnType<typeof growthTree>} growth
 */
function growthView(run, { root, frameCounts, own, named, lateSamples }) {
  const pair = (/** @type {number} */ late, /** @type {number} */ usual) =>
    `${formatTime(late)} in a late frame, ${formatTime(usual)} in one on time`;
  const isPart = isThinned(run, "frames") || isThinned(run, "samples");
  const graph = new FlameGraph(root, {
    describe(node) {
      const key = node.call && functionKey(node.call);
      const [total, row] = key ? [own.get(key), named.get(key)] : [];
      return `${callTitle(node)}: ${pair(node.weight, node.usual)}, ${plural(node.samples, "late sample")}.` +
        (total ? ` Its own and system code, from all callers: ${pair(total.late, total.usual)}.` : "") +
        (row ? ` It clearly grew${isPart ? `; over the whole run, ${pair(row.late_ns, row.on_time_ns)}` : ""}.` : "");
    },
    paint({ call, weight, usual, confirmed }) {
      const growth = Math.min(confirmed, weight - usual) / weight;
      if (growth > 0) return flameTint("#f01e1e", call && named.has(functionKey(call)) ? 0.6 + 0.4 * growth : 0.15 + 0.3 * growth);
      return weight > usual ? flameTint("#d9a800", 0.6 * (weight - usual) / weight) : flameTint("#2a6fc9", (usual - weight) / usual);
    },
  });
  return element("div", {},
    element("p", { class: "faint" }, `The mean CPU time of ${root.name} in ${plural(frameCounts.late, "late frame")}, against ` +
      `${formatCount(frameCounts.usual)} on time. Red clearly grew, and pale red is on the stack with it. Blue shrank. ` +
      "Yellow grew by what may be chance, or only because late frames last longer."),
    cautionsView([
      ...sampleCautions(lateSamples),
      isPart && "This run was thinned, so the graph has only the frames around the worst ones, where detail is whole.",
    ]),
    graph.root);
}

/** @param {Run} run */
function lateFlameView(run) {
  const clock = run.stackSamples.rows.find(weighsCpuTime)?.event;
  const samples = run.stackSamples.rows.filter(({ event, blocked }) => event === clock && !blocked);
  const growths = groupBy(clock ? comparableFrames(run) : [], ({ process }) => process)
    .filter((frames) => frames.some(({ late }) => late) && frames.some(({ late }) => !late))
    .map((frames) => growthTree(run, frames, samples))
    .filter(({ root }) => root.weight > 0)
    .sort((a, b) => b.root.confirmed - a.root.confirmed);
  return growths.length > 0 && element("section", { id: "late-flame" },
    element("h2", {}, "Flame graph of late frames against usual ones"),
    chooser("Process", growths, ({ root }) => root.name, (growth) => growthView(run, growth)));
}

/**
 * Those that need no selection. A run that was stored as metrics only has lost its samples.
 * @param {Run} run
 */
function flameSections(run) {
  const { rows } = run.stackSamples;
  return run.report.run.level !== "summary" && element("div", {},
    lateFlameView(run),
    element("section", { id: "run-flame" },
      element("h2", {}, "Flame graph of the whole run"),
      cautionsView([rows.length > 0 && hasGap(run, "stacks", { from: -Infinity, to: Infinity }) &&
        "Samples were lost, so these figures may be too low."]),
      rows.length ? samplesView(run, rows) : element("p", { class: "faint" }, NO_STACKS)));
}
