#include "runtime/cli/commands.h"
#include "runtime/evidence/invalidation.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

Result<int> invalidate(const Arguments& arguments) {
  const evidence::Invalidation result = TRY(evidence::invalidate_job(TRY(home_of(arguments)), arguments.get("JOB")));
  std::vector<std::string> lines{"invalidated job " + result.job_id};
  for (const auto& path : result.withdrawn)
    lines.push_back(fmt::format("  withdrew {} to {}", path, result.place));
  for (const auto& why : result.left) lines.push_back("  did not withdraw " + why);
  for (const evidence::Dependent& job : result.dependents) {
    lines.push_back(fmt::format("  job {} ({}) used {} from job {}", job.job_id, job.policy,
                                job.file, job.source_job_id));
  }
  if (result.dependents.empty()) lines.emplace_back("  no later job of this home used its outputs");
  for (const auto& line : lines) print_out(printable(line) + "\n");
  return result.left.empty() ? 0 : finding_status;
}

}  // namespace

Command invalidate_command() {
  return {.name = "invalidate",
          .summary = "Withdraw a job's outputs, and list the later jobs that used them",
          .example = "policyrun invalidate 3f9a01c27be4",
          .options = {{"JOB", Arity::required, "", "A job's id, or its first 8 or more digits"},
                      home_option()},
          .run = reporting<invalidate>};
}

}  // namespace policyc
