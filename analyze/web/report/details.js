// The area under the timeline that describes the selection, with a tab for each panel that has something to say.
"use strict";

/** @typedef {(subject: Subject) => HTMLElement | null | undefined | false} PanelBuilder */

class Details {
  tabs = element("div", { role: "tablist", "aria-label": "Views of the selection" });
  body = element("div", { id: "selected", role: "tabpanel", tabindex: "0" });
  root = element("div", { id: "details" }, this.tabs, this.body);
  /** @type {Map<string, PanelBuilder>} */
  builders = new Map([["Details", (subject) => element("div", {}, ...subjectView(subject))]]);
  /** @type {Map<string, HTMLElement>} */
  panels = new Map();
  /** The tab that the user chose last. It is opened again for each selection that has it. */
  chosen = "";

  /** @param {Subject} [subject] */
  show(subject) {
    this.panels.clear();
    for (const [name, build] of this.builders) {
      const panel = subject && build(subject);
      if (panel) this.panels.set(name, panel);
    }
    this.tabs.replaceChildren(...[...this.panels.keys()].map((name) =>
      fill(button(name, () => this.open((this.chosen = name))), { role: "tab", "data-panel": name }, [])));
    this.open(this.panels.has(this.chosen) ? this.chosen : "Details");
  }

  /** @param {string} name */
  open(name) {
    for (const tab of this.tabs.children) tab.setAttribute("aria-selected", String(tab.getAttribute("data-panel") === name));
    this.body.replaceChildren(this.panels.get(name) ?? "");
  }
}
