// Reads the thread states that analyze/page/states.c wrote into typed arrays, as a run has millions.
"use strict";

/**
 * The tracks of a section by their id, in its order. The file has their stretches interleaved.
 * @param {"states" | "cpu_states"} id
 */
function loadTracks(id) {
  const { count, columns } = loadColumns(id);
  const ids = columns.track.values;
  /** @type {Map<number, number[]>} */
  const rowsOf = new Map();
  for (let row = 0; row < count; row++) {
    const rows = rowsOf.get(ids[row]);
    if (rows) rows.push(row);
    else rowsOf.set(ids[row], [row]);
  }
  return new Map([...rowsOf].sort(([a], [b]) => a - b)
    .map(([track, rows]) => [track, buildStates(columns, rows, track, id === "cpu_states")]));
}

/**
 * @param {Record<string, PackedColumn>} columns
 * @param {number[]} rows
 * @param {number} track
 * @param {boolean} isCpu
 * @returns {States}
 */
function buildStates(columns, rows, track, isCpu) {
  const count = rows.length;
  const at = new Float64Array(count), end = new Float64Array(count), state = new Uint8Array(count);
  const own = new Int32Array(count).fill(track), other = new Int32Array(count), waker = new Int32Array(count);
  const parts = STATE_NAMES.slice(0, STATE_MIXED).map((name) => columns[name].values);
  const anyMixed = rows.some((row) => columns.state.values[row] === STATE_MIXED);
  const mixedNs = new Float64Array(anyMixed ? count * STATE_MIXED : 0);
  for (let i = 0; i < count; i++) {
    const row = rows[i];
    at[i] = (i ? end[i - 1] : 0) + columns.gap_ns.values[row];
    end[i] = at[i] + columns.duration_ns.values[row];
    state[i] = columns.state.values[row];
    other[i] = columns.other.types[row] === CELL_INTEGER ? columns.other.values[row] : -1;
    waker[i] = columns.waker.types[row] === CELL_INTEGER ? columns.waker.values[row] : -1;
    if (state[i] === STATE_MIXED) for (let part = 0; part < STATE_MIXED; part++) mixedNs[i * STATE_MIXED + part] = parts[part][row];
  }
  return { count, at, end, state, waker, tid: isCpu ? other : own, cpu: isCpu ? own : other,
    timeIn: timeInState(at, end, state, mixedNs) };
}

/**
 * This is apart from buildStates(), so that the function it returns does not keep the section's columns alive.
 * @param {Float64Array} at
 * @param {Float64Array} end
 * @param {Uint8Array} state
 * @param {Float64Array} mixedNs For each stretch, its time in each of the four states
 * @returns {States["timeIn"]}
 */
function timeInState(at, end, state, mixedNs) {
  return (index, wanted) => {
    if (state[index] === wanted) return end[index] - at[index];
    return state[index] === STATE_MIXED ? mixedNs[index * STATE_MIXED + wanted] : 0;
  };
}

/**
 * In order of their ids.
 * @param {string[]} texts
 * @returns {ThreadStates[]}
 */
function loadThreadStates(texts) {
  const names = new Map(/** @type {ThreadStates[]} */ (loadSection("state_threads", texts).rows).map((row) => [row.tid, row]));
  return [...loadTracks("states")].map(([tid, states]) => {
    const { pid = null, process = null, thread = null } = names.get(tid) ?? {};
    let running = 0, runnable = 0;
    for (let i = 0; i < states.count; i++) {
      running += states.timeIn(i, STATE_RUNNING);
      runnable += states.timeIn(i, STATE_RUNNABLE);
    }
    return { tid, pid, process, thread, running_ns: running, runnable_ns: runnable, states };
  });
}

/** @returns {CpuStates[]} */
function loadCpuStates() {
  return [...loadTracks("cpu_states")].map(([cpu, states]) => ({ cpu, states }));
}
