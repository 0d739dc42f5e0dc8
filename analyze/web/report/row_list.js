// The timeline's rows as elements: in groups that can be folded, below the rows that are pinned.
"use strict";

/** @typedef {{lane: Lane, row: HTMLElement, canvas: HTMLCanvasElement, pin: HTMLElement}} LaneView */
/** @typedef {{views: LaneView[], heading: HTMLElement, body: HTMLElement, pin: HTMLElement}} LaneGroup */

/**
 * Enter and the space bar press it, whatever else those keys do in the timeline.
 * @param {Record<string, string>} attributes
 * @param {() => void} action
 * @param {...Child} children
 */
function rowButton(attributes, action, ...children) {
  const made = element("button", { type: "button", ...attributes }, ...children);
  made.addEventListener("click", action);
  made.addEventListener("keydown", (event) => ["Enter", " "].includes(event.key) && event.stopPropagation());
  return made;
}

/** It sends the event `change` when rows have appeared, disappeared or moved. */
class RowList extends EventTarget {
  pinned = element("div", { id: "pinned" });
  root = element("div", { id: "rows" }, this.pinned);
  /** @type {Map<string, LaneGroup>} */
  groups = new Map();

  /** @param {Lane[]} lanes from top to bottom */
  constructor(lanes) {
    super();
    /** Every row, whether it is visible or not. */
    this.views = lanes.map((lane) => this.laneView(lane));
    for (const views of groupBy(this.views, ({ lane }) => lane.group)) this.addGroup(views);
  }

  /**
   * @param {Lane} lane
   * @returns {LaneView}
   */
  laneView(lane) {
    const canvas = element("canvas", { width: "0", height: "0", style: `height: ${lane.height}px` });
    const pin = this.pinButton(lane.label, () => this.pin([lane], !this.isPinned(lane)));
    const row = element("div", { class: "lane" }, element("div", { title: lane.label }, lane.label), canvas,
      !!lane.scale && element("small", { title: lane.scale }, lane.scale), pin);
    return { lane, row, canvas, pin };
  }

  /**
   * @param {string} name
   * @param {() => void} action
   */
  pinButton(name, action) {
    const label = `Pin ${printable(name)}`;
    const pin = rowButton({ class: "pin", title: label, "aria-label": label, "aria-pressed": "false" }, () => {
      action();
      // An element that moves loses the focus.
      pin.focus({ preventScroll: true });
    });
    return pin;
  }

  /** @param {LaneView[]} views */
  addGroup(views) {
    const lanes = views.map(({ lane }) => lane);
    const { group: name } = lanes[0];
    const body = element("div", {}, ...views.map(({ row }) => row));
    const heading = rowButton({ class: "fold" }, () => this.fold(name, !body.hidden),
      name, element("span", { class: "faint" }, plural(views.length, "row")));
    const pin = this.pinButton(name, () => this.pin(lanes, !lanes.every((lane) => this.isPinned(lane))));
    this.groups.set(name, { views, heading, body, pin });
    this.root.append(element("div", { class: "group" }, element("div", { class: "heading" }, heading, pin), body));
    this.fold(name, lanes.every((lane) => lane.minor));
  }

  /** The rows that are not folded away, from top to bottom. */
  visible() {
    const pinned = this.views.filter(({ row }) => row.parentNode === this.pinned);
    const open = [...this.groups.values()].flatMap(({ views, body }) =>
      body.hidden ? [] : views.filter(({ row }) => row.parentNode === body));
    return [...pinned, ...open];
  }

  /** @param {Lane} lane */
  viewOf(lane) {
    return this.views.find((view) => view.lane === lane);
  }

  /** @param {Lane} lane */
  isPinned(lane) {
    return this.viewOf(lane)?.row.parentNode === this.pinned;
  }

  /**
   * @param {string} name
   * @param {boolean} folded
   */
  fold(name, folded) {
    const group = this.groups.get(name);
    if (!group) return;
    group.body.hidden = folded;
    group.heading.setAttribute("aria-expanded", String(!folded));
    this.dispatchEvent(new Event("change"));
  }

  /**
   * @param {Lane[]} lanes
   * @param {boolean} pinned
   */
  pin(lanes, pinned) {
    const chosen = new Set(lanes);
    for (const { views, body, pin } of this.groups.values()) {
      for (const view of views) {
        const up = chosen.has(view.lane) ? pinned : view.row.parentNode === this.pinned;
        (up ? this.pinned : body).append(view.row);
        view.pin.setAttribute("aria-pressed", String(up));
      }
      pin.setAttribute("aria-pressed", String(!body.childElementCount));
    }
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Unfolds its group, unless it is pinned.
   * @param {Lane} lane
   */
  reveal(lane) {
    if (!this.isPinned(lane)) this.fold(lane.group, false);
    return this.viewOf(lane);
  }
}
