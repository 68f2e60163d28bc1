// The JSON form of the parts that bundles, requests and inspections share.
#pragma once

#include "runtime/base/json_fields.h"
#include "runtime/format/contracts.h"
#include "runtime/format/layer_rules.h"
#include "runtime/format/postcondition.h"

namespace policyc {

constexpr auto names_of(OutputType /*value*/) {
  return choices("json", "jsonl", "csv", "text", "xml", "patch", "png", "jpeg", "svg", "pdf",
                 "html", "xlsx", "zip", "tar", "binary", "markdown", "docx", "pptx", "notebook",
                 "parquet");
}
constexpr auto names_of(Permit /*value*/) {
  return choices("formulas", "active_content", "executables");
}
constexpr auto names_of(ExportWhen /*value*/) { return choices("accepted", "always"); }
constexpr auto names_of(UndeclaredOutputs /*value*/) { return choices("reject", "discard"); }
constexpr auto names_of(InvalidFiles /*value*/) { return choices("reject", "discard"); }
constexpr auto names_of(Operation /*value*/) {
  return choices("literal", "output", "exit", "denials", "network_requests", "member", "length",
                 "==", "!=", "<", "<=", ">", ">=", "in_list", "in_range", "not", "and", "or");
}

void describe(auto& field, CountRange& range) {
  field("least", range.least);
  field("most", range.most);
}

void describe(auto& field, InputContract& input) {
  field("name", input.name);
  field("files", input.files);
  field("count", input.count);
  field("size_bytes", input.size);
  field.optional("executable", input.executable);
  field.optional("writable", input.writable);
  field("rule", input.rule);
  field.optional("exclude", input.exclude);
  field.optional("gitignore", input.gitignore);
}

void describe(auto& field, ArchiveLimits& limits) {
  field("entries", limits.entries);
  field("expanded_bytes", limits.expanded);
  field("depth", limits.depth);
}

void describe(auto& field, OutputContract& output) {
  field("name", output.name);
  field("paths", output.paths);
  field("types", output.types);
  field.optional("schema", output.schema);
  field("count", output.count);
  field("size_bytes", output.size);
  field("total_bytes", output.total);
  field("when", output.when);
  field("rule", output.rule);
  field.optional("permits", output.permits);
  field.optional("scan", output.scan);
  field.optional("archive", output.archive);
  field.optional("invalid_files", output.invalid_files);
  field.optional("changes", output.changes);
}

void describe(auto& field, LayerOutput& output) {
  field("name", output.name);
  field("path", output.path);
  field("required", output.is_required);
  field("size_bytes", output.size);
  field("total_bytes", output.total);
  field("entries", output.entries);
  field.optional("scan", output.scan);
  field("rule", output.rule);
}

void describe(auto& field, ApprovalRule& approval) {
  field("require", approval.require);
  field("valid_ms", approval.valid);
}

void describe(auto& field, Term& term) {
  field("operation", term.operation);
  field.optional("value", term.value);
  field.optional("operands", term.operands);
}

void describe(auto& field, Postcondition& condition) {
  field("text", condition.text);
  field("rule", condition.rule);
  field.optional("reason", condition.reason);
  field("test", condition.test);
}

void describe(auto& field, PostconditionResult& result) {
  field("text", result.text);
  field("rule", result.rule);
  field("holds", result.holds);
  field.optional("detail", result.detail);
}

}  // namespace policyc
