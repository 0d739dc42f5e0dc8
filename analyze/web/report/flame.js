// Draws a tree of calls as a flame graph, outermost call on top, for the mouse and the keyboard.
"use strict";

const FLAME_ROW_PX = 18;
/** A call with less of the width than this is drawn only once its caller is zoomed into. */
const MIN_FLAME_SHARE = 0.002;
const MIN_LABEL_SHARE = 0.025;

/**
 * @typedef {object} FlameStyle
 * @property {(node: CallNode) => string} describe
 * @property {(node: CallNode) => string} paint a CSS colour on which --ink can be read
 */

/**
 * @param {string} color
 * @param {number} strength from 0 to 1
 */
function flameTint(color, strength) {
  return `color-mix(in srgb, ${color} ${Math.round(strength * 45)}%, var(--panel))`;
}

class FlameGraph {
  readout = element("p", { class: "readout", "aria-live": "polite" });
  boxes = element("div", { class: "boxes", role: "group", "aria-label": "Flame graph" });
  /** @type {Map<CallNode, HTMLElement>} The calls of each depth come in order from the left. */
  drawn = new Map();

  /**
   * @param {CallNode} tree
   * @param {FlameStyle} style
   */
  constructor(tree, style) {
    this.tree = tree;
    this.style = style;
    this.top = tree;
    this.current = tree;
    this.root = element("div", { class: "flame" }, this.readout, this.boxes,
      element("p", { class: "faint" }, "Click or Enter zooms into a function, and Escape zooms out. The arrow keys move."));
    this.boxes.addEventListener("keydown", (event) => this.press(event));
    this.boxes.addEventListener("pointerleave", () => this.read(this.current));
    this.zoom(tree);
  }

  /** @param {CallNode} node */
  read(node) {
    this.readout.replaceChildren(printable(this.style.describe(node)));
  }

  /**
   * Gives a call the whole width, below its callers.
   * @param {CallNode} top
   */
  zoom(top) {
    const hadFocus = this.boxes.contains(document.activeElement);
    this.top = top;
    this.drawn.clear();
    for (let caller = top.caller; caller; caller = caller.caller) this.addBox(caller, 0, 1).classList.add("caller");
    const queue = [{ node: top, left: 0 }];
    for (const { node, left } of queue) {
      this.addBox(node, left, node.weight / top.weight);
      let x = left;
      for (const callee of [...node.callees.values()].sort((a, b) => b.weight - a.weight)) {
        if (!(callee.weight / top.weight >= MIN_FLAME_SHARE)) break;
        queue.push({ node: callee, left: x });
        x += callee.weight / top.weight;
      }
    }
    this.boxes.style.height = `${(queue[queue.length - 1].node.depth + 1) * FLAME_ROW_PX}px`;
    this.boxes.replaceChildren();
    for (const box of this.drawn.values()) this.boxes.append(box);
    this.moveTo(top, hadFocus);
  }

  /**
   * @param {CallNode} node
   * @param {number} left
   * @param {number} width both as shares
   */
  addBox(node, left, width) {
    const box = element("button", { type: "button", tabindex: "-1", class: node.call === CUT_CALL ? "cut" : "" }, node.name);
    box.classList.toggle("narrow", width < MIN_LABEL_SHARE);
    Object.assign(box.style, {
      left: `${left * 100}%`,
      width: `${width * 100}%`,
      top: `${node.depth * FLAME_ROW_PX}px`,
      backgroundColor: this.style.paint(node),
    });
    box.addEventListener("pointerenter", () => this.read(node));
    box.addEventListener("click", () => this.zoom(node));
    this.drawn.set(node, box);
    return box;
  }

  /**
   * Only the current call is a stop for the Tab key.
   * @param {CallNode} node
   * @param {boolean} focus
   */
  moveTo(node, focus) {
    this.drawn.get(this.current)?.setAttribute("tabindex", "-1");
    this.current = node;
    this.drawn.get(node)?.setAttribute("tabindex", "0");
    if (focus) this.drawn.get(node)?.focus();
    this.read(node);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { current } = this;
    const nodes = [...this.drawn.keys()];
    const row = nodes.filter((node) => node.depth === current.depth);
    /** @type {Record<string, CallNode | null | undefined>} */
    const neighbours = {
      ArrowUp: current.caller,
      ArrowDown: nodes.find((node) => node.caller === current),
      ArrowLeft: row[row.indexOf(current) - 1],
      ArrowRight: row[row.indexOf(current) + 1],
    };
    if (event.key in neighbours) this.moveTo(neighbours[event.key] ?? current, true);
    else if (event.key === "Enter") this.zoom(current);
    else if (event.key === "Escape" && this.top !== this.tree) this.zoom(this.tree);
    else return;
    // The timeline has uses for the same keys.
    event.preventDefault();
  }
}
