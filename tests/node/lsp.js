// policyc lsp, as an editor sees it. ‸ marks the cursor.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const { test } = require("node:test");
const { fileURLToPath } = require("node:url");
const lsp = require("vscode-languageserver-protocol/node");
const { TextDocument } = require("vscode-languageserver-textdocument");
const { Editor, CURSOR } = require("./editor");

function session(name, steps) {
  test(name, { timeout: 120_000 }, async (context) => {
    const editor = new Editor();
    context.after(() => editor.server.kill());
    await editor.start();
    await steps(editor);
    await editor.stop();
  });
}

const HEAD = `import std.python
import std.syscalls
# Enough for the café’s 📊.
# <b>Really</b>.
const small = 64MiB
# Adds a model.
profile model(
  # Where it lies.
  folder: path = "/srv", calls: [syscall] = [], fast: bool = false,
) { filesystem { read host folder } }
`;
const unfinished = (body) => `${HEAD}policy job {\n  use python.script\n  purpose = "Größe 😀 日本"; ${body}`;
const policy = (body) => `${unfinished(body)}\n}\n`;
const codes = (diagnostics) => diagnostics.map((one) => one.code);

session("diagnostics count UTF-16 units, however the file was saved", async (editor) => {
  const text = policy("limits { memry = 1GiB }");
  const oneLine = `\uFEFF${text.replace(/#.*\n/g, "").replace(/([{(,])\n/g, "$1").replaceAll("\n", ";")}`;
  for (const variant of [text, text.replaceAll("\n", "\r\n"), oneLine]) {
    const place = await editor.type(variant);
    const [found, ...others] = await editor.diagnostics(place);
    assert.deepEqual(others, []);
    assert.equal(place.document.getText(found.range), "memry");
    assert.equal(found.severity, lsp.DiagnosticSeverity.Error);
    assert.match(found.message, /did you mean `memory`/);
  }
  assert.deepEqual(await editor.diagnostics(await editor.type(policy(""))), []);
  const [unproved] = await editor.diagnostics(await editor.type(policy('assert never read "/usr"')));
  assert.match(unproved.code, /assert/);
});

session("every keystroke of a policy gets answers", async (editor) => {
  const text = policy(`use model(fast = true)
  syscalls { deny socket if (type & 0xf) in [SOCK_RAW] with EACCES because "é\\"😀" }
  output r { path = "r.json"; type = json }
  expect { output.r["ü"] >= 1 }`);
  let typed = "";
  let place;
  for (const character of text) {
    typed += character;
    place = await editor.type(typed + CURSOR);
    for (const { range } of await editor.diagnostics(place)) {
      assert.deepEqual(place.document.positionAt(place.document.offsetAt(range.end)), range.end, typed);
    }
    const { items } = await editor.ask(lsp.CompletionRequest, place);
    if (items.length > 0) assert.equal(place.document.getText(items[0].textEdit.range), typed.match(/\w*$/)[0]);
    await editor.ask(lsp.HoverRequest, place);
    await editor.ask(lsp.DefinitionRequest, place);
  }
  assert.deepEqual((await editor.diagnostics(place)).filter((one) => one.severity === 1), []);
});

session("an open import hides the saved one", async (editor) => {
  fs.writeFileSync("team ü.policy", "const big = 1GiB\n");
  const job = await editor.type(`import "./team ü.policy" as team\n${policy("limits { memory = team.hu‸ge }")}`);
  assert.deepEqual(codes(await editor.diagnostics(job)), ["unknown-name"]);

  const team = await editor.type("# Unsaved.\nconst huge = 2GiB\n", "team ü.policy");
  assert.deepEqual(await editor.diagnostics(job), []);
  const { uri, range } = await editor.ask(lsp.DefinitionRequest, job);
  assert.deepEqual([uri, team.document.getText(range)], [team.textDocument.uri, "huge"]);

  const broken = await editor.type("const huge = 2GiBs\n", "team ü.policy");
  const [found] = await editor.diagnostics(job);
  assert.equal(job.document.getText(found.range), '"./team ü.policy"');
  assert.equal(broken.document.getText(found.relatedInformation[0].location.range), "2GiBs");
  await editor.diagnostics(broken);

  await editor.tell(lsp.DidCloseTextDocumentNotification, "team ü.policy");
  assert.deepEqual(await editor.diagnostics(team), []);
  assert.deepEqual(codes(await editor.diagnostics(job)), ["unknown-name"]);

  fs.writeFileSync("team ü.policy", "const huge = 1GiB\n");
  await editor.tell(lsp.DidSaveTextDocumentNotification, "job é.policy");
  assert.deepEqual(await editor.diagnostics(job), []);

  fs.rmSync("team ü.policy");
  editor.published.clear();
  const changes = [{ uri, type: lsp.FileChangeType.Deleted }];
  await editor.connection.sendNotification(lsp.DidChangeWatchedFilesNotification.type, { changes });
  assert.deepEqual(codes(await editor.diagnostics(job)), ["import-failed"]);
});

session("a document that is no file is checked too", async (editor) => {
  assert.deepEqual(await editor.diagnostics(await editor.type(policy(""), "untitled:1")), []);
  const [found] = await editor.diagnostics(await editor.type('import "./a.policy"\nconst b = 1', "untitled:1"));
  assert.match(found.message, /until this policy is saved/);
});

session("completion follows the context, with braces left open", async (editor) => {
  const cases = [
    ["li‸", "limits output use purpose", "memory import"],
    ["limits { me‸", "memory cpu_time", "limits purpose"],
    ["limits { memory = 1GiB }\n‸", "limits", "memory"],
    ["limits { memory = ‸", "small", "memory model"],
    ["output r { type = [json, ‸", "csv png", "always"],
    ["boundary = ‸", "process gvisor", "host"],
    ["input d { writable = ‸", "true false", "json"],
    ['filesystem { scratch "/w" { ‸', "size executable", "read"],
    ['filesystem { read "/é" ‸', "optional as because", "to"],
    ["use ‸", "model python python.script", "small syscalls"],
    ["use python.‸", "script", "model"],
    ["use python.script(‸", "scratch_size", "folder"],
    ['use model(folder = "/😀",\n ‸', "calls fast", "folder"],
    ["use model(calls = [read, ‸", "openat", "fast"],
    ["use model(fast = ‸", "true", "openat"],
    ["syscalls { ‸", "allow deny kill default", "openat"],
    ["syscalls { default = ‸", "kill ENOSYS", "openat"],
    ["syscalls { allow [read,\n  op‸", "openat syscalls.files", "AF_UNIX allow"],
    ["syscalls { allow [read\n  deny socket ‸", "if with", "openat"],
    ["syscalls { allow syscalls.‸", "files", "openat"],
    ["syscalls { allow socket if ‸", "domain type protocol arg0", "flags AF_UNIX"],
    ["syscalls { allow [socket, ioctl] if ‸", "arg1", "domain request"],
    ["syscalls { allow socket if domain in [AF_UNIX, ‸", "AF_INET", "SOCK_RAW domain"],
    ["syscalls { allow socket if domain == AF_UNIX and (type & 0xf) == ‸", "SOCK_RAW", "AF_INET"],
    ["syscalls { allow clone if flags == CLONE_VM | ‸", "CLONE_FS SIGCHLD", "AF_INET"],
    ["syscalls { deny socket with ‸", "EACCES", "openat"],
    ["assert never ‸", "network syscall write", "never"],
    ["assert never syscall ioctl if request == ‸", "TCGETS", "AF_INET"],
    ["assert limits.‸", "memory", "small"],
    ["network n { allow [GET, ‸", "POST", "openat"],
    ["secret token { }\nnetwork n { credential = ‸", "token", "POST"],
    ["expect { output.‸ }\noutput report {", "report", "exit"],
    ["}\nim‸", "import const policy", "limits"],
    ["}\nimport ‸", "std.python std.base", "small"],
    ["}\nimport std.‸", "python syscalls", "std.python"],
    ["}\nprofile p(n: size) { limits { memory = ‸", "n small", "folder"],
  ];
  for (const [body, wanted, unwanted] of cases) {
    const labels = await editor.labels(unfinished(body));
    assert.deepEqual(wanted.split(" ").filter((name) => !labels.includes(name)), [], body);
    assert.deepEqual(unwanted.split(" ").filter((name) => labels.includes(name)), [], body);
  }
  for (const body of ["# li‸", 'version = "li‸', "limits { memory = 1‸"]) {
    assert.deepEqual(await editor.labels(unfinished(body)), [], body);
  }
});

session("completion offers exactly the words that the checker takes", async (editor) => {
  const blocks = ["process", "filesystem", "syscalls", "limits", "approval"];
  blocks.push(...["input", "output", "network", "secret", "fetch", "verify"].map((kind) => `${kind} x`));
  const texts = [policy("‸"), "profile p(a: ‸) { }", ...blocks.map((block) => policy(`${block} { ‸ }`))];
  for (const text of texts) {
    const found = await editor.diagnostics(await editor.type(text.replace(CURSOR, "qqqqqqqq")));
    const taken = found.map((one) => one.message).join("\n").match(/write one of ([\w, ]+)/)[1].split(", ");
    assert.deepEqual((await editor.labels(text)).sort(), taken.sort());
  }
});

session("a long list of completions narrows as more is typed", async (editor) => {
  const many = Array.from({ length: 3000 }, (_, index) => `const c${index} = 1\n`).join("");
  const list = await editor.ask(lsp.CompletionRequest, await editor.type(`${many}const x = ‸`));
  assert.deepEqual([list.isIncomplete, list.items.length], [true, 2000]);
  assert.deepEqual(await editor.labels(`${many}const x = c2999‸`), ["c2999"]);
});

session("hover documents settings, declarations and syscalls", async (editor) => {
  const cases = [
    ["limits { mem‸ory = 1GiB }", "memory", /Memory, with no swap.*\nDefault: 512MiB\nFrom 1MiB/],
    ["limits { memory = small‸ }", "small", /^const small = 64MiB\n\nEnough for the café’s 📊.\n<b>Really<\/b>.$/],
    ["use ‸model", "model", /\n\nAdds a model.$/],
    ["use model(fol‸der = ", "folder", /^folder: path = "\/srv"\n\nWhere it lies.$/],
    ["use python.scr‸ipt", "script", /^profile script\(scratch_size: size.*\n\n\w/s],
    ["syscalls { allow soc‸ket", "socket", /^socket\(domain, type, protocol\)/],
    ["syscalls { allow socket if dom‸ain", "domain", /Argument 0: 32 bits/],
    ["syscalls { allow socket if domain == AF_IN‸ET6", "AF_INET6", /0xa on x86_64/],
    ["fe‸tch", "fetch", /Downloads one file/],
    ["}\n# Mine.\nconst mi‸ne = 1", "mine", /Mine.$/],
  ];
  for (const [body, word, pattern] of cases) {
    const place = await editor.type(unfinished(body));
    const { contents, range } = await editor.ask(lsp.HoverRequest, place);
    assert.equal(contents.kind, "plaintext");
    assert.match(contents.value, pattern);
    assert.equal(place.document.getText(range), word);
  }
  assert.equal(await editor.ask(lsp.HoverRequest, await editor.type(policy('version = "sm‸all"'))), null);
});

session("go to definition, in this file and into std", async (editor) => {
  const target = async (marked) => {
    const place = await editor.type(marked);
    const { uri, range } = await editor.ask(lsp.DefinitionRequest, place);
    const text = uri === place.textDocument.uri ? place.document.getText() : fs.readFileSync(fileURLToPath(uri), "utf8");
    const line = text.split("\n")[range.start.line];
    return line.slice(0, range.start.character) + CURSOR + line.slice(range.start.character);
  };
  assert.equal(await target(policy("limits { memory = sm‸all }")), "const ‸small = 64MiB");
  assert.match(await target(policy("use model(fa‸st = true)")), / ‸fast: bool/);
  assert.match(await target(`${HEAD}profile p(small: size) { limits { memory = sm‸all`), /^profile p\(‸small/);
  assert.match(await target(policy("use python.scr‸ipt")), /^profile ‸script\(/);
  assert.match(await target(policy("syscalls { allow syscalls.mem‸ory }")), /^const ‸memory = /);
  assert.match(await target("import st‸d.base"), /^‸# /);

  const copy = "cache é/policyc/std.base.policy";
  assert.equal(fs.statSync(copy).mode & 0o222, 0);
  assert.deepEqual(await editor.diagnostics(await editor.type(fs.readFileSync(copy, "utf8"), copy)), []);
  fs.rmSync(copy);
  fs.writeFileSync(copy, "from another release");
  assert.match(await target("import std.ba‸se"), /^‸# /);
  assert.equal(await editor.ask(lsp.DefinitionRequest, await editor.type(policy("lim‸its { }"))), null);
});

session("formatting agrees with policyc fmt", async (editor) => {
  const format = (place) => editor.ask(lsp.DocumentFormattingRequest, place, { options: { tabSize: 8, insertSpaces: false } });
  const untidy = `\uFEFF${policy("limits{memory=1GiB}").replaceAll("\n", "\r\n")}# 😀`;
  fs.writeFileSync("untidy.policy", untidy);
  execFileSync("policyc", ["fmt", "untidy.policy"]);
  const place = await editor.type(untidy);
  const tidy = TextDocument.applyEdits(place.document, await format(place));
  assert.notEqual(tidy, untidy);
  assert.equal(tidy, fs.readFileSync("untidy.policy", "utf8"));
  assert.deepEqual(await format(await editor.type(tidy)), []);
  await assert.rejects(format(await editor.type(unfinished(""))), { code: lsp.LSPErrorCodes.RequestFailed });
});

session("a quick fix replaces the slip and nothing else", async (editor) => {
  fs.writeFileSync("r.json", '{"type": "object", "properties": {"größe": {}, "rows": {}}, "additionalProperties": false}');
  const report = 'output report { path = "r"; type = json; schema = "r.json" }; ';
  const network = 'secret token { purpose = "p"; basic = "u" }; network n { purpose = "p"; host = "a.example"; allow GET "/"; ';
  const cases = [
    "limits { «memry|memory» = 1GiB }",
    "limits { memory = «256mib|256MiB» }",
    "limits { time = «5 minutes|5min» }",
    "limits { memory = «smal|small» }",
    "use python.«scrpt|script»",
    "use «pyton|python».script",
    "use model(«fsat|fast» = false)",
    "syscalls { allow [read, «opnat|openat»] }",
    "syscalls { allow «files|syscalls.files» }",
    "syscalls { allow syscalls.«fils|files» }",
    "syscalls { deny socket if «domian|domain» == AF_INET }",
    "syscalls { deny socket if domain == «af_inet|AF_INET» }",
    "assert never «netwrk|network»",
    `${report}expect { output.«reprot|report».rows > 0 }`,
    `${network}credential = «tokn|token» }`,
  ].map(policy);
  for (const text of [...cases, `import «std.shel|std.shell»\n${policy("")}`]) {
    const place = await editor.type(text.replace(/«(.*)\|.*»/, `${CURSOR}$1`));
    const fixesAt = (start) => editor.ask(lsp.CodeActionRequest, place, { range: { start, end: start }, context: { diagnostics: [] } });
    const actions = await fixesAt(place.position);
    assert.equal(actions.length, 1, text);
    assert.deepEqual(await fixesAt({ line: 3, character: 0 }), []);
    const fixed = TextDocument.applyEdits(place.document, actions[0].edit.changes[place.textDocument.uri]);
    assert.equal(fixed, text.replace(/«.*\|(.*)»/, "$1"));
    assert.deepEqual((await editor.diagnostics(await editor.type(fixed))).filter((one) => one.severity === 1), []);
  }
});
