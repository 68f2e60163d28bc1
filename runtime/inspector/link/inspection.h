// The conversation between the runner and the inspector.
//
// The inspector reads one InspectionTask from standard input, examines the folder that is open as
// `inspected_descriptor`, writes one InspectionReport to standard output, and exits 0. It opens
// nothing else. Any other ending rejects the outputs.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/contracts.h"
#include "runtime/format/layer_rules.h"
#include "runtime/format/receipt.h"
#include "runtime/rules/postconditions/judge.h"
#include "runtime/rules/redaction/secret_prints.h"

namespace policyc {

inline constexpr int inspected_descriptor = 3;

struct InspectionTask {
  std::vector<OutputContract> outputs;
  UndeclaredOutputs undeclared_outputs = UndeclaredOutputs::reject;
  std::vector<Postcondition> postconditions;
  JobFacts facts;
  // If so, no output is required and no postcondition is judged.
  bool job_failed = false;
  SecretPrints prints{};              // looked for in whatever it unpacks
  std::vector<LayerOutput> layers{};  // their files are only scanned, and are not in the report
};

struct InspectionReport {
  std::vector<InspectedFile> files;   // everything but folders
  std::vector<std::string> findings;  // about no single file: a count, a total
  // Empty unless the job succeeded and there is no finding and no rejected file.
  std::vector<PostconditionResult> postconditions;
  std::vector<Leak> leaks{};  // each file named is also rejected
};

std::string encode_inspection_task(const InspectionTask& task);
Result<InspectionTask> parse_inspection_task(std::string_view text);
std::string encode_inspection_report(const InspectionReport& report);
Result<InspectionReport> parse_inspection_report(std::string_view text);

}  // namespace policyc
