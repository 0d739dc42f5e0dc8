// The rows of counters, registers and sensors.
"use strict";

/**
 * A reading stands until the next. Rates are added up over their instances, and unknown if one of those is.
 * @param {Sample[]} samples of one name
 */
function stepsOf(samples) {
  /** @type {Mark<{value: number, facts: Fact[]}>[]} */
  const steps = [];
  if (samples[0].to === null) {
    samples.sort((a, b) => a.from - b.from).forEach(({ from, value, exact }, i) => {
      /** @type {Fact[]} */
      const facts = [["Exactly", exact], ["Read at", formatMoment(from)]];
      if (value !== null) steps.push({ from, to: samples[i + 1]?.from ?? from, row: { value: Number(value), facts } });
    });
    return steps;
  }
  const edges = samples.flatMap((sample) =>
    [{ at: sample.from, sample, sign: 1 }, { at: sample.to ?? sample.from, sample, sign: -1 }]);
  const instances = new Set(samples.map((sample) => sample.instance)).size;
  let [value, open, unknown] = [0, 0, 0];
  edges.sort((a, b) => a.at - b.at || a.sign - b.sign).forEach(({ at, sample, sign }, i) => {
    open += sign;
    unknown += sample.value === null ? sign : 0;
    value = open ? Math.max(value + sign * (sample.value ?? 0), 0) : 0;
    const to = edges[i + 1]?.at ?? at;
    if (!open || unknown || to === at) return;
    /** @type {Fact[]} */
    const facts = [instances > 1 ? ["Sum of", `${open} of ${instances} instances`] : ["Of", sample.instance],
      ["From", formatMoment(at)], ["To", formatMoment(to)]];
    steps.push({ from: at, to, row: { value, facts } });
  });
  return steps;
}

/**
 * @param {RowPlan} plan
 * @param {Run} run
 */
function addGraphs(plan, run) {
  for (const source of /** @type {const} */ (["counters", "registers", "sensors"])) {
    for (const samples of plan.first(groupBy(run[source].rows, (sample) => sample.name), source)) {
      const { name, unit } = samples[0];
      const format = (/** @type {number} */ value) => (unit === "ns/s" ? `${formatTime(value)}/s` : formatAmount(value, unit));
      plan.add(SAMPLE_GROUPS[source], new GraphLane(name, source, stepsOf(samples), format, 0));
    }
  }
}
