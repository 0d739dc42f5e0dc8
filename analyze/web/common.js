// What every page needs: its data, elements built without parsing markup, and numbers as words.
"use strict";

/** @typedef {Node | string | null | false} Child */

/**
 * @param {string} id
 * @returns {unknown}
 */
function pageData(id) {
  return JSON.parse(document.getElementById(`data-${id}`)?.textContent ?? "null");
}

/**
 * Shows control characters, and those that reorder text, as escapes.
 * @param {string} text
 */
function printable(text) {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/**
 * Strings become text, never markup.
 * @template {Element} E
 * @param {E} parent
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
function fill(parent, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) parent.setAttribute(name, value);
  for (const child of children) {
    if (child) parent.append(typeof child === "string" ? printable(child) : child);
  }
  return parent;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...Child} children
 */
function element(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
function svgElement(tag, attributes, ...children) {
  const texts = Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, String(value)]));
  return fill(/** @type {SVGElement} */ (document.createElementNS("http://www.w3.org/2000/svg", tag)), texts, children);
}

/**
 * Where a key leads from `index` in a row of `count` things; null if it is not such a key.
 * @param {KeyboardEvent} event
 * @param {number} index
 * @param {number} count
 */
function indexAfterKey(event, index, count) {
  /** @type {Record<string, number | undefined>} */
  const steps = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -count, End: count };
  const step = event.altKey || event.ctrlKey || event.metaKey ? undefined : steps[event.key];
  return step === undefined ? null : Math.max(0, Math.min(index + step, count - 1));
}

/**
 * @template Row
 * @typedef {{heading: string, cell: (row: Row) => Child, numeric?: boolean}} Column
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
function table(columns, rows) {
  const align = (/** @type {Column<Row>} */ column) => ({ class: column.numeric ? "number" : "" });
  const body = element("tbody", {});
  for (const row of rows) {
    body.append(element("tr", {}, ...columns.map((c) => element("td", align(c), c.cell(row) || "-"))));
  }
  const head = element("tr", {}, ...columns.map((c) => element("th", align(c), c.heading)));
  return element("table", {}, element("thead", {}, head), body);
}

/**
 * Replaces the plain text that stands in for the page until its script has run.
 * @param {...Child} children
 */
function showPage(...children) {
  document.getElementById("plain")?.replaceWith(element("main", {}, ...children));
}

/**
 * To three digits.
 * @param {number | null} ns
 */
function formatTime(ns) {
  if (ns === null) return "-";
  /** @type {[number, string][]} */
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "\u00b5s"]];
  for (const [size, unit] of units) {
    const value = ns / size;
    if (Math.abs(value) >= 0.9995) return `${Math.abs(value) < 999.5 ? value.toPrecision(3) : Math.round(value)} ${unit}`;
  }
  return `${Math.round(ns)} ns`;
}

/** @param {number | null} count */
function formatCount(count) {
  return count === null ? "-" : count.toLocaleString("en-US");
}

/** @param {number | null} share */
function formatPercent(share) {
  return share === null ? "-" : `${(share * 100).toFixed(1)}%`;
}

/**
 * @param {number | null} value
 * @param {string | null} unit as in the tables; null for a plain count
 */
function formatAmount(value, unit) {
  if (value === null || unit === "ns") return formatTime(value);
  if (unit === "ratio") return value.toPrecision(3);
  const notation = Math.abs(value) < 1e5 ? "standard" : "compact";
  const digits = value.toLocaleString("en-US", { notation, maximumSignificantDigits: notation === "compact" ? 4 : 5 });
  return unit && unit !== "count" ? `${digits} ${unit}` : digits;
}

/**
 * With enough digits to tell apart runs that differ by a fraction of a percent.
 * @param {number | null | undefined} value
 * @param {string} unit
 * @param {number} digits
 */
function formatValue(value, unit, digits = 4) {
  if (typeof value !== "number") return "-";
  /** @type {[number, string][]} */
  const scales = unit === "ns" ? [[1e9, "s"], [1e6, "ms"], [1e3, "\u00b5s"]] : [];
  const [size, name] = scales.find(([least]) => Math.abs(value) >= least) ?? [1, unit];
  const notation = Math.abs(value / size) < 1e6 ? "standard" : "compact";
  const number = (value / size).toLocaleString("en-US", { notation, maximumSignificantDigits: digits });
  return ["", "count", "ratio"].includes(name) ? number : `${number} ${name}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}
