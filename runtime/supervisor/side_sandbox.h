// The sandboxes beside a job's own: the broker's, the inspector's and the verifiers'. One exists at
// a time.
#pragma once

#include <memory>
#include <string>

#include "runtime/format/receipt.h"
#include "runtime/sandbox/boundary.h"
#include "runtime/supervisor/watch.h"

namespace policyc::supervisor {

// One of our own programs, with the policy that confines it.
struct Helper {
  std::string program;
  Bundle bundle;
};

// "inspector" or "broker", from libexec/policyc beside this program's folder.
Result<Helper> find_helper(std::string_view name);

std::string side_sandbox_name(const std::string& job_sandbox_name);
sandbox::SandboxPlan side_plan(const sandbox::SandboxPlan& job_plan, const Bundle& bundle,
                      std::vector<std::string> command, std::string program);
sandbox::SandboxPlan helper_plan(const sandbox::SandboxPlan& job_plan, const Helper& helper, int handed);

// What it has to do without, and a failure to clean it up, go into the job's receipt.
class SideSandbox {
 public:
  SideSandbox(sandbox::SandboxPlan plan, Receipt& receipt) : plan_(std::move(plan)), receipt_(receipt) {}
  SideSandbox(const SideSandbox&) = delete;
  SideSandbox& operator=(const SideSandbox&) = delete;
  ~SideSandbox();

  Result<sandbox::Sandbox*> prepare();
  Result<sandbox::SealedSandbox*> seal();
  // To its end, and destroys it.
  Result<Observation> run(LogSink& output, LogSink& error, StopRequests& stop_requests);
  Result<> destroy();

 private:
  sandbox::SandboxPlan plan_;
  Receipt& receipt_;
  std::unique_ptr<sandbox::Sandbox> sandbox_;
  sandbox::SealedSandbox sealed_;
};

}  // namespace policyc::supervisor
