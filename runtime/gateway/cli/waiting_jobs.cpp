// The commands for people who approve jobs: `pending` and `reject`. They need no running gateway.
#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/gateway/cli/commands.h"
#include "runtime/gateway/core/approval.h"

namespace policyc::gateway {
namespace {

Result<int> pending(const Arguments& arguments) {
  const GatewayConfig config = TRY(read_gateway_config(TRY(config_path_of(arguments))));
  Json::Array listed;
  std::string text;
  for (const JobRecord& job : TRY(waiting_jobs(config))) {
    const std::string request = config.state.job(job.id).request();
    const std::string bundle = config.state.bundle(job.bundle_digest);
    listed.emplace_back(Json::Object{{"job_id", job.id},
                                     {"policy", job.policy},
                                     {"caller", job.caller},
                                     {"tenant", job.tenant},
                                     {"correlation_id", job.correlation_id},
                                     {"expires", to_string(job.expires)},
                                     {"request", request},
                                     {"bundle", bundle}});
    text += printable(fmt::format("{}  {} for {}, until {}", job.id, job.policy, job.caller,
                                  to_string(job.expires)));
    text += fmt::format(
        "\n  {}\n  {}\n",
        shell_words({"policyc", "approve", request, "--bundle", bundle, "--key", "YOUR.key"}),
        shell_words({"policygate", "reject", job.id, "--config", config.path}));
  }
  if (text.empty()) text = "No job is waiting.\n";
  print_out(arguments.has("--json") ? pretty_json(listed) : text);
  return 0;
}

Result<int> reject(const Arguments& arguments) {
  const GatewayConfig config = TRY(read_gateway_config(TRY(config_path_of(arguments))));
  const std::string start = arguments.get("JOB");
  if (start.size() < 8) return fail("give the job's id, or at least its first 8 digits");
  std::vector<JobRecord> jobs = TRY(waiting_jobs(config));
  std::erase_if(jobs, [&](const JobRecord& job) { return !job.id.starts_with(start); });
  if (jobs.size() > 1) return fail("several waiting jobs start with {}; give more digits", start);

  const Decision rejection = rejection_for(arguments.get("--reason"));
  if (jobs.empty() || !TRY(decide(config.state.job(jobs[0].id), rejection)).is_rejection) {
    print_error("policygate", fmt::format("no job {} is waiting", start));
    return 1;
  }
  TRY(sync_path(config.state.job(jobs[0].id).path));
  print_out(fmt::format("rejected {}\n", jobs[0].id));
  return 0;
}

}  // namespace

Command pending_command() {
  return {.name = "pending",
          .summary = "List the jobs that wait for a person, and how to approve each",
          .example = "policygate pending",
          .options = {{"--json", Arity::flag, "", "Print JSON"}, config_option()},
          .run = reporting<pending>};
}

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
