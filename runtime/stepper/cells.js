// Runs a session's JavaScript cells in one context. The arguments are the modules to load first.
// Cells arrive on standard input and results leave on descriptor 3, as link/stepper_link.h describes.
"use strict";
const fs = require("fs");
const { createRequire } = require("module");
const util = require("util");
const vm = require("vm");

const headerSize = 9;
const resultsDescriptor = 3;
let interrupt = () => {};

function send(kind, text = "") {
  const content = Buffer.from(text);
  fs.writeFileSync(resultsDescriptor, Buffer.concat([Buffer.from(kind + content.length.toString(16).padStart(8, "0")), content]));
}

async function answer(code, filename) {
  try {
    const interrupted = new Promise((_, reject) => (interrupt = () => reject(new Error("the cell was interrupted"))));
    interrupted.catch(() => {});
    const value = await Promise.race([vm.runInThisContext(code, { filename, breakOnSigint: true }), interrupted]);
    if (value !== undefined) send("v", util.inspect(value));
  } catch (error) {
    send("e", util.inspect(error));
  }
  // Node writes to a pipe in the background.
  for (const stream of [process.stdout, process.stderr]) await new Promise((done) => stream.write("", done));
  send("d");
}

// Gives their earlier values.
function setVariables(values) {
  const before = Object.fromEntries(Object.keys(values).map((name) => [name, process.env[name]]));
  for (const [name, value] of Object.entries(values)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  return before;
}

function preload(names) {
  const failures = [];
  for (const name of names) {
    try {
      globalThis.require(name);
    } catch (error) {
      failures.push([name, error]);
    }
  }
  return failures;
}

async function main() {
  globalThis.require = createRequire(process.cwd() + "/");
  process.on("SIGINT", () => interrupt());
  process.on("uncaughtException", (error) => console.error(error));
  let failures = preload(process.argv.splice(2));
  let received = Buffer.alloc(0);
  let number = 0;
  for await (const chunk of process.stdin) {
    received = Buffer.concat([received, chunk]);
    const end = headerSize + parseInt(received.toString("ascii", 1, headerSize), 16);
    if (received.length < headerSize || received.length < end) continue;
    // In a prepared sandbox, the job's files were not there at the first try.
    for (const [name, error] of preload(failures.map(([name]) => name))) console.error(`cannot preload ${name}: ${error.message}`);
    failures = [];
    const start = received[0] === "w".charCodeAt(0) ? received.indexOf("\n", headerSize) + 1 : headerSize;
    const before = setVariables(JSON.parse(received.toString("utf8", headerSize, start) || "{}"));
    await answer(received.toString("utf8", start, end), `<cell ${++number}>`);
    setVariables(before);
    received = received.subarray(end);
  }
  process.exit(0);
}

main();
