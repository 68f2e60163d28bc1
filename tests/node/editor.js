// An editor made of VS Code's libraries. They do the framing, and all arithmetic on positions.
const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const lsp = require("vscode-languageserver-protocol/node");
const { TextDocument } = require("vscode-languageserver-textdocument");

const CURSOR = "‸";

class Editor {
  documents = new Map();
  published = new Map();
  waiting = [];

  async start() {
    const env = { ...process.env, XDG_CACHE_HOME: path.resolve("cache é") };
    this.server = spawn("policyc", ["lsp", "--stdio"], { env, stdio: ["pipe", "pipe", "inherit"] });
    this.exited = once(this.server, "exit");
    this.connection = lsp.createProtocolConnection(this.server.stdout, this.server.stdin);
    this.connection.onNotification(lsp.PublishDiagnosticsNotification.type, (params) => {
      this.published.set(params.uri, params);
      this.waiting.splice(0).forEach((wake) => wake());
    });
    this.connection.listen();
    await this.connection.sendRequest(lsp.InitializeRequest.type, { processId: null, rootUri: null, capabilities: {} });
    await this.connection.sendNotification(lsp.InitializedNotification.type, {});
  }

  async stop() {
    await this.connection.sendRequest(lsp.ShutdownRequest.type);
    await this.connection.sendNotification(lsp.ExitNotification.type);
    assert.deepEqual(await this.exited, [0, null]);
    this.connection.dispose();
  }

  uri(name) {
    return name.startsWith("untitled:") ? name : pathToFileURL(name).href;
  }

  // Opens or changes a document, and gives the place of the cursor in `marked`.
  async type(marked, name = "job é.policy") {
    const uri = this.uri(name);
    const text = marked.replace(CURSOR, "");
    const version = (this.documents.get(uri)?.version ?? 0) + 1;
    const document = TextDocument.create(uri, "policy", version, text);
    this.documents.set(uri, document);
    this.published.clear();
    const textDocument = { uri, version };
    await (version === 1
      ? this.connection.sendNotification(lsp.DidOpenTextDocumentNotification.type, {
          textDocument: { ...textDocument, languageId: "policy", text },
        })
      : this.connection.sendNotification(lsp.DidChangeTextDocumentNotification.type, {
          textDocument,
          contentChanges: [{ text }],
        }));
    return { document, textDocument: { uri }, position: document.positionAt(marked.indexOf(CURSOR)) };
  }

  async tell(notification, name) {
    const uri = this.uri(name);
    if (notification === lsp.DidCloseTextDocumentNotification) this.documents.delete(uri);
    this.published.clear();
    await this.connection.sendNotification(notification.type, { textDocument: { uri } });
  }

  // Waits for those that follow the last edit.
  async diagnostics({ textDocument: { uri } }) {
    const version = this.documents.get(uri)?.version;
    while (!this.published.has(uri) || this.published.get(uri).version !== version) {
      await new Promise((wake) => this.waiting.push(wake));
    }
    return this.published.get(uri).diagnostics;
  }

  ask(request, { textDocument, position }, more = {}) {
    return this.connection.sendRequest(request.type, { textDocument, position, ...more });
  }

  async labels(marked) {
    const { items } = await this.ask(lsp.CompletionRequest, await this.type(marked));
    return items.map((item) => item.label);
  }
}

module.exports = { Editor, CURSOR };
