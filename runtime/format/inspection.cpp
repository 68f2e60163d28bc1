#include "runtime/format/inspection.h"

#include "runtime/format/inspection_fields.h"

namespace policyc {

void describe(auto& field, JobFacts& facts) {
  field("exit_code", facts.exit_code);
  field("denials", facts.denials);
  field("network_requests", facts.network_requests);
}

void describe(auto& field, InspectionTask& task) {
  field("outputs", task.outputs);
  field("undeclared_outputs", task.undeclared_outputs);
  field("postconditions", task.postconditions);
  field("facts", task.facts);
  field("job_failed", task.job_failed);
}

void describe(auto& field, InspectionReport& report) {
  field("files", report.files);
  field("findings", report.findings);
  field("postconditions", report.postconditions);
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
