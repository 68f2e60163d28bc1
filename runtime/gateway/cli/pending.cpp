#include "runtime/gateway/cli/commands.h"
#include "runtime/gateway/core/approval.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc::gateway {
namespace {

Result<int> pending(const Arguments& arguments) {
  const GatewayConfig config = TRY(read_gateway_config(TRY(config_path_of(arguments))));
  Json::Array listed;
  std::string text;
  for (const JobRecord& job : TRY(waiting_jobs(config))) {
    const std::string request = JobFolder(config, job.id).request();
    const std::string bundle = kept_bundle_path(config, job.bundle_digest);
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

}  // namespace

Command pending_command() {
  return {.name = "pending",
          .summary = "List the jobs that wait for a person, and how to approve each",
          .example = "policygate pending",
          .options = {{"--json", Arity::flag, "", "Print JSON"}, config_option()},
          .run = reporting<pending>};
}

}  // namespace policyc::gateway
