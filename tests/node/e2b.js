// E2B's own packages, unchanged, on a gateway: e2b.js OTHER_TENANTS_TOKEN
// E2B_API_URL, E2B_SANDBOX_URL and E2B_API_KEY are set, as the manual says.
const assert = require("node:assert/strict");
const { randomBytes } = require("node:crypto");
const { after, before, describe, test } = require("node:test");
const { setTimeout } = require("node:timers/promises");
const e2b = require("e2b");
const { Sandbox: Interpreter } = require("@e2b/code-interpreter");

const { Sandbox } = e2b;
const [otherToken] = process.argv.slice(2);
const address = process.env.E2B_API_URL;
assert.ok(address && process.env.E2B_SANDBOX_URL === address);

// Checks the SDK's own kind of error, and the cause in its message.
const refused = (promise, kind, message = /./) =>
  assert.rejects(promise, (error) => {
    assert.ok(error instanceof e2b[kind], `${kind} was expected: ${error.stack}`);
    assert.match(error.message, message);
    return true;
  });

async function eventually(condition) {
  for (const deadline = Date.now() + 60_000; !(await condition()); await setTimeout(20)) assert.ok(Date.now() < deadline, String(condition));
}

// The SDK leaves this timer running after a cell is refused, and Node would wait for it.
const noRequestTimer = { requestTimeoutMs: 0 };

let box;
const output = async (command, options) => (await box.commands.run(command, options)).stdout;
before(async () => (box = await Sandbox.create({ envs: { SHARED: "by all" }, timeoutMs: 3_600_000 })));
after(() => box.kill());

describe("sandboxes", () => {
  test("are created, described, listed, joined and killed", async () => {
    const metadata = { owner: "Åsa & co=1 %20+" };
    const made = [await Sandbox.create({ metadata }), await Sandbox.create("coding", { metadata, timeoutMs: 60_000 })];
    const [first, second] = made.map((it) => it.sandboxId);
    const info = await made[1].getInfo();
    assert.deepEqual([info.templateId, info.metadata, info.state, info.memoryMB], ["coding", metadata, "running", 4096]);
    assert.equal(Math.round((info.endAt - info.startedAt) / 1000), 60);
    assert.deepEqual(await Sandbox.getFullInfo(second), info);

    const ids = async (options) => (await Sandbox.list(options).nextItems()).map((it) => it.sandboxId);
    const pages = Sandbox.list({ query: { metadata }, limit: 1 });
    assert.deepEqual([(await pages.nextItems())[0].sandboxId, (await pages.nextItems())[0].sandboxId, pages.hasNext], [second, first, false]);
    assert.deepEqual(await ids({ query: { metadata, state: ["running", "paused"] }, order: "asc" }), [first, second]);
    assert.deepEqual(await ids({ query: { template: "coding", startedAfter: info.startedAt } }), [second]);
    assert.deepEqual(await ids({ query: { state: ["paused"] } }), []);

    await made[0].files.write("note", "kept");
    assert.equal(await (await Sandbox.connect(first)).files.read("note"), "kept");
    await made[1].connect({ timeoutMs: 1000 });
    assert.deepEqual((await made[1].getInfo()).endAt, info.endAt);
    await made[1].setTimeout(600_000);
    assert.ok((await Sandbox.getInfo(second)).endAt - info.endAt > 500_000);

    assert.equal(await made[0].isRunning(), true);
    assert.deepEqual([await made[0].kill(), await made[0].kill(), await Sandbox.kill(second)], [true, false, true]);
    assert.equal(await made[0].isRunning(), false);
    for (const call of [made[0].getInfo(), made[0].setTimeout(1000), Sandbox.connect(first)].map((it) => refused(it, "SandboxNotFoundError"))) await call;
    await refused(made[0].commands.run("true"), "SandboxNotFoundError");
    await refused(made[0].files.read("note"), "TimeoutError", /has ended/);
  });

  test("end at their time-out, and leave receipts", async () => {
    const [late, killed] = [await Sandbox.create(), await Sandbox.create()];
    await late.commands.run("echo before the time-out");
    await killed.commands.run("echo before the kill");
    const sleeper = await late.commands.run("sleep 600", { background: true, timeoutMs: 0 });
    await late.setTimeout(1000);
    await refused(sleeper.wait(), "TimeoutError", /has ended/);
    await killed.kill();
    for (const [ended, command] of [[late, "echo before the time-out"], [killed, "echo before the kill"]]) {
      const fetched = await fetch(`${address}/v1/jobs/${ended.sandboxId}/receipt`, { headers: { Authorization: "Bearer " + process.env.E2B_API_KEY } });
      const { predicate } = JSON.parse(Buffer.from((await fetched.json()).payload, "base64"));
      assert.deepEqual(predicate.session.steps[0].words, ["/bin/bash", "-l", "-c", command]);
    }
  });

  test("get nothing that the policy does not grant", async () => {
    await refused(Sandbox.create("absent"), "SandboxError", /no such `absent` is offered/);
    await refused(Sandbox.create({ timeoutMs: 7_200_000 }), "SandboxError", /policy's `time`/);
    await refused(box.setTimeout(7_200_000), "SandboxError", /policy's `time`/);
    await refused(Sandbox.create("strict", { timeoutMs: 600_000 }), "SandboxError", /policy's `idle`/);
    await refused(Sandbox.create("strict", { envs: { A: "b" } }), "SandboxError", /`step_env`/);
    for (const options of [{ allowInternetAccess: true }, { network: { allowOut: ["example.test"] } }]) {
      await refused(Sandbox.create(options), "SandboxError", /policy alone/);
    }
    await refused(box.updateNetwork({}), "SandboxError", /policy alone/);
    for (const call of [() => box.commands.run("id", { user: "root" }), () => box.files.read("a", { user: "root" }), () => box.getMcpToken()]) {
      await refused(call(), "SandboxError", /no policy grants root/);
    }
    const strict = await Interpreter.create("strict", { ...noRequestTimer, allowInternetAccess: false });
    await strict.updateNetwork({ denyOut: [e2b.ALL_TRAFFIC] });
    await refused(strict.commands.run("true"), "SandboxError", /`run` rules/);
    await refused(strict.pty.create({ cols: 80, rows: 24, onData() {} }), "SandboxError", /policy/);
    await refused(strict.runCode("1"), "SandboxError", /no `interpreter`/);
    await strict.files.write("/tmp/a", "x".repeat(2000));
    await refused(strict.files.read("/tmp/a"), "SandboxError", /`download`/);
    await refused(strict.files.write("/tmp/b", "x".repeat(20_000)), "SandboxError", /`upload`/);
    await strict.kill();
  });

  test("say what this gateway does not have", async () => {
    for (const [call, cause] of [
      [() => box.pause(), /cannot pause/],
      [() => box.betaPause(), /cannot pause/],
      [() => box.connect({ onResume: "reboot" }), /cannot pause/],
      [() => Sandbox.create({ lifecycle: { onTimeout: "pause" } }), /cannot pause/],
      [() => Sandbox.create("python", { mcp: {} }), /no `mcp`/],
      [() => Sandbox.create({ volumeMounts: { "/data": "a" } }), /no `volumeMounts`/],
      [() => box.fork(), /cannot fork/],
      [() => box.createSnapshot(), /no snapshots/],
      [() => box.listSnapshots().nextItems(), /no snapshots/],
      [() => Sandbox.deleteSnapshot("a"), /a template is a policy/],
      [() => box.getMetrics(), /no metrics/],
      [() => box.files.write("a", "b", { metadata: { a: "b" } }), /metadata/],
      [() => box.files.watchDir(".", () => {}, { includeEntry: true }), /entry info/],
    ]) {
      await refused(call(), "SandboxError", cause);
    }
    await refused(e2b.Template.build(e2b.Template().fromBaseImage(), "mine"), "BuildError", /a template is a policy/);
    await assert.rejects(e2b.Volume.create("mine"), /no volumes/);
    for (const url of [box.getHost(80), new URL(box.getMcpUrl()).host]) assert.match(url, /no-public-urls\.invalid$/);
    for (const url of [await box.downloadUrl("a"), await box.uploadUrl("a")]) assert.match(await (await fetch(url)).text(), /no public URLs/);
  });

  test("open only to their own tokens", async () => {
    const other = await Sandbox.create({ apiKey: otherToken });
    await refused(Sandbox.create({ apiKey: "wrong" }), "AuthenticationError");
    await refused(Sandbox.connect(other.sandboxId), "SandboxNotFoundError");
    assert.equal(await Sandbox.kill(other.sandboxId), false);
    assert.ok((await Sandbox.list().nextItems()).every((it) => it.sandboxId !== other.sandboxId));

    const id = box.sandboxId;
    const service = (prefix, names) => names.split(" ").map((name) => `POST /${prefix}/${name}`);
    const routes = [
      ..."POST /v2/sandboxes,POST /sandboxes,GET /v2/sandboxes,GET /health,GET /files?path=/etc/passwd,POST /files?path=a,POST /execute".split(","),
      ...`GET /sandboxes/${id},DELETE /sandboxes/${id},POST /sandboxes/${id}/timeout,POST /v2/sandboxes/${id}/connect,PUT /sandboxes/${id}/network`.split(","),
      ..."GET /contexts,POST /contexts,POST /contexts/default/restart,DELETE /contexts/default,POST /v3/templates".split(","),
      ...service("process.Process", "Start Connect List SendInput CloseStdin SendSignal Update StreamInput"),
      ...service("filesystem.Filesystem", "Stat ListDir MakeDir Move Remove WatchDir"),
    ];
    const statusOf = async (route, tokens) => {
      const [method, path] = route.split(" ");
      return (await fetch(address + path, { method, headers: { "E2b-Sandbox-Id": id, ...tokens } })).status;
    };
    const foreign = { "X-API-Key": box.envdAccessToken, "X-Access-Token": other.envdAccessToken, "E2B-Traffic-Access-Token": other.trafficAccessToken };
    await Promise.all(routes.map(async (route) => assert.deepEqual([await statusOf(route, {}), await statusOf(route, foreign)], [401, 401], route)));
    assert.equal(await statusOf("GET /health", { "X-Access-Token": box.trafficAccessToken }), 401);
    assert.equal(await statusOf("GET /health", { "X-Access-Token": box.envdAccessToken }), 204);
    await other.kill();
  });
});

describe("commands", () => {
  test("run at home, with streams, variables and a folder", async () => {
    assert.equal(await output("pwd; echo ~ $SHARED"), "/home/user\n/home/user by all\n");
    assert.equal(await output("pwd; echo $SHARED", { cwd: "/tmp", envs: { SHARED: "by one" }, user: "user" }), "/tmp\nby one\n");
    assert.equal(await output("cat; printf '\\033[1m📊'"), "\x1b[1m📊");
    assert.equal((await output("head -c 3000000 /dev/zero | tr '\\0' a")).length, 3_000_000);
    assert.match((await box.commands.run("head -c 17000000 /dev/zero")).stderr, /passed the policy's `log`/);
    const heard = [];
    const onStdout = (text) => (heard.push(text), box.files.write("/tmp/heard", ""));
    await box.commands.run("echo one; until [ -e /tmp/heard ]; do sleep 0.02; done; echo two >&2", { onStdout, onStderr: (text) => heard.push(text) });
    assert.deepEqual(heard, ["one\n", "two\n"]);
    await box.commands.run("printf '#!/bin/sh\\necho ran' >s; chmod +x s; ./s; (sleep 0.1; echo outlived >later) >/dev/null 2>&1 &");
    await eventually(() => box.files.exists("later"));
  });

  test("fail in the SDK's own ways", async () => {
    await assert.rejects(box.commands.run("echo no >&2; exit 3"), (error) => error instanceof e2b.CommandExitError && error.exitCode === 3 && error.stderr === "no\n");
    await refused(box.commands.run("python3 -c 'import socket; socket.socket(2, 3)'"), "CommandExitError", /the policy refused socket/);
    await refused(box.commands.run("true", { cwd: "/absent" }), "CommandExitError");
    await refused(box.commands.run("sleep 601", { timeoutMs: 500 }), "TimeoutError");
    await eventually(async () => (await box.commands.list()).length === 0);
    await refused(box.commands.connect(99999), "NotFoundError");
    await refused(box.commands.sendStdin(99999, "a"), "NotFoundError");
    assert.equal(await box.commands.kill(99999), false);
  });

  test("go on in the background, and take input", async () => {
    const cat = await box.commands.run("cat", { background: true, stdin: true, envs: { A: "b" }, cwd: "/tmp" });
    assert.deepEqual(await box.commands.list(), [{ pid: cat.pid, cmd: "/bin/bash", args: ["-l", "-c", "cat"], envs: { A: "b" }, cwd: "/tmp" }]);
    await cat.sendStdin("one\n");
    await eventually(() => cat.stdout === "one\n");
    const second = await box.commands.connect(cat.pid);
    await box.commands.sendStdin(cat.pid, "two\n");
    await eventually(() => cat.stdout === "one\ntwo\n");
    await cat.disconnect();
    await second.sendStdin(Buffer.from("three\n"));
    await box.commands.closeStdin(cat.pid);
    assert.deepEqual([(await second.wait()).stdout, second.exitCode], ["two\nthree\n", 0]);

    const unheard = await box.commands.run("read line; echo $line; exit 3", { background: true, stdin: true });
    await unheard.disconnect();
    // Nothing tells a client when the gateway has noticed that it left.
    await setTimeout(2000);
    await box.commands.sendStdin(unheard.pid, "kept\n");
    await eventually(async () => (await box.commands.list()).length === 0);
    await assert.rejects((await box.commands.connect(unheard.pid)).wait(), (error) => error.exitCode === 3);

    const sleeper = await box.commands.run("sleep 600", { background: true });
    await refused(sleeper.sendStdin("a"), "InvalidArgumentError", /stdin: true/);
    await sleeper.closeStdin();
    assert.equal(await sleeper.kill(), true);
    await refused(sleeper.wait(), "CommandExitError", /signal: 9/);
    assert.equal(await sleeper.kill(), false);
  });

  test("include git's", async () => {
    await box.git.init("project");
    await box.files.write("project/a", "text");
    await box.git.add("project");
    await box.git.commit("project", "Add a", { authorName: "a", authorEmail: "a@localhost" });
    assert.equal((await box.git.status("project")).isClean, true);
  });
});

test("a terminal is typed on, resized, joined and killed", async () => {
  const screens = ["", ""];
  const onData = (index) => (bytes) => (screens[index] += Buffer.from(bytes));
  const { pid } = await box.pty.create({ cols: 100, rows: 30, cwd: "/tmp", envs: { A: "set" }, onData: onData(0) });
  await box.pty.sendInput(pid, Buffer.from("echo $(stty size) $A $TERM $PWD\n"));
  await eventually(() => screens[0].includes("30 100 set xterm-256color /tmp"));
  const joined = await box.pty.connect(pid, { onData: onData(1) });
  await box.pty.resize(pid, { cols: 50, rows: 20 });
  await box.pty.sendInput(pid, Buffer.from("stty size\n"));
  await eventually(() => screens.every((it) => it.includes("20 50")));
  await refused(box.commands.sendStdin(pid, "a"), "InvalidArgumentError", /has a terminal/);
  assert.equal(await box.pty.kill(pid), true);
  await refused(joined.wait(), "CommandExitError");
  assert.equal(await box.pty.kill(pid), false);
  await refused(box.pty.resize(pid, { cols: 1, rows: 1 }), "NotFoundError");
});

describe("files", () => {
  test("are written and read in every form", async () => {
    assert.deepEqual(await box.files.write("~/new/a b+%.txt", "Åsa\r\n"), { name: "a b+%.txt", path: "/home/user/new/a b+%.txt", type: "file", metadata: undefined });
    assert.equal(await box.files.read("new/a b+%.txt"), "Åsa\r\n");
    const many = await box.files.writeFiles([{ path: 'new/"é"', data: "1" }, { path: "/tmp/empty", data: "" }, { path: "new/blob", data: new Blob(["3"]) }]);
    assert.deepEqual(await Promise.all(many.map(({ path }) => box.files.read(path))), ["1", "", "3"]);
    assert.equal(many[0].name, '"é"');

    const large = randomBytes(9_000_000);
    for (const [data, options] of [[new Blob([large]), {}], [new Blob([large]).stream(), {}], [new Blob([large]), { gzip: true }]]) {
      await box.files.write("large", data, options);
      assert.ok(large.equals(await box.files.read("large", { format: "bytes", gzip: true })));
    }
    assert.equal((await box.files.read("large", { format: "blob" })).size, large.length);
    assert.ok(large.equals(Buffer.from(await new Response(await box.files.read("large", { format: "stream" })).arrayBuffer())));
  });

  test("are listed, examined, moved and removed", async () => {
    assert.deepEqual([await box.files.makeDir("tree/sub"), await box.files.makeDir("tree/sub")], [true, false]);
    await box.commands.run("cd tree; printf abc >sub/f; chmod 640 sub/f; touch -d @1000000000.5 sub/f; ln -s sub link");
    const listed = async (options) => (await box.files.list("tree", options)).map(({ path, type }) => `${path.slice(16)} ${type}`);
    assert.deepEqual([await listed(), await listed({ depth: 2 })], [["link symlink", "sub dir"], ["link symlink", "sub dir", "sub/f file"]]);
    const { size, mode, permissions, owner, modifiedTime } = await box.files.getInfo("tree/link/f");
    assert.deepEqual([size, mode, permissions, owner, +modifiedTime], [3, 0o640, "-rw-r-----", "user", 1_000_000_000_500]);
    assert.equal((await box.files.getInfo("tree/link")).symlinkTarget, "sub");
    await box.commands.run("ln -s /usr/bin tree/far; mkdir -m 0 tree/shut");
    assert.equal(await box.files.exists("tree/far/../lib"), true);
    assert.ok((await listed({ depth: 3 })).includes("shut dir"));
    await box.commands.run("rmdir tree/shut");
    assert.equal((await box.files.rename("tree/sub/f", "tree/other/g")).path, "/home/user/tree/other/g");
    await box.files.remove("tree/link");
    assert.equal(await box.files.exists("tree/sub"), true);
    await box.files.remove("tree");
    await box.files.remove("tree");
    assert.equal(await box.files.exists("tree"), false);
  });

  test("fail in the SDK's own ways", async () => {
    const { files } = box;
    for (const call of ["read", "getInfo", "list"]) await refused(files[call]("absent"), "FileNotFoundError", /absent/);
    await refused(files.rename("absent", "b"), "FileNotFoundError");
    await refused(files.watchDir("absent", () => {}), "FileNotFoundError");
    await refused(files.read("/tmp"), "InvalidArgumentError", /is a folder/);
    for (const call of ["list", "makeDir", "watchDir"]) await refused(files[call]("/etc/passwd"), "InvalidArgumentError");
    await refused(files.write("/usr/a", "b"), "SandboxError", /Read-only|denied/);
    await refused(files.remove("/usr/bin/env"), "SandboxError", /Read-only|denied/);
  });

  test("are watched", async () => {
    await box.files.makeDir("watched/old");
    const seen = [[], []];
    const watch = (index) => box.files.watchDir("watched", ({ type, name }) => seen[index].push(`${type} ${name}`), { recursive: index === 1 });
    const watches = [await watch(0), await watch(1)];
    await box.commands.run("cd watched; echo >old/a; mkdir -p new/deep; echo >new/deep/b; echo >c; chmod 600 c; mv c d; touch $'old/%41\\t\\n'; rm d");
    await eventually(() => seen.every((it) => it.includes("remove d")) && seen[1].includes("create new/deep/b"));
    assert.deepEqual(seen[0], ["create new", "create c", "write c", "chmod c", "rename c", "create d", "remove d"]);
    assert.ok(seen[1].includes("write old/a") && seen[1].includes("create old/%41\t\n"));
    await Promise.all(watches.map((it) => it.stop()));
    const timedOut = await new Promise((onExit) => box.files.watchDir("watched", () => {}, { timeoutMs: 1000, onExit }));
    assert.ok(timedOut instanceof e2b.TimeoutError);
  });
});

describe("code", () => {
  let cells;
  before(async () => (cells = await Interpreter.create({ ...noRequestTimer, envs: { SHARED: "by all", PYTHONPATH: "/tmp/modules" } })));
  after(() => cells.kill());

  test("keeps its variables, and gives rich results", async () => {
    const heard = [];
    const first = await cells.runCode("import sys; x = 20; print('📊' * 30000); print('warned', file=sys.stderr)", { onStderr: ({ line }) => heard.push(line) });
    assert.deepEqual([first.logs.stdout.join(""), heard.join(""), first.results], ["📊".repeat(30000) + "\n", "warned\n", []]);
    const second = await cells.runCode("display('shown'); x + 22", { language: "python", onResult: (result) => heard.push(result.text) });
    assert.deepEqual([second.text, second.executionCount, heard.slice(-2)], ["42", 2, ["'shown'", "42"]]);
    const [table, plot] = (await cells.runCode("import pandas, matplotlib.pyplot as plt; plt.plot([1, 2]); pandas.DataFrame({'a': [1]})")).results;
    assert.deepEqual([table.formats(), table.isMainResult, plot.formats()], [["html"], true, ["png"]]);
    assert.equal(Buffer.from(plot.png, "base64").subarray(1, 4).toString(), "PNG");
    const forms = "class A:\n  _repr_markdown_ = lambda _: '# a'\n  _repr_svg_ = lambda _: '<svg/>'\n  _repr_latex_ = lambda _: '$a$'\nA()";
    assert.deepEqual((await cells.runCode(forms)).results[0].formats(), ["markdown", "svg", "latex"]);
    const variables = "import os; os.getcwd(), os.environ['SHARED'], os.environ.get('ONCE')";
    assert.equal((await cells.runCode(variables, { envs: { ONCE: "a\nb" } })).text, "('/home/user', 'by all', 'a\\nb')");
    assert.equal((await cells.runCode(variables)).text, "('/home/user', 'by all', None)");
    await cells.runCode("os.environ['SHARED'] = 'changed'");
    assert.equal((await cells.runCode("os.environ['SHARED'], '/tmp/modules' in sys.path")).text, "('changed', True)");
    assert.deepEqual((await Promise.all([1, 2, 3].map((n) => cells.runCode(`x + ${n}`)))).map((it) => it.text), ["21", "22", "23"]);
  });

  test("reports its errors, and survives a time-out", async () => {
    let heard;
    const { error } = await cells.runCode("try: {}['a']\nexcept KeyError: raise ValueError('first: line\\nsecond')", { onError: (it) => (heard = it) });
    assert.deepEqual([error.name, error.value, heard], ["ValueError", "first: line\nsecond", error]);
    assert.match(error.traceback, /KeyError/);
    assert.equal((await cells.runCode("1 +")).error.name, "SyntaxError");
    await refused(cells.runCode("y = 1; import time; time.sleep(600)", { timeoutMs: 500 }), "TimeoutError");
    assert.equal((await cells.runCode("y")).text, "1");
    assert.equal((await cells.runCode("import os; os._exit(1)")).error.name, "InterpreterEnded");
    assert.equal((await cells.runCode("y")).error.name, "NameError");
    await refused(cells.runCode("1", { language: "r" }), "SandboxError", /runs only python/);
  });

  test("has contexts", async () => {
    const context = await cells.createCodeContext({ cwd: "/tmp", language: "python" });
    assert.deepEqual((await cells.listCodeContexts()).map((it) => it.cwd).sort(), ["/home/user", "/tmp"]);
    await cells.runCode("z = 'usual'");
    assert.equal((await cells.runCode("import os; z = os.getcwd(); z", { context })).text, "'/tmp'");
    await cells.restartCodeContext(context);
    assert.equal((await cells.runCode("z", { context })).error.name, "NameError");
    await cells.removeCodeContext(context.id);
    assert.equal((await cells.runCode("z")).text, "'usual'");
    for (const call of [() => cells.runCode("1", { context }), () => cells.restartCodeContext(context), () => cells.removeCodeContext(context)]) {
      await refused(call(), "NotFoundError", /no such context/);
    }
    await refused(cells.createCodeContext({ cwd: "/absent" }), "NotFoundError", /absent/);
  });

  test("is JavaScript where the policy says so", async () => {
    const node = await Interpreter.create("node");
    assert.equal((await node.runCode("process.env.A + 1", { language: "js", envs: { A: "a" } })).text, "'a1'");
    const { error } = await node.runCode("process.env.A.length");
    assert.deepEqual([error.name, error.value], ["TypeError", "Cannot read properties of undefined (reading 'length')"]);
    await node.kill();
  });
});
