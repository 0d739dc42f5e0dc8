// The one wording of each code that the tables hold, by its column in schemas/tables.sql.
"use strict";

/** @satisfies {Record<string, Record<string, string>>} */
const CODE_WORDS = {
  "gpu_jobs.suspect_reason": {
    lost_events: "events were lost around it",
    before_window: "it, or a job ahead of it, began before every CPU was recorded",
    out_of_order: "it overtook a job on its ring, or was overtaken",
    firmware_scheduled: "firmware shared its engine with another queue's job",
    late_end: "its end may have been reported late",
    cancelled: "it ended without executing",
    ambiguous_ring: "two GPUs have a ring of this name",
    clock: "its times are out of order",
  },
  "gpu_jobs.purpose": {
    move: "moving a buffer",
    copy: "copying a buffer",
    clear: "clearing a buffer",
    map: "mapping a buffer",
    access: "reading or writing a buffer",
    page_tables: "updating page tables",
    tlb_flush: "flushing the TLB",
    cleaner_shader: "cleaning up between processes",
    ring_test: "testing the ring",
    shader: "running a shader",
    other: "work of an unknown kind",
  },
  "frames.boundary": {
    marker: "a marker",
    event: "a trace event",
    present: "a present",
    flip: "a page flip",
    vblank: "a vblank",
    imported: "a present in a frame log",
  },
  "frames.reason": {
    work: "working",
    sleep: "sleeping",
    shader_compile: "compiling shaders",
    allocation: "allocating graphics memory",
    page_faults: "handling page faults",
    throttled: "throttled",
    memory_move: "the driver moved graphics memory",
    gpu_wait: "in a wait for the GPU",
    display_wait: "in a wait for the window system",
    present: "in the call that presents",
    shared_gpu: "the GPU was shared",
    no_growth: "nothing grew enough",
    no_switches: "nothing shows what its thread did",
    no_wakers: "wake-ups were not recorded",
    no_dependencies: "dependencies were not recorded",
    lost_events: "events were lost",
  },
  "frame_path.kind": {
    running: "ran",
    runnable: "waited for a CPU",
    sleeping: "slept",
    io: "was in uninterruptible sleep",
    gpu: "executed",
    gpu_contention: "waited for its engine",
    dependency: "was waited for as a dependency",
    queue: "was queued",
    display: "waited for the display",
    unknown: "did something unknown",
  },
  "gaps.source": {
    trace: "trace events",
    start: "a CPU that began late",
    log: "the input file",
  },
  "triggers.kind": {
    signal: "a signal",
    marker: "a marker",
    gpu_stall: "a stalled GPU job",
    frame: "a long frame",
    end: "the end of the recording",
  },
};

/**
 * A code that has no wording, such as the name of a polled source, is spelt out as it is.
 * @param {keyof typeof CODE_WORDS} column
 * @param {?string} code
 */
function inWords(column, code) {
  if (code === null) return null;
  /** @type {Record<string, string>} */
  const words = CODE_WORDS[column];
  return Object.hasOwn(words, code) ? words[code] : code.replaceAll("_", " ");
}

/**
 * A trigger's name is its kind, and perhaps a detail in brackets.
 * @param {Moment} trigger
 */
function triggerWords({ name }) {
  return name && name.replace(/^\w+/, (kind) => inWords("triggers.kind", kind) ?? kind);
}

/**
 * Without its place in the file, which is for `fenceline verify` to give.
 * @param {Gap} gap
 */
function gapWords({ reason }) {
  return reason?.replace(/ at bytes? \d.*/, "") ?? "for an unknown reason";
}
