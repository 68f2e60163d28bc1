#include "runtime/runner/receipt_of.h"

#include "tests/unit/support.h"

namespace policyc::runner {
namespace {

using Texts = std::vector<std::string>;

constexpr Timestamp start(seconds(1000));

Receipt admitted() {
  return admitted_receipt(
      "one", start,
      {.self_approved = true, .policy = "report", .job_id = "job", .command = {"python3"}},
      {.enforced = {"seccomp"}, .degraded = {"swap: none"}, .unobserved = {"CPU time"}});
}

acceptance::Observed exited() {
  return {.job = {.termination = {EndReason::exited, 0, {}, "it exited with 0"}}};
}

acceptance::Judgement accepted() {
  return {.verdicts = {Verdict::pass, Verdict::pass, Verdict::pass, Verdict::pass},
          .accepted = true,
          .outputs = {{{.path = "a.txt", .status = FileStatus::passed}, digest_of("a")}},
          .exported_to = "/results"};
}

TEST_CASE("a refusal's receipt names the job, and has no verdict") {
  const acceptance::Observed refused{
      .job = {.termination = {.reason = EndReason::refused, .detail = "it expired"}}};
  const Receipt receipt = receipt_of(admitted(), refused, {}, {.ended = start + seconds(1)});
  CHECK((receipt.attempt == "one" && receipt.job_id == "job" && receipt.policy == "report"));
  CHECK((receipt.self_approved && receipt.command == Texts{"python3"}));
  CHECK((receipt.started == start && receipt.ended == start + seconds(1)));
  CHECK((receipt.enforced == Texts{"seccomp"} && receipt.unobserved == Texts{"CPU time"}));
  CHECK(receipt.termination.detail == "it expired");
  CHECK((!receipt.accepted && receipt.verdicts.execution == Verdict::skipped));
  CHECK((receipt.cleanup_confirmed && !receipt.exported_to && !receipt.log_head));
}

TEST_CASE("what the broker saw follows what the sandbox saw") {
  acceptance::Observed observed = exited();
  observed.job.denials = {{.what = "socket"}};
  observed.job.unlisted_denials = 2;
  observed.job.limit_events = {{.limit = "memory"}};
  observed.job.usage.wall = seconds(3);
  observed.job.job_has_own_filter = true;
  observed.job.interruption.survivors.commands = {{"sleep 9", 4}};
  observed.network = {.decisions = {{.host = "a.test"}},
                      .unlisted_decisions = 7,
                      .uncertain_effects = {{.method = "POST"}},
                      .denials = {{.what = "b.test"}},
                      .unlisted_denials = 3,
                      .limit_events = {{.limit = "requests"}},
                      .network_requests = 6};
  observed.fetched = {{.name = "data"}};

  const Receipt receipt = receipt_of(admitted(), observed, {}, {});
  CHECK((receipt.denials.at(0).what == "socket" && receipt.denials.at(1).what == "b.test"));
  CHECK((receipt.unlisted_denials == 5 && receipt.limit_events.at(1).limit == "requests"));
  CHECK((receipt.decisions.at(0).host == "a.test" && receipt.unlisted_decisions == 7));
  CHECK((receipt.uncertain_effects.size() == 1 && receipt.fetched.at(0).name == "data"));
  CHECK((receipt.usage.wall == seconds(3) && receipt.usage.network_requests == 6));
  CHECK(receipt.killed_processes.at(0).count == 4);
  CHECK(receipt.unobserved.at(1).contains("seccomp filter of the job's own"));
}

TEST_CASE("objections follow the termination, and each degraded control is listed once") {
  const acceptance::Judgement judged{
      .objections = {"reached a limit", "its outputs could not be delivered"},
      .degraded = {"swap: none", "landlock: mounts"}};
  const Receipt receipt = receipt_of(admitted(), exited(), judged, {});
  CHECK(receipt.termination.detail ==
        "it exited with 0, but reached a limit, but its outputs could not be delivered");
  CHECK(receipt.degraded == Texts{"swap: none", "landlock: mounts"});
}

TEST_CASE("a withheld judgement lists the outputs, and exports none") {
  const Receipt before = receipt_of(admitted(), exited(), accepted(), {});
  CHECK((before.accepted && before.exported_to == "/results" && before.outputs.at(0).digest));
  const Receipt after = receipt_of(admitted(), exited(), acceptance::withheld(accepted()), {});
  CHECK((!after.accepted && !after.exported_to && !after.outputs.at(0).digest));
}

TEST_CASE("a failed clean-up is never confirmed") {
  const Cleanup cleanup{.outcome = fail("a process is left"),
                        .credentials = {{.secret = "token"}},
                        .quarantine = "/held"};
  const Receipt receipt = receipt_of(admitted(), exited(), {}, cleanup);
  CHECK((!receipt.cleanup_confirmed && receipt.cleanup_detail == "a process is left"));
  CHECK((receipt.credentials.at(0).secret == "token" && receipt.quarantine == "/held"));
}

TEST_CASE("a secret is masked whichever phase brought it in") {
  const std::string secret = "tok-4f9c2e71";
  acceptance::Observed observed = exited();
  observed.job.denials = {{.call = secret}};
  observed.job.interruption.survivors.commands = {{secret, 1}};
  observed.network.decisions = {{.url = secret}};
  observed.fetched = {{.url = secret}};
  const acceptance::Judgement judged{.objections = {secret},
                                     .leaks = {{"token", secret}},
                                     .outputs = {{{.path = secret, .findings = {secret}}}},
                                     .output_findings = {secret}};
  const Cleanup cleanup{.outcome = fail("{}", secret), .credentials = {{.detail = secret}}};
  const Receipt receipt = receipt_of(admitted(), observed, judged, cleanup);
  const Redactor redactor(std::vector<SecretValue>{{"token", secret}});
  CHECK(canonical_json(to_json(receipt)).contains(secret));
  CHECK(!canonical_json(to_json(masked(receipt, redactor))).contains(secret));
}

}  // namespace
}  // namespace policyc::runner
