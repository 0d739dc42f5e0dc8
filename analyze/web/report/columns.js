// Unpacks the sections that analyze/page/section.c wrote. section.h has the format.
"use strict";

/**
 * A column's `values` are numbers, or indexes into the page's texts, as its `types` say.
 * @typedef {{types: Uint8Array, values: Float64Array}} PackedColumn
 * @typedef {{total: number, stride: number, count: number, columns: [string, number][]}} SectionHead
 */

const [CELL_NULL, CELL_INTEGER, CELL_TEXT, CELL_REAL] = [0, 1, 2, 3];

/** @type {Map<string, SectionHead & {bytes: Uint8Array}>} */
const inflatedSections = new Map();

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** No section can be read before this has finished. */
async function inflateSections() {
  const scripts = [...document.querySelectorAll("script[id^='data-']")];
  await Promise.all(scripts.filter((script) => script.textContent?.startsWith('{"total":')).map(async (script) => {
    const id = script.id.slice("data-".length);
    const { packed, ...head } = /** @type {SectionHead & {packed: string}} */ (pageData(id));
    inflatedSections.set(id, { ...head, bytes: await inflate(packed) });
  }));
}

/**
 * Fills in the column's values from the bytes at `offset`, and returns where they end.
 * @param {Uint8Array} bytes
 * @param {number} offset
 * @param {PackedColumn} column
 * @param {boolean} differenced
 */
function decodeValues(bytes, offset, { types, values }, differenced) {
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  let previous = 0;
  for (let row = 0; row < types.length; row++) {
    const type = types[row];
    if (type === CELL_REAL) {
      values[row] = view.getFloat64(offset, true);
      offset += 8;
    } else if (type !== CELL_NULL) {
      const negative = bytes[offset] & 1;
      // Shifts would cut the value to 32 bits.
      let value = 0;
      for (let scale = 1, more = true; more; scale *= 128) {
        more = bytes[offset] > 127;
        value += (bytes[offset++] & 127) * scale;
      }
      if (type === CELL_INTEGER) {
        value = previous + (negative ? -(value + 1) / 2 : value / 2);
        if (differenced) previous = value;
      }
      values[row] = value;
    }
  }
  return offset;
}

/** @param {string} id */
function loadColumns(id) {
  const section = inflatedSections.get(id);
  if (!section) throw new Error(`the page has no section ${id}`);
  const { total, stride, count, bytes } = section;
  /** @type {Record<string, PackedColumn>} */
  const columns = {};
  let offset = 0;
  for (const [name, differenced] of section.columns) {
    columns[name] = { types: bytes.subarray(offset, offset + count), values: new Float64Array(count) };
    offset = decodeValues(bytes, offset + count, columns[name], differenced === 1);
  }
  return { total, stride, count, columns };
}

/**
 * Returns a function that makes objects of the rows in a range.
 * @param {Record<string, PackedColumn>} columns
 * @param {string[]} texts
 * @returns {(from: number, to: number) => unknown[]}
 */
function rowReader(columns, texts) {
  // Copies of one object share its layout, which rows that grow key by key would not.
  /** @type {Record<string, number | string | null>} */
  const blank = Object.fromEntries(Object.keys(columns).map((name) => [name, null]));
  const entries = Object.entries(columns);
  return (from, to) => Array.from({ length: to - from }, (_, i) => {
    const row = { ...blank };
    for (const [name, { types, values }] of entries) {
      const type = types[from + i];
      if (type !== CELL_NULL) row[name] = type === CELL_TEXT ? texts[values[from + i]] : values[from + i];
    }
    return row;
  });
}

/**
 * @param {string} id
 * @param {string[]} texts
 * @returns {Section<unknown>}
 */
function loadSection(id, texts) {
  const { total, stride, count, columns } = loadColumns(id);
  return { total, stride, rows: rowReader(columns, texts)(0, count) };
}

/**
 * For a section in which the rows with one key are consecutive. Only the groups that are asked for become objects.
 * @template Row, Item
 * @param {string} id
 * @param {string} key
 * @param {string[]} texts
 * @param {(row: Row) => Item} convert
 * @returns {(key: ?number) => Item[]}
 */
function loadGroups(id, key, texts, convert) {
  const { count, columns } = loadColumns(id);
  const read = rowReader(columns, texts);
  const keys = columns[key].values;
  /** @type {Map<?number, {from: number, to: number, items?: Item[]}>} */
  const groups = new Map();
  for (let from = 0, to = 1; from < count; to++) {
    if (to < count && keys[to] === keys[from]) continue;
    groups.set(keys[from], { from, to });
    from = to;
  }
  return (wanted) => {
    const group = groups.get(wanted);
    return group ? (group.items ??= /** @type {Row[]} */ (read(group.from, group.to)).map(convert)) : [];
  };
}
