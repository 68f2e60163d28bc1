#include "compiler/analysis/guards.h"

#include <algorithm>

#include "compiler/analysis/assertions.h"
#include "compiler/analysis/request_checks.h"
#include "compiler/analysis/setting_facts.h"
#include "compiler/analysis/startable.h"
#include "compiler/analysis/syscalls/syscall_analysis.h"

namespace policyc::compiler {
namespace {

// Holds one copy of a policy, and swaps its assertions.
class Refuter {
 public:
  explicit Refuter(Policy policy) : policy_(std::move(policy)) {}

  // Leaves out the guarded ones.
  Diagnostics refute(const Assertions& claims) {
    policy_.assertions = claims;
    Diagnostics found = check_setting_assertions(policy_);
    const auto add = [&](Diagnostics more) { std::ranges::move(more, std::back_inserter(found)); };
    add(check_secret_assertions(policy_));
    if (!claims.paths.empty() || !claims.always_paths.empty()) {
      if (!layout_) layout_ = lay_out(policy_);
      add(check_path_assertions(policy_, *layout_, JobTree(layout_->placements)));
    }
    if (!claims.requests.empty() || !claims.never_network.empty())
      add(check_request_assertions(policy_));
    if (!claims.syscalls.empty()) add(check_syscall_assertions(policy_));
    return found;
  }

 private:
  Policy policy_;
  std::optional<Layout> layout_;
};

// What the job or a verifier grants of all that the guard names.
std::optional<Diagnostic> find_grant(const Policy& job, const GuardedAssertion& guarded) {
  Diagnostics found = Refuter(job).refute(guarded.unless);
  for (const VerifierBlock& verifier : job.verifiers) {
    if (found.empty()) found = Refuter(with_inputs_of(job, verifier)).refute(guarded.unless);
  }
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

}  // namespace

Diagnostics refute_assertions(const Policy& subject, const Assertions& claims, const Policy& job) {
  Refuter refuter(subject);
  Diagnostics errors = refuter.refute(claims);
  for (const GuardedAssertion& guarded : claims.guarded) {
    Diagnostics found = refuter.refute(guarded.claim);
    const auto grant = found.empty() ? std::nullopt : find_grant(job, guarded);
    if (!grant) continue;
    for (Diagnostic& error : found) {
      error.message += fmt::format(", and `if {}` applies: {}", guarded.guard_text, grant->message);
      if (!grant->notes.empty())
        error.notes.push_back({grant->notes.front().span, "this makes the condition true"});
      errors.push_back(std::move(error));
    }
  }
  return errors;
}

std::vector<PathAssertion> relied_on_paths(const Policy& policy) {
  std::vector<PathAssertion> paths = policy.assertions.paths;
  for (const GuardedAssertion& guarded : policy.assertions.guarded) {
    const bool holds_anyway = Refuter(policy).refute(guarded.claim).empty();
    std::ranges::copy((holds_anyway ? guarded.claim : guarded.unless).paths,
                      std::back_inserter(paths));
  }
  return paths;
}

}  // namespace policyc::compiler
