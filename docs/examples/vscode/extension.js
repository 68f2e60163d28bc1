const { languages, workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  languages.setLanguageConfiguration("policy", {
    comments: { lineComment: "#" },
    brackets: [["{", "}"], ["[", "]"], ["(", ")"]],
  });
  client = new LanguageClient("policyc", { command: "policyc", args: ["lsp"] }, {
    documentSelector: [{ language: "policy", scheme: "file" }, { language: "policy", scheme: "untitled" }],
    synchronize: { fileEvents: workspace.createFileSystemWatcher("**/*.{policy,json,yar}") },
  });
  return client.start();
};

exports.deactivate = () => client?.stop();
