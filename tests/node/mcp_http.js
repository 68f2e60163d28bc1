// A session through the official SDK, on a gateway that serves: mcp_http.js CLIENT VERSION TRANSPORT ADDRESS TOKEN
// The transport is "http", or "stdio" for `policygate mcp --connect`.
const assert = require("node:assert/strict");
const { test } = require("node:test");

const [kind, version, way, address, token] = process.argv.slice(2);
const load = (first, second) => require("@modelcontextprotocol/" + (kind === "sdk1" ? first : second));
const { Client } = load("sdk/client/index.js", "client");
const { StreamableHTTPClientTransport } = load("sdk/client/streamableHttp.js", "client");
const { StdioClientTransport } = load("sdk/client/stdio.js", "client/stdio");

async function connect(bearer) {
  const options = version === "2026-07-28" ? { versionNegotiation: { mode: { pin: version } } } : { supportedProtocolVersions: [version] };
  const client = new Client({ name: "test", version: "1" }, options);
  await client.connect(
    way === "http"
      ? new StreamableHTTPClientTransport(new URL(address + "/mcp"), { requestInit: { headers: { Authorization: "Bearer " + bearer } } })
      : new StdioClientTransport({ command: "policygate", args: ["mcp", "--connect", address], env: { PATH: process.env.PATH, POLICYGATE_TOKEN: bearer } }),
  );
  return client;
}

async function call(client, name, parameters, options) {
  const request = { name, arguments: parameters };
  const answer = await (kind === "sdk1" ? client.callTool(request, undefined, options) : client.callTool(request, options));
  assert.equal(answer.isError, false, answer.content[0].text);
  return answer.structuredContent;
}

test("two clients share one session", async (context) => {
  const [first, second] = await Promise.all([connect(token), connect(token)]);
  context.after(() => Promise.all([first.close(), second.close()]));
  assert.ok((await first.listTools()).tools.some(({ name }) => name === "open_session"));
  const { session_id } = await call(first, "open_session", { policy: "shell", correlation_id: "shared" });
  await call(first, "write_files", { session_id, files: [{ path: "/tmp/a", text: "Åsa\n" }] });
  assert.equal((await call(second, "read_file", { session_id, path: "/tmp/a" })).untrusted.text, "Åsa\n");

  // The command ends only after its progress has been heard.
  let released;
  const onprogress = ({ message }) => {
    if (message.includes("begun")) released ??= call(second, "write_files", { session_id, files: [{ path: "/tmp/go", text: "" }] });
  };
  const command = ["sh", "-c", "sleep 0.3; echo begun; until [ -e /tmp/go ]; do sleep 0.02; done; echo ended"];
  const { step } = await call(first, "run_command", { session_id, command, background: true });
  const ran = await call(first, "control_command", { session_id, step }, { onprogress });
  await released;
  assert.equal(ran.exit_code, 0);
  assert.equal((await call(second, "close_session", { session_id })).result.accepted, true);
});

test("a wrong token gets nothing", async () => {
  let client;
  await assert.rejects(async () => call((client = await connect("wrong")), "list_policies", {}), /401|unauthenticated|nauthori/);
  await client?.close();
});
