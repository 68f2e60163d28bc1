// policygate mcp, as the official SDK sees it: mcp.js CLIENT CONFIG CALLER EXAMPLE VERSION
// The SDK checks each result against its tool's output schema.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const { after, before, test } = require("node:test");
const { setTimeout } = require("node:timers/promises");

const [kind, config, caller, example, version] = process.argv.slice(2);
const [main, stdio] =
  kind === "sdk1" ? ["sdk/client/index.js", "sdk/client/stdio.js"] : ["client", "client/stdio"];
const { Client } = require(`@modelcontextprotocol/${main}`);
const { StdioClientTransport } = require(`@modelcontextprotocol/${stdio}`);

const options =
  version === "2026-07-28" ? { versionNegotiation: { mode: { pin: version } } } : { supportedProtocolVersions: [version] };
const client = new Client({ name: "test", version: "1" }, options);
const complaints = [];
client.onerror = (error) => complaints.push(error);

const script = fs.readFileSync(`${example}/report.py`, "utf8");
const proposal = (correlation_id, text, policy = "csv_report") => ({
  policy,
  correlation_id,
  command: ["python3", "/code/main.py"],
  code: [{ name: "main.py", text }],
  inputs: { data: [{ name: "table.csv", text: "name\nÅsa\n📊\nBo\n" }] },
});
const reportOf = (job) => JSON.parse(job.result.untrusted.outputs[0].text);
const run = (program, ...words) => execFileSync(program, words, { encoding: "utf8", stdio: "pipe" });

async function call(name, parameters) {
  const answer = await client.callTool({ name, arguments: parameters });
  assert.equal(answer.isError, false, answer.content[0].text);
  assert.deepEqual(JSON.parse(answer.content[0].text), answer.structuredContent);
  return answer.structuredContent;
}

before(async () => {
  const args = ["mcp", "--config", config, "--caller", caller];
  await client.connect(new StdioClientTransport({ command: "policygate", args }));
});
after(() => client.close());

test("lists the tools and the policies", async () => {
  const { tools } = await client.listTools();
  assert.deepEqual(tools.slice(0, 4).map((tool) => tool.name), ["list_policies", "propose_job", "get_job", "cancel_job"]);
  assert.ok(tools.every((tool) => tool.description && tool.outputSchema));
  assert.equal(client.getServerVersion().name, "policygate");
  assert.match(client.getInstructions(), /list_policies/);

  const { policies } = await call("list_policies", {});
  const policy = policies.find(({ name }) => name === "csv_report");
  assert.equal(policy.inputs[0].name, "data");
  assert.match(JSON.stringify(policy.outputs), /report\.json/);
  assert.match(JSON.stringify(policy.outputs), /total_rows/);
  assert.deepEqual(policy.network, []);
});

test("runs the CSV job, once", async () => {
  const job = await call("propose_job", proposal("csv", script));
  assert.equal(job.result.accepted, true);
  assert.deepEqual(Object.values(job.result.verdicts), ["pass", "pass", "pass", "pass"]);
  assert.equal(reportOf(job).total_rows, 3);
  assert.deepEqual(await call("propose_job", proposal("csv", script)), job);
});

test("gets a denial, and corrects the code from it", async () => {
  const draft = `import os\nos.memfd_create("draft")\n${script}`;
  const { result } = await call("propose_job", proposal("draft", draft));
  assert.equal(result.accepted, false);
  assert.deepEqual(result.untrusted.outputs, []);
  const [denial] = result.denials;
  assert.deepEqual([denial.kind, denial.what], ["syscall", "memfd_create"]);
  assert.match(result.untrusted.stderr, /line 2[^]*PermissionError/);

  const corrected = draft.split("\n").filter((line) => !line.includes(denial.what));
  assert.equal(reportOf(await call("propose_job", proposal("corrected", corrected.join("\n")))).total_rows, 3);
});

test("follows a job through two reviewers' approval", async () => {
  let job = await call("propose_job", proposal("reviewed", script, "reviewed"));
  const { job_id } = job;
  for (const reviewer of ["alice", "bob"]) {
    assert.equal((await call("get_job", { job_id })).state, "waiting");
    const pending = JSON.parse(run("policygate", "pending", "--config", config, "--json"));
    const { request, bundle } = pending.find((waiting) => waiting.job_id === job_id);
    assert.match(run("policyc", "approve", request, "--bundle", bundle, "--key", `${reviewer}.key`, "--yes"), /DictReader/);
  }
  while (["waiting", "queued", "running"].includes(job.state)) {
    await setTimeout(20);
    job = await call("get_job", { job_id });
  }
  assert.equal(reportOf(job).total_rows, 3);
});

test("cancels a job", async () => {
  const { job_id } = await call("propose_job", proposal("withdrawn", script, "reviewed"));
  assert.equal((await call("cancel_job", { job_id })).state, "cancelled");
});

test("is told of its mistakes, and goes on", async () => {
  const propose = (parameters) => client.callTool({ name: "propose_job", arguments: parameters });
  const refused = await propose(proposal("stranger", script, "no_such_policy"));
  assert.equal(refused.isError, true);
  assert.match(refused.content[0].text, /no_such_policy/);
  await assert.rejects(client.callTool({ name: "approve_job", arguments: {} }), { code: -32602 });
  await assert.rejects(propose(proposal("huge", "#".repeat(9 << 20))), /larger than/);
  await assert.rejects(propose(proposal("half", "\ud83d")), /not valid JSON/);
  await call("list_policies", {});
  assert.deepEqual(complaints, []);
});
