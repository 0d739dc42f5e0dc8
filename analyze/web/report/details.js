// The area under the timeline that describes the selection, with a tab for each panel that has something to say.
// It is always there, and grows only as far as the timeline allows, so that it never covers what was clicked.
"use strict";

const DETAILS_MIN_HEIGHT = 112;
const LEGEND_TAB = "Legend";

/** @typedef {(subject: Subject) => HTMLElement | null | undefined | false} PanelBuilder */

/** It sends the event `change` when the user chooses another tab or size. */
class Details extends EventTarget {
  tabs = element("div", { role: "tablist", "aria-label": "Views of the selection" });
  status = element("span", { id: "status", role: "status" });
  size = button("Enlarge", () => this.enlarge(!this.isLarge));
  body = element("div", { id: "selected", role: "tabpanel", tabindex: "0" });
  /** Shown while nothing is selected. */
  legend = element("div", { id: "legend", role: "tabpanel", tabindex: "0", "aria-label": LEGEND_TAB });
  spoken = element("div", { id: "spoken", class: "unseen", "aria-live": "polite" });
  root = element("div", { id: "details", style: `min-height: ${DETAILS_MIN_HEIGHT}px` },
    element("div", { class: "bar" }, this.tabs, this.status, this.size), this.body, this.legend, this.spoken);
  /** @type {Map<string, PanelBuilder>} */
  builders = new Map([["Details", (subject) => element("div", {}, ...subjectView(subject))]]);
  /** @type {Map<string, HTMLElement>} */
  panels = new Map();
  /** The tab that the user chose last. It is opened again for each selection that has it. */
  chosen = "";
  isLarge = false;

  constructor() {
    super();
    this.tabs.addEventListener("keydown", (event) => {
      const direction = ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) - 1;
      if (Math.abs(direction) !== 1 || event.altKey) return;
      event.preventDefault();
      const tabs = [...this.tabs.querySelectorAll("button")];
      const next = tabs.at((tabs.findIndex((tab) => tab === event.target) + direction) % tabs.length);
      next?.focus();
      next?.click();
    });
    this.show();
  }

  /** How high it may be where there is room. */
  get fullHeight() {
    const share = this.isLarge ? 0.65 : this.panels.has(this.chosen) && this.chosen !== "Details" ? 0.45 : 0.28;
    return Math.max(this.panels.size || this.isLarge ? Math.round(innerHeight * share) : 0, DETAILS_MIN_HEIGHT);
  }

  /** @param {number} room the pixels between what must stay in sight and the bottom of the window */
  fit(room) {
    this.root.style.maxHeight = `${Math.max(Math.min(Math.floor(room), this.fullHeight), DETAILS_MIN_HEIGHT)}px`;
  }

  /**
   * @param {Subject} [subject]
   * @param {string} [row] the label of the lane that shows it
   */
  show(subject, row) {
    const hadFocus = this.root.contains(document.activeElement);
    this.panels.clear();
    for (const [name, build] of this.builders) {
      const panel = subject && build(subject);
      if (panel) this.panels.set(name, panel);
    }
    this.tabs.replaceChildren(...[...this.panels.keys(), LEGEND_TAB].map((name) =>
      fill(button(name, () => this.choose(name)), { role: "tab", "data-panel": name }, [])));
    this.open(!subject ? LEGEND_TAB : this.panels.has(this.chosen) ? this.chosen : "Details");
    if (hadFocus) this.focus();
    this.say("");
    const facts = subject?.facts.flatMap(([name, value]) => (value ? `${name}: ${value}` : [])) ?? [];
    this.spoken.textContent = printable([subject?.title, row && `Row: ${row}`, ...facts].filter(Boolean).join(". "));
  }

  /** @param {string} name */
  choose(name) {
    if (name !== LEGEND_TAB) this.chosen = name;
    this.open(name);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {string} name */
  open(name) {
    for (const tab of this.tabs.children) {
      const isOpen = tab.getAttribute("data-panel") === name;
      fill(tab, { "aria-selected": String(isOpen), tabindex: isOpen ? "0" : "-1" }, []);
    }
    this.body.hidden = name === LEGEND_TAB;
    this.legend.hidden = name !== LEGEND_TAB;
    this.body.setAttribute("aria-label", name);
    this.body.replaceChildren(this.panels.get(name) ?? "");
    this.body.scrollTop = 0;
  }

  /** @param {boolean} isLarge */
  enlarge(isLarge) {
    this.isLarge = isLarge;
    this.size.textContent = isLarge ? "Shrink" : "Enlarge";
    this.dispatchEvent(new Event("change"));
  }

  focus() {
    [...this.tabs.querySelectorAll("button")].find((tab) => tab.tabIndex === 0)?.focus({ preventScroll: true });
  }

  /** @param {string} text why a key or button changed nothing, or what it waits for */
  say(text) {
    this.status.textContent = printable(text);
  }
}
