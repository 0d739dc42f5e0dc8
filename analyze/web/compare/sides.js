// What was compared: where each side's runs came from, and what they ran.
"use strict";

/**
 * @param {string[]} texts
 * @param {number} most
 */
function firstFew(texts, most) {
  return texts.slice(0, most).join(", ") + (texts.length > most ? ` and ${formatCount(texts.length - most)} more` : "");
}

/** @param {Side} side */
function selectionOf(side) {
  const { labels, last, last_groups: groups } = comparison.sides[side];
  return [
    ...labels,
    last && `the newest ${plural(last, "run")}`,
    groups && `the newest ${plural(groups, "value")} of ${comparison.group_by}`,
  ].filter(Boolean).join(", ");
}

/** @param {Side} side */
function periodOf(side) {
  const times = runsOf(side).flatMap((run) => run.started_at ?? []).sort();
  return [...new Set([times[0], times.at(-1)])].filter(Boolean).join(" to ");
}

/**
 * The values that a side's runs have, newest first.
 * @param {(run: Run) => string | null | undefined} valueOf
 * @returns {(side: Side) => string[]}
 */
function distinct(valueOf) {
  return (side) => {
    const values = runsOf(side).map(valueOf).reverse();
    return values.some(Boolean) ? [...new Set(values.map((value) => value || "(none)"))] : [];
  };
}

/** What differs between the runs has a column for each side; labels that every run shares have one line. */
function sidesTable() {
  const sides = SIDES.filter((side) => runsOf(side).length);
  const labelOf = (/** @type {string} */ key) => distinct((run) => run.labels.find(([name]) => name === key)?.[1]);
  const differs = (/** @type {string[][]} */ cells) =>
    new Set(cells.map((values) => JSON.stringify([...values].sort()))).size > 1;
  const keys = [...new Set(sides.flatMap(runsOf).flatMap((run) => run.labels.map(([key]) => key)))];
  const shared = keys.filter((key) => key !== "commit" && !differs(sides.map(labelOf(key))) &&
    labelOf(key)("new").length === 1);

  /**
   * @param {string} heading
   * @param {(side: Side) => string[]} valuesOf
   * @param {boolean} telling whether a difference in it could explain a change
   */
  function row(heading, valuesOf, telling = false) {
    const cells = sides.map(valuesOf);
    return cells.flat().some(Boolean) && element("tr", { class: telling && differs(cells) ? "differs" : "" },
      element("th", { scope: "row" }, heading), ...cells.map((values) => element("td", {}, firstFew(values, 3) || "-")));
  }

  return element("table", { id: "sides" },
    element("thead", {}, element("tr", {}, element("td", {}),
      ...sides.map((side) => element("th", { scope: "col" }, `${side}, ${plural(runsOf(side).length, "run")}`)))),
    element("tbody", {},
      row("Input", (side) => comparison.sides[side].inputs),
      row("Selection", (side) => [selectionOf(side)]),
      row("Command", distinct((run) => run.command), true),
      ...keys.filter((key) => !shared.includes(key)).map((key) => row(key, labelOf(key), true)),
      row("Recorded", (side) => [periodOf(side)]),
      shared.length > 0 && element("tr", {}, element("th", { scope: "row" }, "Every run"),
        element("td", { colspan: String(sides.length) }, shared.map((key) => `${key}=${labelOf(key)("new")[0]}`).join(", ")))));
}
