#include "runtime/format/receipt.h"

#include "runtime/format/broker_fields.h"
#include "runtime/format/session_fields.h"

namespace policyc {

constexpr auto names_of(Verdict /*value*/) { return choices("skipped", "pass", "fail"); }
constexpr auto names_of(EndReason /*value*/) {
  return choices("exited", "signalled", "syscall", "time", "cpu_time", "memory", "log", "stopped",
                 "refused", "uncertain", "folder");
}

void describe(auto& field, Verdicts& verdicts) {
  field("execution", verdicts.execution);
  field("compliance", verdicts.compliance);
  field("outputs", verdicts.outputs);
  field("postconditions", verdicts.postconditions);
}

void describe(auto& field, Termination& termination) {
  field("reason", termination.reason);
  field("exit_code", termination.exit_code);
  field("signal", termination.signal);
  field("detail", termination.detail);
}

void describe(auto& field, KilledProcess& process) {
  field("command", process.command);
  field("count", process.count);
}

void describe(auto& field, FetchedFile& file) {
  field("name", file.name);
  field("url", file.url);
  field("path", file.path);
  field("digest", file.digest);
  field("size_bytes", file.size);
}

void describe(auto& field, Usage& usage) {
  field("wall_ms", usage.wall);
  field("cpu_ms", usage.cpu);
  field("peak_memory_bytes", usage.peak_memory);
  field("peak_processes", usage.peak_processes);
  field("log_bytes", usage.log);
  field.optional("network_requests", usage.network_requests);
}

void describe(auto& field, FilesSummary& summary) {
  field("digest", summary.digest);
  field("files", summary.files);
  field("size_bytes", summary.size);
}

void describe(auto& field, UsedLayer& layer) {
  field("digest", layer.digest);
  field("job_id", layer.job_id);
  field("bundle_digest", layer.bundle);
}

void describe(auto& field, MadeLayer& layer) {
  field("output", layer.output);
  field("digest", layer.digest);
  field("entries", layer.entries);
  field("size_bytes", layer.size);
}

void describe(auto& field, LogHead& head) {
  field("sequence", head.sequence);
  field("digest", head.digest);
}

constexpr std::int64_t receipt_format = 1;

void describe(auto& field, Receipt& receipt) {
  std::int64_t format = receipt_format;
  field("format", format);
  field("attempt", receipt.attempt);
  field("host", receipt.host);
  field("job_id", receipt.job_id);
  field("request_digest", receipt.request_digest);
  field("bundle_digest", receipt.bundle_digest);
  field("policy", receipt.policy);
  field("policy_version", receipt.policy_version);
  field.optional("boundary", receipt.boundary);
  field.optional("image_digest", receipt.image_digest);
  field.optional("guest_digest", receipt.guest_digest);
  field.optional("layers", receipt.layers);
  field("command", receipt.command);
  field("program_digest", receipt.program_digest);
  field("code", receipt.code);
  field("inputs", receipt.inputs);
  field("stdin_digest", receipt.stdin_digest);
  field("bundle_signers", receipt.bundle_signers);
  field("approvers", receipt.approvers);
  field.optional("origin", receipt.origin);
  field("accepted", receipt.accepted);
  field("self_approved", receipt.self_approved);
  field("started", receipt.started);
  field("ended", receipt.ended);
  field("verdicts", receipt.verdicts);
  field("termination", receipt.termination);
  field("denials", receipt.denials);
  field("unlisted_denials", receipt.unlisted_denials);
  field.optional("causes", receipt.causes);
  field("limit_events", receipt.limit_events);
  field.optional("killed_processes", receipt.killed_processes);
  field.optional("decisions", receipt.decisions);
  field.optional("unlisted_decisions", receipt.unlisted_decisions);
  field.optional("uncertain_effects", receipt.uncertain_effects);
  field.optional("credentials", receipt.credentials);
  field.optional("fetched", receipt.fetched);
  field.optional("packages", receipt.packages);
  field.optional("advisories", receipt.advisories);
  field.optional("leaks", receipt.leaks);
  field("usage", receipt.usage);
  field("enforced", receipt.enforced);
  field("degraded", receipt.degraded);
  field.optional("unobserved", receipt.unobserved);
  field("outputs", receipt.outputs);
  field("output_findings", receipt.output_findings);
  field.optional("made_layers", receipt.made_layers);
  field("postconditions", receipt.postconditions);
  field("exported_to", receipt.exported_to);
  field("quarantine", receipt.quarantine);
  field("cleanup_confirmed", receipt.cleanup_confirmed);
  field.optional("cleanup_detail", receipt.cleanup_detail);
  field.optional("session", receipt.session);
  field("log_head", receipt.log_head);
}

namespace {

constexpr std::string_view statement_type = "https://in-toto.io/Statement/v1";
constexpr std::string_view predicate_type = "urn:policyc:receipt:v1";

Json subject(std::string_view name, const Digest& digest) {
  return Json::Object{{"name", name}, {"digest", Json::Object{{"sha256", digest.hex()}}}};
}

bool field_is(const Json& object, std::string_view name, std::string_view expected) {
  const Json* field = object.find(name);
  return field != nullptr && *field == Json(expected);
}

}  // namespace

std::string_view to_string(Verdict verdict) { return name_in(verdict); }
std::string_view to_string(EndReason reason) { return name_in(reason); }

Json to_json(const Receipt& receipt) { return encode(receipt); }

Result<Receipt> parse_predicate(const Json& predicate) {
  TRY(check_format(predicate, receipt_format));
  return decode<Receipt>(predicate);
}

Json statement_of(const Receipt& receipt) {
  // A Statement needs a subject, so a request that could not be read counts as empty.
  Json::Array subjects{subject("request", receipt.request_digest.value_or(digest_of("")))};
  for (const OutputRecord& output : receipt.outputs) {
    if (output.digest) subjects.push_back(subject(output.file.path, *output.digest));
  }
  for (const MadeLayer& layer : receipt.made_layers)
    subjects.push_back(subject("layer " + layer.output, layer.digest));
  Json::Object statement{{"_type", statement_type}, {"predicateType", predicate_type}};
  statement["subject"] = std::move(subjects);
  statement["predicate"] = encode(receipt);
  return statement;
}

Result<Receipt> parse_statement(const Json& statement) {
  const Json* predicate = statement.find("predicate");
  if (predicate == nullptr || !field_is(statement, "_type", statement_type) ||
      !field_is(statement, "predicateType", predicate_type)) {
    return fail("it is not a policyc receipt");
  }
  return parse_predicate(*predicate);
}

}  // namespace policyc
