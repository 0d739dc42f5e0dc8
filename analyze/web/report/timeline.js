// The timeline: an axis and a canvas for each lane, and the ways to move through them.
"use strict";

const AXIS_HEIGHT = 22;
const MIN_VIEW_NS = 1000;
const DRAG_PX = 3;

/** Sends the events `view`, when another stretch of time is shown, and `select`. */
class Timeline extends EventTarget {
  /** Above the axis. What is put in a `.lane` here lines up with the rows. */
  head = element("div", { id: "head" });
  toolbar = element("div", { class: "controls" });
  /** @type {((surface: Surface) => void)[]} Each draws on one canvas that lies over the rows on screen. */
  overlays = [];
  overlay = element("canvas", { id: "overlay" });
  view = new TimeView();
  axis = element("canvas", { style: `height: ${AXIS_HEIGHT}px` });
  tooltip = element("div", { id: "tooltip", hidden: "" });
  details = new Details();
  range = element("span", { id: "range", class: "faint" });
  /** @type {Subject | undefined} */
  hovered;
  /** @type {Subject | undefined} */
  selected;
  /** @type {{x: number, time: number, moved: boolean, until?: number} | undefined} `until` ends a range to zoom to. */
  drag;
  drawPending = false;

  /**
   * @param {Run} run
   * @param {Lane[]} lanes
   */
  constructor(run, lanes) {
    super();
    this.gaps = new Map([...new Set(lanes.map(({ source }) => source))].map((each) => [each, gapTrack(run, each)]));
    this.start = run.start;
    this.duration = Math.max(run.end - run.start, MIN_VIEW_NS);
    this.rows = new RowList(lanes);
    this.rows.addEventListener("change", () => this.redraw());
    this.lanes = this.rows.views;
    this.root = element("div", { id: "timeline", tabindex: "0" }, this.head,
      element("div", { class: "lane axis" }, element("div", {}, "Since the first event"), this.axis),
      this.rows.root, this.overlay, this.details.root, this.tooltip);
    this.listen(this.axis);
    for (const { lane, canvas } of this.lanes) this.listen(canvas, lane);
    this.root.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.redraw()).observe(this.axis);
    addEventListener("scroll", () => this.redraw());
    addEventListener("resize", () => this.redraw());
    addEventListener("beforeprint", () => this.draw(Infinity));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    this.show(this.start, this.duration);
  }

  /**
   * @param {number} from
   * @param {number} length
   */
  show(from, length) {
    const fitted = Math.min(Math.max(length, MIN_VIEW_NS), this.duration);
    this.view.from = Math.min(Math.max(from + (length - fitted) / 2, this.start), this.start + this.duration - fitted);
    this.view.to = this.view.from + fitted;
    this.range.textContent = `${formatTime(fitted)} from ${formatMoment(this.view.from)}`;
    this.redraw();
    this.dispatchEvent(new Event("view"));
  }

  /**
   * @param {number} factor above 1 to zoom in
   * @param {number} anchor the time that stays in place
   */
  zoom(factor, anchor = (this.view.from + this.view.to) / 2) {
    const { from, to } = this.view;
    const length = Math.max((to - from) / factor, MIN_VIEW_NS);
    this.show(anchor - ((anchor - from) * length) / (to - from), length);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.show(this.view.time(pixels), this.view.to - this.view.from);
  }

  /** @param {Subject} [subject] */
  select(subject) {
    this.selected = subject;
    this.details.show(subject);
    this.redraw();
    this.dispatchEvent(new Event("select"));
  }

  /**
   * Gives the details a tab for each selection for which `build` makes an element.
   * @param {string} name
   * @param {PanelBuilder} build
   */
  addPanel(name, build) {
    this.details.builders.set(name, build);
  }

  /**
   * Where something is on the overlay, which may be beyond its edges. What is folded away has no place.
   * @param {object | number} what a row, a lane, or the tid of a thread's lane
   * @returns {{top: number, bottom: number, height: number} | undefined}
   */
  place(what) {
    for (const { lane, canvas } of this.lanes) {
      const isWhole = typeof what === "number" ? "tid" in lane && lane.tid === what : lane === what;
      const box = isWhole ? { top: 0, height: lane.height } : typeof what === "object" && lane.locate(what);
      if (!box || !canvas.offsetParent) continue;
      const top = canvas.getBoundingClientRect().top - this.overlay.getBoundingClientRect().top + box.top;
      return { top, bottom: top + box.height, height: box.height };
    }
    return undefined;
  }

  /**
   * Selects it, and puts it in the middle of the view.
   * @param {Subject} subject
   */
  jump(subject) {
    const length = Math.max(4 * (subject.to - subject.from), subject.to > subject.from ? 0 : 20e6);
    this.show((subject.from + subject.to - length) / 2, length);
    this.select(subject);
    this.root.previousElementSibling?.scrollIntoView();
    const home = this.lanes.find(({ lane }) => lane.locate(subject.row));
    if (home) this.rows.reveal(home.lane)?.canvas.scrollIntoView({ block: "nearest" });
    this.root.focus({ preventScroll: true });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const step = this.view.width / 5;
    /** @type {[string[], () => void][]} */
    const actions = [
      [["w", "+", "="], () => this.zoom(1.5)],
      [["s", "-"], () => this.zoom(1 / 1.5)],
      [["a", "ArrowLeft"], () => this.pan(-step)],
      [["d", "ArrowRight"], () => this.pan(step)],
      [["0"], () => this.show(this.start, this.duration)],
      [["Escape"], () => this.select()],
    ];
    const action = actions.find(([keys]) => keys.includes(event.key));
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action[1]();
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Lane} [lane]
   */
  listen(canvas, lane) {
    const subjectAt = (/** @type {MouseEvent} */ event) => lane?.find(this.view, event.offsetX, event.offsetY);
    canvas.addEventListener("wheel", (event) => {
      const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      const zooms = event.ctrlKey || event.metaKey || !lane;
      if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      event.preventDefault();
      if (zooms) this.zoom(2 ** ((-event.deltaY * scale) / 200), this.view.time(event.offsetX));
      else this.pan(event.deltaX * scale);
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      const time = this.view.time(event.offsetX);
      this.drag = { x: event.offsetX, time, moved: false, until: event.shiftKey || !lane ? time : undefined };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      this.hover(this.drag ? undefined : subjectAt(event), event);
      if (!this.drag) return;
      this.drag.moved ||= Math.abs(event.offsetX - this.drag.x) > DRAG_PX;
      if (this.drag.until !== undefined) this.drag.until = this.view.time(event.offsetX);
      else if (this.drag.moved) this.pan(this.view.x(this.drag.time) - event.offsetX);
    });
    canvas.addEventListener("pointerup", (event) => {
      const { drag } = this;
      this.drag = undefined;
      if (drag && !drag.moved) this.select(subjectAt(event));
      else if (drag?.until !== undefined) this.show(Math.min(drag.time, drag.until), Math.abs(drag.until - drag.time));
    });
    canvas.addEventListener("pointercancel", () => (this.drag = undefined));
    canvas.addEventListener("pointerleave", (event) => this.hover(undefined, event));
    canvas.addEventListener("dblclick", () => this.selected && this.jump(this.selected));
  }

  /**
   * @param {Subject | undefined} subject
   * @param {MouseEvent} event
   */
  hover(subject, { clientX, clientY }) {
    const { tooltip } = this;
    this.hovered = subject;
    tooltip.hidden = !subject;
    tooltip.replaceChildren(...(subject ? subjectView(subject) : []));
    tooltip.style.left = "0";
    // Beside the subject if there is room, so that it stays in sight.
    const end = subject ? this.axis.getBoundingClientRect().left + this.view.x(subject.to) : 0;
    const left = [Math.max(end, clientX) + 16, clientX + 16].find((x) => x + tooltip.offsetWidth < innerWidth) ??
      clientX - 16 - tooltip.offsetWidth;
    tooltip.style.left = `${Math.max(left, 0)}px`;
    tooltip.style.top = `${Math.max(Math.min(clientY + 24, innerHeight - tooltip.offsetHeight - 4), 0)}px`;
    this.redraw();
  }

  redraw() {
    if (this.drawPending) return;
    this.drawPending = true;
    requestAnimationFrame(() => {
      this.drawPending = false;
      this.draw(innerHeight);
    });
  }

  /** @param {number} margin lanes further off the screen than this wait until they are scrolled to */
  draw(margin) {
    const style = getComputedStyle(this.root);
    /** @type {Map<string, string>} */
    const colors = new Map(["--ink", "--faint", "--rule", "--accent", "--bad", "--doubt"]
      .map((name) => [name, style.getPropertyValue(name).trim()]));
    const color = (/** @type {string} */ name) => colors.get(name) ?? name;
    const near = this.rows.visible().filter(({ canvas }) => {
      const { top, bottom } = canvas.getBoundingClientRect();
      return bottom > -margin && top < innerHeight + margin;
    });
    this.view.width = Math.max(this.axis.clientWidth, 1);
    this.drawAxis({ pen: this.clear(this.axis, AXIS_HEIGHT), view: this.view, color });
    for (const each of near) this.drawLane({ pen: this.clear(each.canvas, each.lane.height), view: this.view, color }, each);
    const { left, bottom } = this.axis.getBoundingClientRect();
    const height = Math.max(Math.min(this.details.root.getBoundingClientRect().top, innerHeight) - bottom, 0);
    this.overlay.style.cssText = `left: ${left}px; top: ${bottom}px; width: ${this.view.width}px; height: ${height}px`;
    const pen = this.clear(this.overlay, height);
    for (const overlay of this.overlays) {
      pen.save();
      overlay({ pen, view: this.view, color });
      pen.restore();
    }
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} height
   */
  clear(canvas, height) {
    canvas.width = Math.round(this.view.width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    return pen;
  }

  /** @param {Surface} surface */
  drawAxis({ pen, view, color }) {
    const power = 10 ** Math.floor(Math.log10(view.pixelNs * 110));
    const step = power * ([1, 2, 5].find((times) => times * power >= view.pixelNs * 110) ?? 10);
    const decimals = Math.min(Math.max(9 - Math.floor(Math.log10(step) + 1e-9), 0), 9);
    pen.fillStyle = color("--faint");
    for (let tick = Math.ceil(view.from / step); tick * step < view.to; tick++) {
      const x = Math.round(view.x(tick * step));
      pen.fillRect(x, 6, 1, AXIS_HEIGHT);
      pen.fillText(`${((tick * step) / 1e9).toFixed(decimals)} s`, x + 4, 15);
    }
    if (this.drag?.until === undefined) return;
    pen.globalAlpha = 0.3;
    pen.fillStyle = color("--accent");
    pen.fillRect(view.x(this.drag.time), 0, view.x(this.drag.until) - view.x(this.drag.time), AXIS_HEIGHT);
  }

  /**
   * @param {Surface} surface
   * @param {LaneView} laneView
   */
  drawLane(surface, { lane }) {
    const { pen, view, color } = surface;
    const shade = (/** @type {number} */ left, /** @type {number} */ right) => pen.fillRect(left, 0, right - left, lane.height);
    pen.globalAlpha = 0.18;
    pen.fillStyle = color("--doubt");
    this.gaps.get(lane.source)?.visit(view, ({ from, to }) => shade(view.clippedX(from), view.clippedX(to)), (_, x) => shade(x, x + 1));
    if (this.selected) {
      pen.globalAlpha = 0.08;
      pen.fillStyle = color("--accent");
      shade(view.clippedX(this.selected.from), view.clippedX(this.selected.to));
    }
    lane.draw(surface);
    pen.globalAlpha = 1;
    pen.strokeStyle = color("--ink");
    for (const subject of [this.selected, this.hovered]) {
      for (const row of [subject?.row, subject?.related]) {
        const box = row && lane.locate(row);
        if (!box) continue;
        const left = view.clippedX(box.from);
        pen.setLineDash(row === subject?.row ? [] : [3, 3]);
        pen.lineWidth = row === subject?.row ? 2 : 1;
        pen.strokeRect(left, box.top + 1, Math.max(view.clippedX(box.to) - left, 1), box.height - 1);
      }
    }
  }
}
