// Runs a script under csv_report, through `policygate mcp`: client.mjs CONFIG CALLER SCRIPT CSV
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

interface Job {
  job_id: string;
  state: string;
  result?: { accepted: boolean; untrusted: { outputs: { name: string; text?: string }[] } };
}

const [config, caller, script, table] = process.argv.slice(2);
const client = new Client({ name: "example", version: "1.0.0" });
const args = ["mcp", "--config", config, "--caller", caller];
await client.connect(new StdioClientTransport({ command: "policygate", args }));

async function call(name: string, parameters: Record<string, unknown>): Promise<Job> {
  const answer = await client.callTool({ name, arguments: parameters });
  if (answer.isError) throw new Error(JSON.stringify(answer.content));
  return answer.structuredContent as Job;
}

try {
  let job = await call("propose_job", {
    policy: "csv_report",
    correlation_id: randomUUID(),
    command: ["python3", "/code/main.py"],
    code: [{ name: "main.py", text: readFileSync(script, "utf8") }],
    inputs: { data: [{ name: "table.csv", text: readFileSync(table, "utf8") }] },
  });
  while (["waiting", "queued", "running"].includes(job.state)) {
    await setTimeout(1000);
    job = await call("get_job", { job_id: job.job_id });
  }

  if (job.result?.accepted) {
    console.log(JSON.stringify(JSON.parse(job.result.untrusted.outputs[0].text ?? "null")));
  } else {
    console.error(job);
    process.exitCode = 1;
  }
} finally {
  await client.close();
}
