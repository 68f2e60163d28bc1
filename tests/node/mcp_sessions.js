// Two scripted agents that work in sessions, through the official SDK: mcp_sessions.js CONFIG INPUTS
// The SDK checks each result against its tool's output schema.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const { after, before, test } = require("node:test");
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const [config, inputs] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });

async function call(name, parameters) {
  const answer = await client.callTool({ name, arguments: parameters });
  assert.equal(answer.isError, false, answer.content[0].text);
  return answer;
}

async function open(policy, given) {
  const opened = await call("open_session", { policy, correlation_id: policy, inputs: given });
  const { session_id, state } = opened.structuredContent;
  assert.equal(state, "open", opened.content[0].text);
  return async (name, parameters) => {
    const { structuredContent, content } = await call(name, { session_id, ...parameters });
    return { ...structuredContent, content };
  };
}

before(async () => {
  await client.connect(new StdioClientTransport({ command: "policygate", args: ["mcp", "--config", config] }));
  await client.listTools();
});
after(() => client.close());

test("an agent mends a repository", async () => {
  const cwd = `${inputs}/sums`;
  const git = (...words) => execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@localhost", ...words], { cwd });
  fs.mkdirSync(cwd);
  fs.writeFileSync(`${cwd}/sums.py`, "def add(a, b):\n    return a - b\n");
  fs.writeFileSync(`${cwd}/test_sums.py`, "from sums import add\n\ndef test_add():\n    assert add(2, 3) == 5\n");
  git("init", "-q");
  git("add", ".");
  git("commit", "-qm", "Add sums");

  const act = await open("coding", { repository: [{ folder: "inputs", path: "sums" }] });
  const command = ["python3", "-m", "pytest", "-q"];
  assert.match((await act("run_command", { command: ["git", "log", "--oneline"] })).untrusted.stdout, /Add sums/);
  assert.ok((await act("read_file", { path: ".", list: true })).untrusted.entries.some(({ name }) => name === "sums.py"));
  assert.match((await act("read_file", { path: "sums.py" })).untrusted.text, /a - b/);
  const failing = await act("run_command", { command });
  assert.deepEqual([failing.exit_code, /1 failed/.test(failing.untrusted.stdout)], [1, true]);
  await act("edit_file", { path: "sums.py", old: "a - b", new: "b + a + 0" });
  await act("write_files", { files: [{ path: "docs/sums.md", text: "It adds.\n" }] });
  assert.equal((await act("run_command", { command })).exit_code, 0);

  const { step } = await act("run_command", { command: ["cat"], background: true });
  await assert.rejects(act("control_command", { step, input: "lost", until_output: "yes" }), /true or false/);
  await assert.rejects(act("read_file", { path: ".", list: "false" }), /true or false/);
  assert.equal((await act("control_command", { step, input: "hello\n" })).untrusted.stdout, "hello\n");
  assert.equal((await act("control_command", { step, signal: "TERM" })).state, "signalled");

  const [patch] = (await act("export_outputs")).untrusted.outputs;
  const { result } = await act("close_session");
  assert.deepEqual([result.accepted, result.untrusted.outputs[0].text], [true, patch.text]);
  assert.match(fs.readFileSync(`${cwd}/sums.py`, "utf8"), /a - b/);
  execFileSync("git", ["apply"], { cwd, input: patch.text });
  assert.match(fs.readFileSync(`${cwd}/sums.py`, "utf8"), /b \+ a/);
  assert.equal(fs.readFileSync(`${cwd}/docs/sums.md`, "utf8"), "It adds.\n");
});

test("an agent loads a table, and sees it and its plot", async () => {
  const act = await open("python", { data: [{ name: "sales.csv", text: "town,sold\nMalmö,3\nLund,4\n" }] });
  await act("run_code", { code: "import pandas\nsales = pandas.read_csv('/in/data/sales.csv')" });
  const { results } = (await act("run_code", { code: "sales" })).untrusted;
  assert.match(results.find(({ type }) => type === "text").text, /Malmö +3/);
  assert.match(results.find(({ type }) => type === "html").text, /<td>Lund<\/td>/);

  const plot = await act("run_code", { code: "import matplotlib.pyplot as plt\nsales.plot.bar(x='town')\nplt.show()" });
  const images = plot.content.filter(({ type }) => type === "image");
  assert.deepEqual(images.map(({ mimeType }) => mimeType), ["image/png"], plot.content[0].text);
  assert.equal(Buffer.from(images[0].data, "base64").subarray(1, 4).toString(), "PNG");
  assert.equal((await act("close_session")).result.accepted, true);
});
