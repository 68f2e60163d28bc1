#include "compiler/model/policy_test.h"

#include <utility>

#include "compiler/model/decided_settings.h"
#include "runtime/base/json.h"
#include "runtime/base/path.h"

namespace policyc::compiler {
namespace {

std::string job_text(const TestJob& job, const std::string& folder) {
  const auto file = [&](const std::string& name) {
    return string_literal(normalise_path(join_path(folder, name)));
  };
  std::string text = "the job " + list_literal(job.command.value);
  if (job.code) text += " with the code " + file(job.code->value);
  for (const auto& [name, paths] : job.inputs) {
    for (const std::string& path : paths.value)
      text += fmt::format(", input {} {}", name, file(path));
  }
  if (job.standard_input) text += ", stdin " + file(job.standard_input->value);
  text += fmt::format(" is {}", to_string(job.outcome.value));
  if (job.outcome.value != TestedOutcome::accepted && !job.outcome.origin.reason.empty())
    text += " because " + string_literal(job.outcome.origin.reason);
  return text;
}

}  // namespace

std::string_view to_string(TestedOutcome outcome) {
  return tested_outcome_names.at(std::to_underlying(outcome));
}

std::string to_string(const TestedQuestion& tested) {
  return (tested.is_allowed ? "allowed " : "denied ") + question_text(tested.question);
}

std::vector<TestClaim> claims_of(const PolicyTest& test, const std::string& folder) {
  const std::string policy = normalise_path(join_path(folder, test.policy.value));
  std::vector<TestClaim> claims;
  claims.reserve(test.questions.size());
  for (const TestedQuestion& tested : test.questions)
    claims.push_back({policy, to_string(tested), tested.origin});
  if (test.snapshot) claims.push_back({policy, "a snapshot", test.snapshot->origin});
  if (!test.job) return claims;
  const std::string job = job_text(*test.job, folder);
  claims.push_back({policy, job, test.job->command.origin});
  if (test.job->golden)
    claims.push_back({policy, job + ", and exports a golden folder", test.job->golden->origin});
  return claims;
}

}  // namespace policyc::compiler
