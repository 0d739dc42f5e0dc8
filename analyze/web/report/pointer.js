// What the mouse and fingers do on the timeline's axis and rows.
"use strict";

const DRAG_PX = 3;

/**
 * @param {Timeline} timeline
 * @param {HTMLCanvasElement} canvas
 * @param {LaneView} [row] none for the axis
 */
function followPointerOn(timeline, canvas, row) {
  const { view } = timeline;
  /** @type {{x: number, time: number, moved: boolean, selects: boolean} | undefined} */
  let drag;
  const xOf = (/** @type {MouseEvent} */ event) => event.clientX - canvas.getBoundingClientRect().left;
  const subjectAt = (/** @type {MouseEvent} */ event) => row?.lane.find(view, xOf(event), event.offsetY);
  const endDrag = () => {
    drag = timeline.draft = undefined;
    timeline.redraw();
  };

  canvas.addEventListener("wheel", (event) => {
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const zooms = event.ctrlKey || event.metaKey || !row;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooms) timeline.zoom(2 ** ((-event.deltaY * scale) / 200), view.time(xOf(event)));
    else timeline.pan(event.deltaX * scale);
  }, { passive: false });
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    drag = { x: xOf(event), time: view.time(xOf(event)), moved: false, selects: event.shiftKey || !row };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const x = xOf(event);
    timeline.pointerX = x;
    timeline.hover(drag ? undefined : subjectAt(event), event);
    if (!drag || !(drag.moved ||= Math.abs(x - drag.x) > DRAG_PX)) return;
    if (drag.selects) {
      timeline.draft = rangeSubject(drag.time, view.time(Math.min(Math.max(x, 0), view.width)));
      timeline.redraw();
    } else {
      timeline.pan(view.x(drag.time) - x);
    }
  });
  canvas.addEventListener("pointerup", (event) => {
    if (drag?.moved && drag.selects) {
      const { draft } = timeline;
      endDrag();
      if (draft && draft.to > draft.from) timeline.select(rangeSubject(draft.from, draft.to));
    } else if (drag && !drag.moved && row) {
      timeline.select(subjectAt(event), row);
    }
    drag = undefined;
  });
  canvas.addEventListener("pointercancel", endDrag);
  canvas.addEventListener("pointerleave", () => {
    timeline.pointerX = undefined;
    timeline.hover();
  });
  canvas.addEventListener("dblclick", () => timeline.selected && timeline.zoomTo(timeline.selected));
}

/** @param {Timeline} timeline */
function followPointer(timeline) {
  followPointerOn(timeline, timeline.axis);
  for (const row of timeline.lanes) followPointerOn(timeline, row.canvas, row);
  addEventListener("scroll", () => timeline.hover());
}
