// What the details say beyond the tooltip: a frame's explanation, exact times, and the command that lists the events.
"use strict";

const EVENTS_MARGIN_NS = 1e6;

/**
 * As one word of a shell's command. A character that the page would show as an escape is written as one.
 * @param {string} text
 */
function shellWord(text) {
  if (/^[\w@%+:,./-]+$/.test(text)) return text;
  if (printable(text) === text) return `'${text.replaceAll("'", "'\\''")}'`;
  const escapes = [...new TextEncoder().encode(text)].map((byte) => {
    const character = String.fromCharCode(byte);
    return /[\w ./-]/.test(character) ? character : `\\${byte.toString(8).padStart(3, "0")}`;
  });
  return `$'${escapes.join("")}'`;
}

/**
 * Lists the raw events of a range, or those of anything else with a margin. LOG stands for an input that has no name.
 * @param {Run} run
 * @param {Subject} subject
 */
function eventsCommand(run, { kind, from, to }) {
  const { names, is_database: isDatabase } = run.input;
  const margin = kind === "range" ? 0 : EVENTS_MARGIN_NS;
  const inputs = isDatabase || !names.length || names.includes("-") ? ["LOG"]
    : names.map((name) => shellWord(name.startsWith("-") ? `./${name}` : name));
  // An edge beyond the run is left open, which also keeps it from going below the clock's zero.
  const begin = from - margin > run.start ? ["--from", `@${run.clockOf(from - margin)}`] : [];
  const end = to + margin < run.end ? ["--to", `@${run.clockOf(Math.max(to + margin, from + 1))}`] : [];
  return ["fenceline events", ...inputs, ...begin, ...end].join(" ");
}

/**
 * @param {Run} run
 * @param {Subject} subject
 */
function subjectDetails(run, subject) {
  const { from, to } = subject;
  const both = (/** @type {(ns: number) => string} */ format) => (to > from ? `${format(from)} to ${format(to)}` : format(from));
  const [heading, facts] = subjectView({ ...subject, facts: [...subject.facts,
    ["Exact time", `${both((ns) => (ns / 1e9).toFixed(9))} s`],
    ["Exact length", to > from && `${formatCount(Math.round(to - from))} ns`],
    ["Trace clock", `${both(run.clockOf)} ns`],
  ] });
  const lines = subject.kind === "frame" ? run.explanationOf(/** @type {Frame} */ (subject.row)) : [];
  const command = element("code", { id: "events-command" }, eventsCommand(run, subject));
  const copy = button("Copy", () => {
    // Selecting it serves where the browser refuses the clipboard.
    getSelection()?.selectAllChildren(command);
    navigator.clipboard?.writeText(command.textContent ?? "").catch(() => {});
  });
  return element("div", { class: "subject" },
    lines.length > 0 && element("div", { id: "explanation" }, ...lines.map((line) => element("div", {}, line))),
    element("div", {}, heading, facts, element("p", {}, command, " ", copy)));
}
