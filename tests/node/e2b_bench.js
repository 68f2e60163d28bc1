// Times Sandbox.create() with a first command, in milliseconds, for each address that a line of input gives.
// With "mock", it instead prints an address, where it answers the same calls and does nothing.
const http = require("node:http");
const readline = require("node:readline");

function frame(flags, message) {
  const text = Buffer.from(JSON.stringify(message));
  return Buffer.concat([Buffer.from([flags, 0, 0, 0, text.length]), text]);
}

function answer(request, response) {
  if (request.method === "DELETE") return response.writeHead(204).end();
  if (request.url === "/v2/sandboxes") return response.writeHead(201).end(JSON.stringify({ sandboxID: "a", envdVersion: "0.6.1", envdAccessToken: "a" }));
  const frames = [frame(0, { event: { start: { pid: 1 } } }), frame(0, { event: { end: { exited: true } } }), frame(2, {})];
  response.writeHead(200, { "Content-Type": "application/connect+json" }).end(Buffer.concat(frames));
}

async function measure() {
  const { Sandbox } = require("e2b");
  for await (const address of readline.createInterface({ input: process.stdin })) {
    const start = performance.now();
    const sandbox = await Sandbox.create({ apiUrl: address, sandboxUrl: address });
    await sandbox.commands.run("true");
    const elapsed = performance.now() - start;
    await sandbox.kill();
    console.log(elapsed);
  }
}

if (process.argv[2] === "mock") {
  const server = http.createServer((request, response) => request.resume().on("end", () => answer(request, response)));
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
} else {
  measure();
}
