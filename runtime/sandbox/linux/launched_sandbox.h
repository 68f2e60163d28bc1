// A sandbox whose job runs on a kernel of its own, where the launcher starts and traces it. The
// launcher sends each refused call to the supervisor on a socket.
#pragma once

#include "runtime/sandbox/linux/namespace_sandbox.h"

namespace policyc::sandbox {

class LaunchedSandbox : public NamespaceSandbox {
 public:
  using NamespaceSandbox::NamespaceSandbox;

  Result<> warm_up(const std::string& likely_program) final;
  Result<> load(const JobCommand& command) final;
  void answer(const RefusedCall& refused, CallAnswer answer) final;
  ResourceUsage usage() override;
  // A traced call cannot be taken back, so none is missed.
  void count_missed_calls() final {}
  // The launcher counts the job's forks.
  std::optional<std::uint64_t> count_refusals() final { return std::nullopt; }

 protected:
  // No limit may degrade: its stand-in would measure that kernel, and not the job.
  Result<> create_whole_cgroup(Cgroup& cgroup, const Limits& limits,
                               Protections& protections) const;
  Result<CallTerms> take_call_terms(std::string_view /*text*/) final { return CallTerms{}; }
  void receive_call(std::vector<Event>& events) final;
};

}  // namespace policyc::sandbox
