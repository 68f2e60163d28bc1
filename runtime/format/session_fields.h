// The JSON fields of a session's account, which receipts, journals and answers to steps share.
#pragma once

#include "runtime/format/broker_fields.h"
#include "runtime/format/receipt_fields.h"

namespace policyc {

constexpr auto names_of(StepKind /*value*/) {
  return choices("command", "cell", "write", "edit", "read", "list", "port", "input", "signal",
                 "network", "stat", "make_folder", "move", "remove", "watch", "end_context");
}
constexpr auto names_of(StepEnd /*value*/) {
  return choices("unfinished", "done", "exited", "signalled", "time", "error", "failed");
}

void describe(auto& field, StepRecord& step) {
  field("number", step.number);
  field("digest", step.digest);
  field("kind", step.kind);
  field("words", step.words);
  field.optional("signers", step.signers);
  field("started", step.started);
  field("took_ms", step.took);
  field("end", step.end);
  field.optional("exit_code", step.exit_code);
  field.optional("signal", step.signal);
  field.optional("denials", step.denials);
  field.optional("limit_events", step.limit_events);
}

void describe(auto& field, ExportRecord& record) {
  std::int64_t format = 1;
  field("format", format);
  field("job_id", record.job_id);
  field("attempt", record.attempt);
  field("number", record.number);
  field("after", record.after);
  field("time", record.time);
  field("outputs", record.outputs);
  field("findings", record.findings);
}

void describe(auto& field, SessionAccount& session) {
  field("id", session.id);
  field("steps", session.steps);
  field.optional("unlisted_steps", session.unlisted_steps);
  field.optional("last_step", session.last_step);
  field.optional("exports", session.exports);
  field.optional("uploaded_bytes", session.uploaded);
  field.optional("downloaded_bytes", session.downloaded);
}

}  // namespace policyc
