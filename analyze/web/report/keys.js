// The timeline's keys, the buttons that do the same, and the help that lists them.
"use strict";

/**
 * @typedef {object} Binding
 * @property {string} shown how the help names the keys
 * @property {string} does
 * @property {Record<string, (event: KeyboardEvent) => void>} [keys] by KeyboardEvent.key, in lower case
 * @property {boolean} [needsFocus] elsewhere on the page, these keys keep their usual meaning
 */

/**
 * @param {string} label
 * @param {string} name for its tooltip and for screen readers
 * @param {string} key
 * @param {() => void} action
 */
function namedButton(label, name, key, action) {
  return fill(button(label, action), { "aria-label": name, title: `${name} (${key})` }, []);
}

/**
 * @param {Timeline} timeline
 * @param {Steps} steps
 * @param {() => void} help
 * @returns {Binding[]}
 */
function keyBindings(timeline, steps, help) {
  const { view } = timeline;
  const [zoomIn, zoomOut] = [1.5, 1 / 1.5].map((factor) => () => timeline.zoom(factor));
  const [left, right] = [-1, 1].map((direction) => () => timeline.pan((direction * view.width) / 5));
  const step = (/** @type {StepKind} */ kind) => (/** @type {KeyboardEvent} */ event) =>
    steps.toNext(kind, event.shiftKey ? -1 : 1);
  const escape = () => {
    if (timeline.details.root.contains(document.activeElement)) {
      timeline.root.focus({ preventScroll: true });
    } else {
      timeline.draft = undefined;
      timeline.select();
    }
  };
  return [
    { shown: "W S", does: "Zoom in and out, on the selection or the pointer. So does Ctrl+wheel",
      keys: { w: zoomIn, "+": zoomIn, "=": zoomIn, s: zoomOut, "-": zoomOut } },
    { shown: "A D \u2190 \u2192", does: "Move. So does dragging", keys: { a: left, arrowleft: left, d: right, arrowright: right } },
    { shown: "Z", does: "Zoom to the selection. So does a double click", keys: { z: () => zoomToSelection(timeline) } },
    { shown: "0", does: "Show the whole run", keys: { 0: () => timeline.showAll() } },
    { shown: "J F L", does: "Select the next job, frame or late frame; with Shift, the previous",
      keys: { j: step("job"), f: step("frame"), l: step("late frame") } },
    { shown: ", .", does: "Select the previous or next thing in the row",
      keys: { ",": () => steps.alongRow(-1), ".": () => steps.alongRow(1) } },
    { shown: "\u2191 \u2193", does: "Select in the row above or below, once the timeline has the focus", needsFocus: true,
      keys: { arrowup: () => steps.acrossRows(-1), arrowdown: () => steps.acrossRows(1) } },
    { shown: "M", does: "Mark one end of a range, then the other. Or drag along the axis, or with Shift", keys: { m: () => steps.mark() } },
    { shown: "R", does: "Select the range that is in view", keys: { r: () => timeline.select(rangeSubject(view.from, view.to)) } },
    { shown: "Enter", does: "Go to the details, where \u2190 and \u2192 choose a tab", needsFocus: true,
      keys: { enter: () => timeline.details.focus() } },
    { shown: "Esc", does: "Leave the details, or select nothing", keys: { escape } },
    { shown: "/", does: "Search" },
    { shown: "?", does: "Show this help", keys: { "?": help } },
  ];
}

/** @param {Timeline} timeline */
function zoomToSelection(timeline) {
  if (timeline.selected) timeline.zoomTo(timeline.selected);
  else timeline.details.say("Nothing is selected.");
}

/**
 * Whether a key is meant for the browser, a text box or a control that has already taken it.
 * @param {KeyboardEvent} event
 */
function isTaken(event) {
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  const isTyped = event.target instanceof Element && event.target.matches("input, textarea, select");
  return event.defaultPrevented || isShortcut || isTyped;
}

/**
 * @param {Run} run
 * @param {Timeline} timeline
 */
function addControls(run, timeline) {
  const steps = new Steps(run, timeline);
  const help = element("dialog", { id: "help", "aria-label": "Keys" });
  const bindings = keyBindings(timeline, steps, () => help.showModal());
  help.append(
    element("div", { class: "bar" }, element("h2", {}, "Keys"), button("Close", () => help.close())),
    table([
      { heading: "Press", cell: ({ shown }) => element("span", {}, ...shown.split(" ").map((key) => element("kbd", {}, key))) },
      { heading: "To", cell: ({ does }) => does },
    ], bindings));
  document.body.append(help);

  addEventListener("keydown", (event) => {
    if (isTaken(event) || help.open) return;
    const key = event.key.toLowerCase();
    const binding = bindings.find(({ keys }) => keys?.[key]);
    const isOnRows = event.target === timeline.root ||
      (key !== "enter" && event.target instanceof Element && event.target.matches("#rows button, .steps button"));
    if (!binding || (binding.needsFocus && !isOnRows)) return;
    event.preventDefault();
    binding.keys?.[key](event);
  });

  timeline.toolbar.prepend(
    element("span", { class: "steps" },
      namedButton("+", "Zoom in", "W", () => timeline.zoom(2)),
      namedButton("\u2212", "Zoom out", "S", () => timeline.zoom(0.5)),
      namedButton("Selection", "Zoom to the selection", "Z", () => zoomToSelection(timeline)),
      namedButton("Whole run", "Whole run", "0", () => timeline.showAll())),
    ...steps.buttons(),
    namedButton("Keys", "Keys", "?", () => help.showModal()));
}
