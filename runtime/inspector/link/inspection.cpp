#include "runtime/inspector/link/inspection.h"

#include "runtime/format/receipt_fields.h"

namespace policyc {

void describe(auto& field, JobFacts& facts) {
  field("exit_code", facts.exit_code);
  field("denials", facts.denials);
  field("network_requests", facts.network_requests);
}

void describe(auto& field, SecretPrint& print) {
  field("secret", print.secret);
  field("length", print.length);
  field("opening", print.opening);
  field("digest", print.digest);
}

void describe(auto& field, SecretPrints& all) {
  field("salt", all.salt);
  field("prints", all.prints);
}

void describe(auto& field, InspectionTask& task) {
  field("outputs", task.outputs);
  field("undeclared_outputs", task.undeclared_outputs);
  field("postconditions", task.postconditions);
  field("facts", task.facts);
  field("job_failed", task.job_failed);
  field.optional("prints", task.prints);
  field.optional("layers", task.layers);
}

void describe(auto& field, InspectionReport& report) {
  field("files", report.files);
  field("findings", report.findings);
  field("postconditions", report.postconditions);
  field.optional("leaks", report.leaks);
}

std::string encode_inspection_task(const InspectionTask& task) {
  return canonical_json(encode(task));
}

Result<InspectionTask> parse_inspection_task(std::string_view text) {
  return decode_text<InspectionTask>(text);
}

std::string encode_inspection_report(const InspectionReport& report) {
  return canonical_json(encode(report));
}

Result<InspectionReport> parse_inspection_report(std::string_view text) {
  return decode_text<InspectionReport>(text);
}

}  // namespace policyc
