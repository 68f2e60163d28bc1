#include "runtime/supervisor/side_sandbox.h"

#include <algorithm>
#include <tuple>

#include "runtime/format/envelope.h"
#include "runtime/base/libexec.h"
#include "runtime/base/path.h"

namespace policyc::supervisor {

Result<Helper> find_helper(std::string_view name) {
  Helper helper{TRY(find_helper_program(name))};
  const std::string policy = TRY(libexec_path(fmt::format("{}.json", name)));
  const std::string context = fmt::format("the {}'s policy", name);
  const std::string payload = TRY(within(context, read_file(policy, envelope_size_limit)));
  helper.bundle = TRY(within(context, parse_bundle(payload)));
  return helper;
}

std::string side_sandbox_name(const std::string& job_sandbox_name) {
  return job_sandbox_name + "-check";
}

sandbox::SandboxPlan side_plan(const sandbox::SandboxPlan& job_plan, const Bundle& bundle,
                      std::vector<std::string> command, std::string program) {
  return {.bundle = bundle,
          .cgroups = job_plan.cgroups,
          .name = side_sandbox_name(job_plan.name),
          .command = std::move(command),
          .program = std::move(program),
          .private_paths = job_plan.private_paths,
          .allow_degraded = job_plan.allow_degraded,
          .home = job_plan.home};
}

sandbox::SandboxPlan helper_plan(const sandbox::SandboxPlan& job_plan, const Helper& helper, int handed) {
  sandbox::SandboxPlan plan =
      side_plan(job_plan, helper.bundle, {base_name(helper.program)}, helper.program);
  plan.from_host = true;
  plan.handed = handed;
  return plan;
}

SideSandbox::~SideSandbox() { std::ignore = destroy(); }

Result<sandbox::Sandbox*> SideSandbox::prepare() {
  sandbox_ = TRY(sandbox::prepare_sandbox(plan_));
  return sandbox_.get();
}

Result<sandbox::SealedSandbox*> SideSandbox::seal() {
  sealed_ = TRY(sandbox_->seal());
  for (const std::string& control : sealed_.protections.degraded) {
    if (std::ranges::count(receipt_.degraded, control) == 0) receipt_.degraded.push_back(control);
  }
  return &sealed_;
}

Result<Observation> SideSandbox::run(LogSink& output, LogSink& error, StopRequests& stop_requests) {
  Observation seen =
      TRY(start_and_watch({plan_.bundle, *sandbox_, sealed_, output, error, stop_requests}));
  TRY(destroy());
  return seen;
}

Result<> SideSandbox::destroy() {
  auto destroyed = sandbox_ ? sandbox_->destroy() : Result<>();
  if (!destroyed) {
    receipt_.cleanup_confirmed = false;
    receipt_.cleanup_detail = destroyed.error().message;
  }
  return destroyed;
}

}  // namespace policyc::supervisor
