// The JSON form of the parts of a receipt that helpers report.
#pragma once

#include "runtime/format/contract_fields.h"
#include "runtime/format/receipt.h"

namespace policyc {

constexpr auto names_of(FileStatus /*value*/) {
  return choices("passed", "rejected", "discarded", "held");
}
constexpr auto names_of(Likelihood /*value*/) { return choices("likely", "possible"); }
constexpr auto names_of(CauseKind /*value*/) {
  return choices("denial", "missing_path", "hidden_path", "left_out", "read_only", "not_executable",
                 "no_network", "no_terminal");
}

void describe(auto& field, InspectedFile& file) {
  field("path", file.path);
  field("size_bytes", file.size);
  field("status", file.status);
  field("outputs", file.outputs);
  field("findings", file.findings);
  field.optional("executable", file.executable);
}

void describe(auto& field, Leak& leak) {
  field("secret", leak.secret);
  field("place", leak.place);
}

void describe(auto& field, Cause& cause) {
  field("kind", cause.kind);
  field("likelihood", cause.likelihood);
  field("explanation", cause.explanation);
  field.optional("subject", cause.subject);
  field.optional("rule", cause.rule);
  field.optional("allowed_by", cause.allowed_by);
  field.optional("quotes_job", cause.quotes_job);
  field.optional("advice", cause.advice);
  field.optional("denial", cause.denial);
}

constexpr auto names_of(DenialKind /*value*/) { return choices("syscall", "network", "dns"); }

void describe(auto& field, Denial& denial) {
  field("kind", denial.kind);
  field("what", denial.what);
  field("call", denial.call);
  field("rule", denial.rule);
  field.optional("reason", denial.reason);
  field("action", denial.action);
  field.optional("allowed_by", denial.allowed_by);
  field("count", denial.count);
  field("dangerous", denial.dangerous);
}

void describe(auto& field, Signer& signer) {
  field("key_id", signer.key_id);
  field("role", signer.role);
}

void describe(auto& field, OutputRecord& record) {
  describe(field, record.file);
  field.optional("digest", record.digest);
}

}  // namespace policyc
