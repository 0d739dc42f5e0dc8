// Chooses a run in a plot, by the pointer or by keys, and says what it is.
"use strict";

const HOVER_REACH = 14;

/** The run that the keys last chose. The next plot starts at it, so Tab follows one run through the metrics. */
let keyedRun = "";

/**
 * @param {Dot[]} dots
 * @param {PointerEvent} event
 */
function nearestDot(dots, event) {
  let nearest = null;
  let least = HOVER_REACH;
  for (const dot of dots) {
    const box = dot.circle.getBoundingClientRect();
    const distance = Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
    if (distance < least) [nearest, least] = [dot, distance];
  }
  return nearest;
}

function clearHover() {
  document.getElementById("tooltip")?.remove();
  for (const circle of document.querySelectorAll(".hovered")) circle.classList.remove("hovered");
}

/**
 * Also rings the run's dot in every other plot, which shows whether it is odd throughout.
 * @param {Finding} finding
 * @param {Dot} dot
 */
function showHover(finding, { side, index, value, circle }) {
  const runs = runsOf(side);
  const run = runs[index];
  const bounds = finding[`${side}_bounds`]?.[index];
  const exact = (/** @type {number} */ amount) => formatValue(amount, finding.unit, 6);
  const tooltip = element("div", { id: "tooltip", role: "alert" },
    element("h3", {}, run.name),
    element("p", {}, value === null ? "No sure value" : exact(value)),
    bounds ? element("p", {}, "It can be ",
      bounds.high === null ? `${exact(bounds.low)} or more` : `${exact(bounds.low)} to ${exact(bounds.high)}`) : null,
    element("p", { class: "faint" }, `${side} run ${index + 1} of ${runs.length}`, run.started_at && `, started ${run.started_at}`),
    run.labels.length > 0 && element("p", { class: "faint" }, labelText(run)));
  clearHover();
  document.body.append(tooltip);

  const box = circle.getBoundingClientRect();
  const fitsBelow = box.bottom + 12 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${scrollX + Math.max(0, Math.min(box.right + 8, innerWidth - tooltip.offsetWidth - 24))}px`;
  tooltip.style.top = `${scrollY + (fitsBelow ? box.bottom + 12 : box.top - 12 - tooltip.offsetHeight)}px`;
  for (const same of document.querySelectorAll(`[data-run="${side}-${index}"]`)) same.classList.add("hovered");
}

/**
 * @param {SVGElement} svg
 * @param {Finding} finding
 * @param {Dot[]} dots the base's, then the new side's; oldest first
 */
function letRunsBeChosen(svg, finding, dots) {
  if (!dots.length) return;
  const keyed = () => Math.max(dots.findIndex(({ circle }) => circle.dataset.run === keyedRun), 0);

  svg.tabIndex = 0;
  svg.addEventListener("pointerleave", clearHover);
  svg.addEventListener("blur", clearHover);
  svg.addEventListener("pointermove", (event) => {
    const dot = nearestDot(dots, event);
    if (dot) showHover(finding, dot);
    else clearHover();
  });
  svg.addEventListener("pointerdown", (event) => {
    const dot = nearestDot(dots, event);
    keyedRun = dot?.circle.dataset.run ?? keyedRun;
    if (dot) requestAnimationFrame(() => showHover(finding, dot));
  });
  svg.addEventListener("focus", () => {
    if (!svg.matches(":focus-visible")) return;
    svg.scrollIntoView({ block: "nearest" });
    showHover(finding, dots[keyed()]);
  });
  svg.addEventListener("keydown", (event) => {
    if (event.key === "Escape") clearHover();
    const otherRow = { ArrowUp: "base", ArrowDown: "new" }[event.key];
    const next = otherRow ? dots.findIndex(({ side }) => side === otherRow) : indexAfterKey(event, keyed(), dots.length);
    if (next === null || next < 0) return;
    event.preventDefault();
    keyedRun = dots[next].circle.dataset.run ?? "";
    showHover(finding, dots[next]);
  });
}
