#include <deque>

#include "runtime/cli/commands.h"
#include "runtime/evidence/invalidation.h"
#include "runtime/evidence/log.h"
#include "runtime/evidence/running.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

std::string_view state_of(evidence::InvalidatedJobs& invalidated, const Receipt& receipt) {
  const EndReason reason = receipt.termination.reason;
  if (reason == EndReason::refused || reason == EndReason::uncertain) return to_string(reason);
  if (invalidated.contains(receipt)) return "invalidated";
  return receipt.accepted ? "accepted" : "failed";
}

std::string row_of(const Receipt& receipt, std::string_view state, bool as_json) {
  const std::string& detail = receipt.termination.detail;
  if (!as_json) {
    return printable(
        fmt::format("{:32}  {}  {:11}  {}  {}", receipt.job_id.value_or(receipt.attempt),
                    to_string(receipt.started), state, receipt.policy, shortened(detail, 80)));
  }
  return pretty_json(Json::Object{{"job_id", receipt.job_id ? Json(*receipt.job_id) : Json()},
                                  {"attempt", receipt.attempt},
                                  {"started", to_string(receipt.started)},
                                  {"state", state},
                                  {"policy", receipt.policy},
                                  {"detail", detail}});
}

Result<int> list_jobs(const Arguments& arguments) {
  const std::string home = TRY(home_of(arguments));
  const bool as_json = arguments.has("--json");
  const auto most = parse_unsigned(arguments.get("--last", std::to_string(largest_quantity)));
  if (!most) return fail("--last takes a whole number");

  evidence::InvalidatedJobs invalidated(home);
  std::deque<std::string> rows;
  TRY(evidence::for_each_record(home, evidence::Event::receipt, "", [&](const evidence::Record& record) -> Result<> {
    const Receipt receipt = TRY(evidence::receipt_in(record));
    rows.push_back(row_of(receipt, state_of(invalidated, receipt), as_json));
    if (rows.size() > *most) rows.pop_front();
    return {};
  }));
  for (const auto& [job, lock_holder] : evidence::observe_running(home)) {
    rows.push_back(row_of(job.admitted, lock_holder ? "running" : "abandoned", as_json));
  }
  const std::string text = join({rows.begin(), rows.end()}, as_json ? "," : "\n");
  if (as_json || !text.empty()) print_out(as_json ? "[" + text + "]\n" : text + "\n");
  return 0;
}

}  // namespace

Command jobs_command() {
  return {.name = "jobs",
          .summary = "List past attempts, oldest first, and then the running jobs",
          .example = "policyrun jobs --last 20",
          .options = {{"--last", Arity::optional, "N", "Only so many past attempts"},
                      {"--json", Arity::flag, "", "Print a JSON array"},
                      home_option()},
          .run = reporting<list_jobs>};
}

}  // namespace policyc
