#include "runtime/sandbox/linux/launched_sandbox.h"

#include <sys/socket.h>

#include <algorithm>

namespace policyc::sandbox {

// A fork is slow there, so the job's process is made ahead too.
Result<> LaunchedSandbox::warm_up(const std::string& likely_program) {
  TRY(NamespaceSandbox::warm_up(likely_program));
  return send_task_ahead();
}

Result<> LaunchedSandbox::load(const JobCommand& command) {
  if (command.observes_paths || command.program_is_on_host || !command.lent_descriptors.empty())
    return fail("this command can run only under `boundary = process`");
  return NamespaceSandbox::load(command);
}

// Neither this nor `receive_call` waits, so a launcher that has been taken over cannot hold up
// the supervisor. It lets a call continue if the errno is zero and its own filter allows it.
void LaunchedSandbox::answer(const RefusedCall& /*refused*/, CallAnswer answer) {
  send(refused_calls(), &answer.error_number, sizeof answer.error_number,
       MSG_DONTWAIT | MSG_NOSIGNAL);
}

void LaunchedSandbox::receive_call(std::vector<Event>& events) {
  SyscallData call;
  const ssize_t length = recv(refused_calls(), &call, sizeof call, MSG_DONTWAIT);
  if (length == sizeof call) events.emplace_back(RefusedCall{.call = call});
  if (length == 0) ignore_refused_calls();
}

// The kernel's own threads share the cgroup, so the launcher counts the job's. Its count is beyond
// the limit once a process has been refused.
ResourceUsage LaunchedSandbox::usage() {
  ResourceUsage used = NamespaceSandbox::usage();
  const std::uint64_t peak = std::max<std::uint64_t>(state().peak_processes, 1);
  used.peak_processes = std::min(peak, bundle().limits.processes);
  used.out_of_processes |= peak > bundle().limits.processes;
  return used;
}

Result<> LaunchedSandbox::create_whole_cgroup(Cgroup& cgroup, const Limits& limits,
                                              Protections& protections) const {
  Protections found{.allow_degraded = true};
  TRY(cgroup.create(limits, found));
  for (const Shortfall& shortfall : found.shortfalls) {
    if (shortfall.control != "swap") {
      return with_remedy(
          fail("this host cannot enforce `{}`, and under {} nothing can stand in: {}",
               shortfall.control, traits_of(bundle().boundary).title, shortfall.cause),
          shortfall.remedy);
    }
    TRY(protections.do_without(shortfall));
  }
  std::ranges::copy(found.enforced, std::back_inserter(protections.enforced));
  protections.enforced.emplace_back(to_string(bundle().boundary));
  return {};
}

}  // namespace policyc::sandbox
