#include "runtime/gateway/cli/commands.h"
#include "runtime/gateway/core/approval.h"
#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::gateway {
namespace {

Result<int> reject(const Arguments& arguments) {
  const GatewayConfig config = TRY(read_gateway_config(TRY(config_path_of(arguments))));
  const std::string start = arguments.get("JOB");
  if (start.size() < 8) return fail("give the job's id, or at least its first 8 digits");
  std::vector<JobRecord> jobs = TRY(waiting_jobs(config));
  std::erase_if(jobs, [&](const JobRecord& job) { return !job.id.starts_with(start); });
  if (jobs.size() > 1) return fail("several waiting jobs start with {}; give more digits", start);

  std::string reason = "a person rejected it";
  if (const std::string given = arguments.get("--reason"); !trim(given).empty())
    reason += ": " + shortened(given, 1000);
  if (jobs.empty() || !TRY(decide(JobFolder(config, jobs[0].id), {true, reason})).is_rejection) {
    print_error("policygate", fmt::format("no job {} is waiting", start));
    return 1;
  }
  TRY(sync_path(JobFolder(config, jobs[0].id).path));
  print_out(fmt::format("rejected {}\n", jobs[0].id));
  return 0;
}

}  // namespace

Command reject_command() {
  return {.name = "reject",
          .summary = "Refuse a job that waits for approval",
          .example = "policygate reject 3f9a1c20 --reason 'use last month only'",
          .options = {{"JOB", Arity::required, "", "Its id, or the first 8 digits"},
                      {"--reason", Arity::optional, "TEXT", "What the caller is told"},
                      config_option()},
          .run = reporting<reject>};
}

}  // namespace policyc::gateway
