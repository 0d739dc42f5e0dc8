// Runs Perfetto's trace processor, which is built for a web worker, under Node.
//
//     node engine.js DIRECTORY <requests >replies
//
// DIRECTORY holds engine_bundle.js and trace_processor.wasm. Both streams are its RPC protocol.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

/**
 * @typedef {object} Port
 * @property {(reply: Uint8Array) => void} postMessage
 * @property {(message: {data: Uint8Array}) => void} [onmessage]
 */

const directory = process.argv[2];

/** The synchronous request with which the worker fetches its WebAssembly. */
class FileRequest {
  response = new Uint8Array();

  /**
   * @param {string} _method
   * @param {string} name
   */
  open(_method, name) {
    this.response = new Uint8Array(fs.readFileSync(path.join(directory, name)));
  }

  send() {}
}

/** @type {{location: {href: string}, onmessage?: (message: {data: Port}) => void}} */
const worker = { location: { href: "" } };
/** @type {Port} */
const port = { postMessage: (reply) => void process.stdout.write(reply) };

Object.assign(globalThis, { self: worker, importScripts() {}, XMLHttpRequest: FileRequest });
console.log = console.error;
vm.runInThisContext(fs.readFileSync(path.join(directory, "engine_bundle.js"), "utf8"));

// The engine finishes starting in promises, which have all settled by then.
setImmediate(() => {
  worker.onmessage?.({ data: port });
  port.onmessage?.({ data: fs.readFileSync(0) });
});
